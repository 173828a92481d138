package cli

import "codex-grok-mcp/ask"

// failedJob is the error of a job that failed. Its text is the whole report.
type failedJob struct{ report ask.Report }

func (e failedJob) Error() string { return e.report.String() }

// printReport writes a report to stdout as text.
func (c *console) printReport(r ask.Report) error { return c.print(r.String()) }

package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/cli/internal/format"
)

// This file turns finished reviews into output and an exit status.
//
// With --fail-on, a review passes only if Grok saw the whole change and found nothing of
// that severity or worse. A failed job, a missed file and a partial reply all fail it.
// There are two exceptions: a change with nothing to review, and an outage under
// --allow-outage.

// A reviewResult is a review's report, or the error that prevented one.
type reviewResult struct {
	report ask.Report
	err    error
}

// A gate decides whether reviews pass. The zero value fails only for an error.
type gate struct {
	failOn               string
	allowOutage, prePush bool
}

// acceptsEmpty reports whether err means "nothing to review" and the gate lets that
// pass. An empty change must not stop a commit, a push or a build.
func (g gate) acceptsEmpty(err error) bool {
	failure, ok := errors.AsType[*ask.Error](err)
	return ok && failure.Code == ask.CodeNoChanges && (g.failOn != "" || g.prePush)
}

// toleratesOutage reports whether --allow-outage lets a review pass: the service was
// down, and nothing else would fail the gate.
func (g gate) toleratesOutage(r ask.Report) bool {
	for _, out := range r.LeftOut {
		if out.Round == 1 && out.State != "skipped" && out.Code != "part_failed" {
			return false
		}
	}
	return g.allowOutage && r.Outage && !r.Reaches(g.failOn)
}

// check returns why a review fails the gate, or nil. showJob reports a job's own error.
func (g gate) check(r ask.Report) error {
	switch {
	case g.failOn == "" || g.toleratesOutage(r):
	case r.Error != nil && !(g.allowOutage && r.Outage): // showJob reports the job's error
	case r.Reaches(g.failOn):
		return errors.New("[REVIEW_FAILED] There are findings of severity " +
			g.failOn + " or worse.")
	case r.Missed():
		return errors.New("[REVIEW_FAILED] Some changed code could not be sent or reviewed, " +
			"so the review cannot pass. The list of what was left out says why.")
	case r.Verdict == "partial":
		return errors.New("[REVIEW_FAILED] Grok's reply may be incomplete, " +
			"so the review cannot pass. The warnings say why.")
	}
	return nil
}

// showReviews prints finished reviews in the named format, and returns every reason for
// the command to fail. The formats for CI get a document even after an error, since a
// later step will look for one. Text and JSON get only the reports of jobs.
func (c *console) showReviews(g gate, formatName string, finished []reviewResult) error {
	var results []format.Result
	var failures []error
	for _, o := range finished {
		allowed := o.err == nil && g.toleratesOutage(o.report)
		result := format.Result{Report: o.report, OutageAllowed: allowed}
		if o.err != nil {
			result.Report = reportOfError(o)
		} else if result.OutageAllowed {
			result.Warnings = slices.Concat([]string{format.OutageWarning}, result.Warnings)
			c.warn(format.OutageWarning)
		}
		switch {
		case g.acceptsEmpty(o.err):
			c.warn(result.Error.Message)
		case o.err != nil:
			failures = append(failures, o.err)
		default:
			failures = append(failures, c.showJob(formatName, result), g.check(o.report))
		}
		// In JSON an error would have a finding_count of 0, which reads as a pass.
		if o.err == nil || formatName != format.JSON {
			results = append(results, result)
		}
	}
	if formatName != format.Text && len(results) > 0 {
		document := format.Render(formatName, version, results...)
		err := c.write(strings.TrimSuffix(document, "\n") + "\n")
		failures = append(failures, addJobHint(err, results[0].ID))
	}
	return joinFailures(failures)
}

// joinFailures is errors.Join, but returns a single error unwrapped, since printError
// lays out a failedJob by its type.
func joinFailures(failures []error) error {
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if len(failures) == 1 {
		return failures[0]
	}
	return errors.Join(failures...)
}

// showJob prints a text report, or the warnings that a file format would hide.
// It returns the error of a failed job, unless an outage is allowed.
func (c *console) showJob(formatName string, r format.Result) error {
	switch {
	case formatName == format.Text && r.OutageAllowed:
		return addJobHint(c.printReport(r.Report), r.ID)
	case formatName == format.Text:
		return c.showReport(r.Report, false)
	case formatName == format.GitLab || formatName == format.SARIF:
		// These formats go to a file, where nobody would see the warnings.
		for _, text := range r.Warnings {
			if text != format.OutageWarning { // showReviews has printed it
				c.warn(text)
			}
		}
	}
	if r.Error != nil && !r.OutageAllowed {
		return r.Error
	}
	return nil
}

// reportOfError builds a failed report for a review that ended in an error and has none.
func reportOfError(o reviewResult) ask.Report {
	failure, ok := errors.AsType[*ask.Error](o.err)
	if !ok { // the command line's own errors are plain text of the same shape
		code, message, _ := strings.Cut(strings.TrimPrefix(o.err.Error(), "["), "] ")
		failure = &ask.Error{Code: code, Message: message}
	}
	job := ask.Job{ID: o.report.ID, Kind: "review", Error: failure}
	return ask.Report{Job: job, LeftOut: o.report.LeftOut}
}

func (f *flags) outputFormat() *string {
	name := new(string)
	f.choice("format", name, format.Names(), "the result's `FORMAT`: "+
		"text, json, markdown, sarif, github (annotations) or gitlab (Code Quality)")
	return name
}

// resolveFormat returns the format that --format and --json ask for together.
func resolveFormat(command, name string, asJSON bool) (string, error) {
	if !asJSON {
		return cmp.Or(name, format.Text), nil
	} else if name != "" && name != format.JSON {
		return "", usagef(command, "--json contradicts --format %s; give one of them", name)
	}
	return format.JSON, nil
}

// isCIFormat reports whether a format is one of those that CI systems read.
func isCIFormat(name string) bool { return name != format.Text && name != format.JSON }

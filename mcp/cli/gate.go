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

// An outcome is a job's report, or the error that kept us from getting one.
type outcome struct {
	report ask.Report
	err    error
}

// A gate decides whether reviews pass. The zero value fails only for an error.
type gate struct {
	failOn               string
	allowOutage, prePush bool
}

// acceptsEmpty reports whether err only says that there is nothing to review,
// where that must not stop a commit, a push or a build.
func (g gate) acceptsEmpty(err error) bool {
	failure, ok := errors.AsType[*ask.Error](err)
	return ok && failure.Code == ask.CodeNoChanges && (g.failOn != "" || g.prePush)
}

// excuses reports whether an outage is all that keeps a review from passing.
func (g gate) excuses(r ask.Report) bool {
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
	case g.failOn == "" || g.excuses(r):
	case r.Error != nil && !(g.allowOutage && r.Outage): // the job's error says enough
	case r.Reaches(g.failOn):
		return errors.New("[REVIEW_FAILED] There are findings of severity " + g.failOn + " or worse.")
	case r.Missed():
		return errors.New("[REVIEW_FAILED] Some changed code could not be sent or reviewed, so the review cannot pass. The list of what was left out says why.")
	case r.Verdict == "partial":
		return errors.New("[REVIEW_FAILED] Grok's reply may be incomplete, so the review cannot pass. The warnings say why.")
	}
	return nil
}

// conclude shows the outcomes, and returns every reason to fail. The formats for CI
// get a document even for an error, since a later step will look for one. Text and
// JSON get only the results of jobs.
func (c *console) conclude(g gate, as string, outcomes []outcome) error {
	var results []format.Result
	var failures []error
	for _, o := range outcomes {
		result := format.Result{Report: o.report, OutageAllowed: o.err == nil && g.excuses(o.report)}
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
			failures = append(failures, c.showJob(as, result), g.check(o.report))
		}
		// In JSON an error would have a finding_count of 0, which reads as a pass.
		if o.err == nil || as != format.JSON {
			results = append(results, result)
		}
	}
	if as != format.Text && len(results) > 0 {
		err := c.write(strings.TrimSuffix(format.Render(as, version, results...), "\n") + "\n")
		failures = append(failures, pointToJob(err, results[0].ID))
	}
	return joinFailures(failures)
}

// joinFailures leaves a lone error as it is, since a terminal lays some out by their type.
func joinFailures(failures []error) error {
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) == 1 {
		return failures[0]
	}
	return errors.Join(failures...)
}

// showJob prints a text report, or the warnings that a file format would hide.
// It returns the error of a failed job, unless an outage is allowed.
func (c *console) showJob(as string, r format.Result) error {
	switch {
	case as == format.Text && r.OutageAllowed:
		return pointToJob(c.printReport(r.Report), r.ID)
	case as == format.Text:
		return c.showReport(r.Report, false)
	case as == format.GitLab || as == format.SARIF: // files, which nobody reads for warnings
		c.warn(slices.DeleteFunc(slices.Clone(r.Warnings), func(text string) bool { return text == format.OutageWarning })...)
	}
	if r.Error != nil && !r.OutageAllowed {
		return r.Error
	}
	return nil
}

// reportOfError stands in for the report of a review that gave none.
func reportOfError(o outcome) ask.Report {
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
	f.choice("format", name, format.Names(), "the result's `FORMAT`: text, json, markdown, sarif, github (annotations) or gitlab (Code Quality)")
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

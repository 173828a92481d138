package format

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"codex-grok-mcp/ask"
)

// The kinds of alert, beside the four severities of a finding.
const (
	incomplete = "incomplete"
	missed     = "missed"
)

// A rule describes one kind of alert. level is SARIF's, and severity is GitLab's.
type rule struct {
	kind, name, level, severity, about string
}

// rules is in the order of display. GitHub keeps only a step's first ten
// annotations of each level, and the alert that a review is incomplete must stay.
var rules = []rule{
	{incomplete, "IncompleteReview", "error", "major",
		"The review failed, or did not cover the whole change."},
	{"critical", "CriticalFinding", "error", "critical",
		"Grok reports a defect of critical severity."},
	{"high", "HighFinding", "error", "major", "Grok reports a defect of high severity."},
	{"medium", "MediumFinding", "warning", "minor", "Grok reports a defect of medium severity."},
	{"low", "LowFinding", "note", "info", "Grok reports a defect of low severity."},
	{missed, "MissedFile", "warning", "major", "A changed file was not reviewed."},
}

func (r rule) id() string { return "grok/" + r.kind }

// ruleIndex returns the index in rules of a kind of alert. An unknown severity counts as
// critical, as it does for --fail-on.
func ruleIndex(kind string) int {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.kind == kind }); i >= 0 {
		return i
	}
	return ruleIndex("critical")
}

// An alert is one reason why a review is not a clean pass.
type alert struct {
	kind string
	// path is wholeRepository if there is no file to point to, and line is 0 if
	// there is no line.
	path        string
	line        int
	fingerprint string
	message     string
	quote       string // the finding's code, not yet escaped
}

const wholeRepository = "."

func (a alert) rule() rule { return rules[ruleIndex(a.kind)] }

// maxMissed bounds the missed files that get an alert each. All are counted.
const maxMissed = 200

// An escaper makes untrusted text safe for one format.
type escaper func(string) string

// alertsOf returns the alerts of the results, in the order of rules and without
// duplicates.
func alertsOf(escape escaper, results ...Result) (all []alert) {
	for _, r := range results {
		files := missedAlerts(escape, r)
		if why := whyIncomplete(escape, r, len(files)); why != "" {
			all = append(all, alert{
				kind: incomplete, path: wholeRepository,
				fingerprint: digest(incomplete, r.ID, why), message: why,
			})
		}
		all = slices.Concat(all, findingAlerts(escape, r), files[:min(len(files), maxMissed)])
	}
	slices.SortStableFunc(all, func(a, b alert) int {
		return ruleIndex(a.kind) - ruleIndex(b.kind)
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(a alert) bool {
		isRepeat := seen[a.fingerprint]
		seen[a.fingerprint] = true
		return isRepeat
	})
}

func hasNothingToReview(r Result) bool {
	return r.Error != nil && r.Error.Code == ask.CodeNoChanges
}

// whyIncomplete says why a review did not cover the whole change, or returns "" if it
// did.
func whyIncomplete(escape escaper, r Result, missedFiles int) (why string) {
	switch {
	case hasNothingToReview(r):
	case r.Error != nil:
		why = "The review failed: " + escape(r.Error.Code+": "+r.Error.Message)
	case r.State != ask.Done:
		why = "The review has not finished."
	case missedFiles > 0:
		why = fmt.Sprintf("The review is partial: Grok did not see %d of the changed files.",
			missedFiles)
	case r.Verdict == "partial":
		why = "The review is partial: Grok's reply may be incomplete."
	}
	if r.OutageAllowed {
		return OutageWarning + " " + why
	}
	return why
}

func missedAlerts(escape escaper, r Result) (alerts []alert) {
	for _, out := range r.LeftOut {
		if out.Round == 1 && out.State != "skipped" {
			alerts = append(alerts, alert{
				kind: missed, path: usablePath(out.Path),
				fingerprint: digest(missed, out.Path, string(out.Code)),
				message: "Not reviewed: " + escape(out.Path) +
					" (" + escape(string(out.Reason)) + ").",
			})
		}
	}
	return alerts
}

func findingAlerts(escape escaper, r Result) (alerts []alert) {
	repeats := map[string]int{}
	for _, f := range r.Findings {
		a := alert{
			kind: f.Severity, path: usablePath(f.File), fingerprint: f.ID,
			message: describeFinding(escape, f, r.Draft), quote: f.Quote,
		}
		// The line of removed code is in the old file, and an unverified one is a guess.
		if a.path != wholeRepository && !f.Removed && f.Location != "unverified" {
			a.line = max(f.Line, 0)
		}
		if !hasStoredID(f) {
			code := digest(f.File, f.Quote)
			repeats[code]++
			a.fingerprint = fmt.Sprintf("%s-%d", code, repeats[code])
		}
		alerts = append(alerts, a)
	}
	return alerts
}

// hasStoredID reports whether the finding's id comes from the stored findings. An older
// job has no ids, and a draft may have one that Grok made up.
func hasStoredID(f ask.Finding) bool { return f.ID != "" && f.Status != "" }

func describeFinding(escape escaper, f ask.Finding, isDraft bool) string {
	place := f.File
	if f.Line > 0 {
		place += fmt.Sprintf(":%d", f.Line)
	}
	notes := []string{"at " + escape(cmp.Or(place, "no file"))}
	if f.Removed {
		notes = append(notes, "in removed code")
	}
	if f.Location == "unverified" {
		notes = append(notes, "UNVERIFIED: its quote is not in what was sent")
	}
	if isDraft && f.Status != "open" {
		notes = append(notes, "a draft")
	}
	if hasStoredID(f) {
		status := "new"
		if f.Status == "open" {
			status = "still open"
		}
		notes = append(notes, "id "+escape(f.ID), status)
	}
	text := escape(f.Problem) + " (" + strings.Join(notes, "; ") + ")"
	if strings.TrimSpace(f.Fix) != "" {
		text += " Fix: " + escape(f.Fix)
	}
	return text
}

// usablePath returns wholeRepository for a name that leads outside the repository,
// or that a consumer could not safely print. A backslash is how a report spells a
// byte that is not UTF-8. The alert's message still names the file.
func usablePath(name string) string {
	name = strings.TrimPrefix(name, "./")
	if !fs.ValidPath(name) || strings.ContainsAny(name, "\\\n\t") ||
		Defuse(name) != name || truncate(name) != name {
		return wholeRepository
	}
	return name
}

func digest(words ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))[:16]
}

// headline says in a sentence or two how a review ended.
func headline(escape escaper, r Result) string {
	switch {
	case hasNothingToReview(r):
		return "Nothing was reviewed. " + escape(r.Error.Message)
	case r.Verdict == "":
		return "There is no verdict."
	}
	text := "Verdict: " + plainText(strings.ReplaceAll(r.Verdict, "_", " ")) + "."
	if c := r.Counts; c != nil {
		text += fmt.Sprintf(" Findings: %d new, %d open, %d fixed, %d dismissed.",
			c.New, c.Open, c.Fixed, c.Dismissed)
	}
	if c := r.Coverage; c != nil {
		text += fmt.Sprintf(" Files: %d reviewed, %d skipped, %d missed.",
			c.Reviewed, c.Skipped, c.Missed)
		if c.Branch != "" {
			text += " Branch: " + escape(c.Branch) + "."
		}
	}
	return text
}

// warningsOf returns all warnings but OutageWarning, which is in an alert already.
func warningsOf(escape escaper, r Result) (warnings []string) {
	for _, text := range r.Warnings {
		if text != OutageWarning {
			warnings = append(warnings, escape(text))
		}
	}
	return warnings
}

// summaryOf returns Grok's summary, or "" for a failed review, whose text is only
// partial.
func summaryOf(escape escaper, r Result) string {
	if r.Verdict == "" || strings.TrimSpace(r.Text) == "" {
		return ""
	}
	return "Summary: " + escape(r.Text)
}

package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/rounds"
)

// parseVerdict returns the verdict that Grok means by word, or "" if that is unclear.
func parseVerdict(word string) string {
	switch word {
	case Approve, "approved":
		return Approve
	case NeedsAttention, "request_changes", "changes_requested", "needs_changes", "reject":
		return NeedsAttention
	}
	return ""
}

// nearestSeverity maps a word that Grok used in place of one of Severities. An unknown
// word counts as high, so that it fails most gates.
func nearestSeverity(word string) string {
	switch word {
	case "blocker":
		return "critical"
	case "major", "error":
		return "high"
	case "moderate", "warning":
		return "medium"
	case "minor", "info", "informational", "note", "nit", "trivial", "suggestion", "style":
		return "low"
	}
	return "high"
}

// A Reader parses a review's replies. It implements rounds.Reader.
type Reader struct {
	// Reminded is set if the prompt lists earlier findings, which a reply may refer to.
	Reminded bool

	// The next five fields describe the latest reply.
	Summary  string
	Findings []Finding
	Fixed    map[string]string // Grok's reason, by the id of an earlier finding
	Warnings []string
	verdict  string

	// Earlier holds the findings of all replies so far, to show if the job then fails.
	Earlier []Finding
}

// Fields implements rounds.Reader.
func (r *Reader) Fields() rounds.Schema {
	text := rounds.Type("string")
	finding := rounds.Schema{
		"severity": rounds.OneOf(Severities()...),
		"file":     text,
		"line":     rounds.Type("integer"),
		"quote":    text,
		"problem":  text,
		"fix":      text,
	}
	fields := rounds.Schema{"summary": text, "verdict": rounds.OneOf(Approve, NeedsAttention)}
	if r.Reminded {
		finding["id"] = text
		fields["fixed"] = rounds.ListOf(rounds.Schema{"id": text, "why": text})
	}
	fields["findings"] = rounds.ListOf(finding)
	return fields
}

// Read implements rounds.Reader. It is lenient about findings and strict about
// approval: every object in the reply must approve explicitly.
func (r *Reader) Read(reply rounds.Reply) (complete bool) {
	*r = Reader{Reminded: r.Reminded, Earlier: r.Earlier, Fixed: map[string]string{}}
	allApprove, anyRejects := len(reply.Objects) > 0, false
	for _, o := range reply.Objects {
		verdict := parseVerdict(o.Word("verdict"))
		if !o.Has("findings") {
			verdict = ""
		}
		// An "answer" key means that Grok said something else, such as "I cannot read this".
		allApprove = allApprove && verdict == Approve && o.Text("answer") == ""
		anyRejects = anyRejects || verdict == NeedsAttention
		r.Summary = cmp.Or(o.Text("summary"), r.Summary)
		for _, item := range findingsIn(o) {
			r.addFinding(item)
		}
		for _, item := range o.List("fixed") {
			fields, _ := item.(map[string]any)
			fixed := rounds.Object(fields)
			r.Fixed[fixed.Word("id")] = strings.TrimSpace(fixed.Text("why", "reason"))
		}
	}
	if reply.Prose != "" {
		r.warn(fmt.Sprintf("Beside its review Grok wrote: %.300q", reply.Prose))
	}
	switch {
	case allApprove:
		r.verdict = Approve
	case anyRejects:
		r.verdict = NeedsAttention
	case len(r.Findings) > 0:
		r.verdict = NeedsAttention
		r.warn("Grok gave findings but no clear verdict, which counts as needs_attention.")
	}
	return r.verdict != "" && !reply.Broken
}

// findingsIn returns the items of an object's "findings", and any items with a severity
// under another key, such as "issues". The object may also be a finding itself.
func findingsIn(o rounds.Object) []any {
	if o.Has("severity") && !o.Has("verdict") {
		return []any{map[string]any(o)}
	}
	items := o.List("findings")
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if strings.EqualFold(key, "findings") || strings.EqualFold(key, "fixed") {
			continue
		}
		for _, item := range o.List(key) {
			if fields, _ := item.(map[string]any); rounds.Object(fields).Has("severity") {
				items = append(items, item)
			}
		}
	}
	return items
}

func (r *Reader) addFinding(item any) {
	fields, _ := item.(map[string]any)
	o := rounds.Object(fields)
	problem := o.Text("problem", "description", "message", "title")
	f := Finding{
		ID:       o.Word("id"),
		Severity: o.Word("severity"),
		File:     o.Text("file", "path"),
		Line:     o.Number("line"),
		Quote:    o.Text("quote"),
		Problem:  cmp.Or(problem, rounds.AsText(item)),
		Fix:      o.Text("fix", "suggestion"),
	}
	if given := f.Severity; Rank(given) < 0 {
		f.Severity = nearestSeverity(given)
		r.warn(fmt.Sprintf(
			"Grok gave a finding the severity %.30q, which is not one of ours. It is kept as %s.",
			given, f.Severity))
	}
	r.Findings = append(r.Findings, f)
	if !slices.Contains(r.Earlier, f) {
		r.Earlier = append(r.Earlier, f)
	}
}

// warn adds a warning. It keeps only a few, since every page of a result repeats them.
func (r *Reader) warn(text string) {
	if len(r.Warnings) < 5 && !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

// Draft implements rounds.Reader.
func (r *Reader) Draft() string {
	var lines []string
	for _, f := range r.Findings {
		line, _ := json.Marshal([]any{f.Severity, f.File, f.Line, f.Problem}) // cannot fail
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\n")
}

// Approves reports whether Grok's latest reply approved the change.
func (r *Reader) Approves() bool { return r.verdict == Approve }

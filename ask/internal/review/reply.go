package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/rounds"
)

// The verdicts of a review. Grok can give only the first two.
const (
	Approve        = "approve"
	NeedsAttention = "needs_attention"
	Partial        = "partial" // nothing serious in what was seen, which was not all
)

// Severities lists those of a finding, worst first.
func Severities() []string { return []string{"critical", "high", "medium", "low"} }

// Rank orders severities, worst first. One that is unknown comes before all.
func Rank(severity string) int { return slices.Index(Severities(), severity) }

// The statuses of a finding. The first two count against a change.
const (
	New       = "new"
	Open      = "open"
	Fixed     = "fixed"
	Dismissed = "dismissed"
)

// Unverified is the Location of a finding whose quote is not in what was sent.
const Unverified = "unverified"

// A Finding is one problem that Grok reports.
type Finding struct {
	// ID and Status are ours. A job from before findings had them has neither.
	ID     string `json:"id,omitzero"`
	Status string `json:"status,omitzero" enum:"new,open,fixed,dismissed"`

	Severity string `json:"severity" enum:"critical,high,medium,low"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Quote    string `json:"quote"`
	Problem  string `json:"problem"`
	Fix      string `json:"fix"`

	// Location is ours: whether the quote is in the bytes that were sent.
	Location string `json:"location" enum:"confirmed,corrected,unverified"`
	// Removed means that the change deletes the quote, and Line is its old one.
	Removed bool `json:"in_removed_code,omitzero"`
	// Reason says why it is fixed or dismissed.
	Reason string `json:"reason,omitzero"`
}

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

// A Reader reads a review's replies. It is a rounds.Reader.
type Reader struct {
	// Reminded is set if the prompt lists earlier findings, which a reply may refer to.
	Reminded bool

	// These are from the latest reply.
	Summary  string
	Findings []Finding
	Fixed    map[string]string // why, by the id of an earlier finding
	Warnings []string
	verdict  string

	// Earlier is every finding of every reply, for a job that then fails.
	Earlier []Finding
}

// Fields implements rounds.Reader.
func (r *Reader) Fields() rounds.Schema {
	text := rounds.Type("string")
	finding := rounds.Schema{"severity": rounds.OneOf(Severities()...), "file": text, "line": rounds.Type("integer"), "quote": text, "problem": text, "fix": text}
	fields := rounds.Schema{"summary": text, "verdict": rounds.OneOf(Approve, NeedsAttention)}
	if r.Reminded {
		finding["id"], fields["fixed"] = text, rounds.ListOf(rounds.Schema{"id": text, "why": text})
	}
	fields["findings"] = rounds.ListOf(finding)
	return fields
}

// Read implements rounds.Reader. It is lenient about findings and strict about
// approval, which needs every review in the reply to approve in so many words.
func (r *Reader) Read(reply rounds.Reply) (complete bool) {
	*r = Reader{Reminded: r.Reminded, Earlier: r.Earlier, Fixed: map[string]string{}}
	allApprove, anyRejects := len(reply.Objects) > 0, false
	for _, o := range reply.Objects {
		verdict := parseVerdict(o.Word("verdict"))
		if !o.Has("findings") {
			verdict = ""
		}
		// An "answer" is Grok saying something else, such as that it could not read the diff.
		allApprove = allApprove && verdict == Approve && o.Text("answer") == ""
		anyRejects = anyRejects || verdict == NeedsAttention
		r.Summary = cmp.Or(o.Text("summary"), r.Summary)
		for _, item := range findingsIn(o) {
			r.addFinding(item)
		}
		for _, item := range o.List("fixed") {
			fields, _ := item.(map[string]any)
			r.Fixed[rounds.Object(fields).Word("id")] = strings.TrimSpace(rounds.Object(fields).Text("why", "reason"))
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

// findingsIn returns an object's findings, and whatever has a severity under
// another key, such as "issues". The object may also be a finding itself.
func findingsIn(o rounds.Object) []any {
	if o.Has("severity") && !o.Has("verdict") {
		return []any{map[string]any(o)}
	}
	items := o.List("findings")
	for _, key := range slices.Sorted(maps.Keys(o)) {
		for _, item := range o.List(key) {
			if fields, _ := item.(map[string]any); !strings.EqualFold(key, "findings") && !strings.EqualFold(key, "fixed") && rounds.Object(fields).Has("severity") {
				items = append(items, item)
			}
		}
	}
	return items
}

func (r *Reader) addFinding(item any) {
	fields, _ := item.(map[string]any)
	o := rounds.Object(fields)
	f := Finding{
		ID: o.Word("id"), Severity: o.Word("severity"), File: o.Text("file", "path"), Line: o.Number("line"), Quote: o.Text("quote"),
		Problem: cmp.Or(o.Text("problem", "description", "message", "title"), rounds.AsText(item)), Fix: o.Text("fix", "suggestion"),
	}
	if given := f.Severity; Rank(given) < 0 {
		f.Severity = nearestSeverity(given)
		r.warn(fmt.Sprintf("Grok gave a finding the severity %.30q, which is not one of ours. It is kept as %s.", given, f.Severity))
	}
	r.Findings = append(r.Findings, f)
	if !slices.Contains(r.Earlier, f) {
		r.Earlier = append(r.Earlier, f)
	}
}

// warn keeps few warnings, since a result shows them all on every page.
func (r *Reader) warn(text string) {
	if len(r.Warnings) < 5 && !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

// Draft implements rounds.Reader.
func (r *Reader) Draft() string {
	var lines []string
	for _, f := range r.Findings {
		line, _ := json.Marshal([]any{f.Severity, f.File, f.Line, f.Problem}) // plain values
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\n")
}

// Approves reports whether Grok said so.
func (r *Reader) Approves() bool { return r.verdict == Approve }

// Verdict lets Grok approve only a change that it saw whole, and that has no
// serious finding, new or open.
func Verdict(approves bool, findings []Finding, sawAll bool) string {
	switch {
	case !approves, slices.ContainsFunc(findings, func(f Finding) bool { return Rank(f.Severity) <= Rank("high") }):
		return NeedsAttention
	case !sawAll:
		return Partial
	}
	return Approve
}

// SortFindings puts the worst first.
func SortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(Rank(a.Severity), Rank(b.Severity)) })
}

// Verify returns findings with each quote located in what was sent, worst first.
func Verify(findings []Finding, sent []excerpt.Excerpt) []Finding {
	if len(findings) == 0 {
		return nil
	}
	findings, evidence := slices.Clone(findings), excerpt.NewEvidence(sent)
	for i := range findings {
		f := &findings[i]
		at, found, exact := evidence.Locate(f.File, f.Line, f.Quote)
		f.Location, f.Removed = Unverified, at.Removed
		if found {
			f.File, f.Line, f.Location = excerpt.ShowPath(at.Path), at.Line, "corrected"
		}
		if exact {
			f.Location = "confirmed"
		}
	}
	SortFindings(findings)
	return findings
}

package review

import (
	"cmp"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
)

// The verdicts of a review. Grok can give only the first two.
const (
	Approve        = "approve"
	NeedsAttention = "needs_attention"
	Partial        = "partial" // nothing serious in what was seen, which was not all
)

// Severities lists the severities of a finding, worst first.
func Severities() []string { return []string{"critical", "high", "medium", "low"} }

// Rank returns a severity's index in Severities, so that lower is worse. It returns -1
// for an unknown severity.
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
	// ID and Status come from package memory. A job in an older format has neither.
	ID     string `json:"id,omitzero"`
	Status string `json:"status,omitzero" enum:"new,open,fixed,dismissed"`

	Severity string `json:"severity" enum:"critical,high,medium,low"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Quote    string `json:"quote"`
	Problem  string `json:"problem"`
	Fix      string `json:"fix"`

	// Location is set by Verify, and says whether the quote is in the text that was sent.
	Location string `json:"location" enum:"confirmed,corrected,unverified"`
	// Removed means that the change deletes the quoted code. Line is then its old number.
	Removed bool `json:"in_removed_code,omitzero"`
	// Reason says why the finding is fixed or dismissed.
	Reason string `json:"reason,omitzero"`
}

// Verdict returns a review's verdict. Grok's approval stands only if it saw the whole
// change, and none of findings is high or critical.
func Verdict(approves bool, findings []Finding, sawAll bool) string {
	isSerious := func(f Finding) bool { return Rank(f.Severity) <= Rank("high") }
	switch {
	case !approves, slices.ContainsFunc(findings, isSerious):
		return NeedsAttention
	case !sawAll:
		return Partial
	}
	return Approve
}

// SortFindings sorts findings by severity, worst first.
func SortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(Rank(a.Severity), Rank(b.Severity))
	})
}

// Verify looks up each finding's quote in the text that was sent, sets its Location,
// and corrects its file and line. It returns the findings worst first.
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

// Merge sorts the findings of all parts, worst first, and drops repeats. Two parts may
// be shown the same code; of two findings with the same place and problem, the worse is
// kept.
func Merge(findings []Finding) (merged []Finding) {
	findings = slices.Clone(findings)
	SortFindings(findings)
	seen := map[Finding]bool{}
	for _, f := range findings {
		key := Finding{File: f.File, Line: f.Line, Removed: f.Removed, Problem: f.Problem}
		if !seen[key] {
			seen[key], merged = true, append(merged, f)
		}
	}
	return merged
}

// Recap returns the opening of a follow-up to a review in parts, which together are too
// large to send again. It holds the diffs that have findings, in the findings' order,
// as far as they fit one part.
func Recap(parts []*excerpt.Gate, findings []Finding) []excerpt.Excerpt {
	recap := excerpt.NewGate(nil, excerpt.Manifest{})
	recap.Note(
		"you reviewed a large change in parts. " +
			"The diffs with findings follow, and you may ask for any other file")
	shown := map[string]bool{}
	for _, f := range findings {
		if shown[f.File] {
			continue
		}
		shown[f.File] = true
		for _, part := range parts {
			for _, e := range part.Excerpts() {
				if e.Kind == excerpt.KindDiff && excerpt.ShowPath(string(e.Path)) == f.File {
					recap.Add(e, "diff", partDiffBytes-len(recap.Text()))
				}
			}
		}
	}
	return recap.Excerpts()
}

package ask

import (
	"cmp"
	"slices"

	"codex-grok-mcp/ask/internal/workspace"
)

// The verdicts of a review. Grok can give only the first two.
const (
	approve        = "approve"
	needsAttention = "needs_attention"
	partial        = "partial" // nothing serious in what was seen, which was not all
)

// A Finding is one problem that Grok reports.
type Finding struct {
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
}

func rank(severity string) int { return slices.Index(Severities(), severity) }

// verify checks each finding against the text that was sent, and sorts them.
func verify(findings []Finding, sent string) []Finding {
	evidence := workspace.ReadEvidence(sent)
	for i := range findings {
		f := &findings[i]
		at, found, exact := evidence.Locate(f.File, f.Line, f.Quote)
		f.Location, f.Removed = "unverified", at.Removed
		if found {
			f.File, f.Line, f.Location = at.Path, at.Line, "corrected"
		}
		if exact {
			f.Location = "confirmed"
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(rank(a.Severity), rank(b.Severity)) })
	return findings
}

// judge lets Grok approve only a change that it saw whole and found no serious
// fault in.
func judge(verdict string, r result, doubtful bool) string {
	switch {
	case verdict == needsAttention, len(r.Findings) > 0 && rank(r.Findings[0].Severity) <= rank("high"):
		return needsAttention
	case doubtful, unseen(r.LeftOut) > 0:
		return partial
	}
	return approve
}

// unseen counts the files that were meant to be looked at, and were not.
func unseen(leftOut []workspace.LeftOut) (n int) {
	for _, out := range leftOut {
		if out.Round == 1 {
			n++
		}
	}
	return n
}

package review

import (
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
)

// This file makes one result of the answers to a review's parts.

// Merge sorts the findings of all parts, worst first. Two parts may be shown the
// same code, so of two findings with the same place and problem the worse is kept.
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

// Recap is what a follow-up starts from, since the parts together are too large:
// the diffs that have findings, worst first, as far as they fit one part.
func Recap(parts []*excerpt.Gate, findings []Finding) []excerpt.Excerpt {
	recap := excerpt.NewGate(nil, excerpt.Manifest{})
	recap.Note("you reviewed a large change in parts. The diffs with findings follow, and you may ask for any other file")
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

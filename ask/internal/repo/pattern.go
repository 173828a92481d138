package repo

import (
	"path"
	"slices"
	"strings"
)

// A Pattern picks out files under a directory, by a path or by a glob.
//
// In a glob, * stops at a slash and ** does not, and one with no slash matches
// at any depth. A pattern that matches a directory matches all of its files.
type Pattern struct {
	Dir  Name `json:"dir"` // from the root, and never a glob; "." for the root
	Text Name `json:"text"`
	// Literal is for a path such as app/[id], which only looks like a glob.
	Literal bool `json:"literal,omitzero"`
}

// Matches reports whether the pattern matches file, which is a path from the root.
func (p Pattern) Matches(file string) bool {
	file, under := strings.CutPrefix(file, string(p.Dir)+"/")
	text, anchored := strings.CutPrefix(string(p.Text), "./")
	switch {
	case !under && p.Dir != ".":
		return false
	case text == "." || strings.HasPrefix(file+"/", text+"/"):
		return true
	case p.Literal || !strings.ContainsAny(text, "*?["):
		return false
	case !anchored && !strings.Contains(text, "/"):
		text = "**/" + text
	}
	// reached[n] says whether the glob so far can match the first n parts of the path.
	parts := strings.Split(file, "/")
	reached := make([]bool, len(parts)+1)
	reached[0] = true
	for glob := range strings.SplitSeq(text, "/") {
		next := make([]bool, len(reached))
		for n := range reached {
			if glob == "**" {
				next[n] = reached[n] || n > 0 && next[n-1]
			} else if n > 0 && reached[n-1] {
				matched, _ := path.Match(strings.ReplaceAll(glob, "[!", "[^"), parts[n-1])
				next[n] = matched || glob == parts[n-1]
			}
		}
		reached = next
	}
	return slices.Contains(reached, true)
}

// MatchesAny reports whether any of patterns matches file.
func MatchesAny(patterns []Pattern, file string) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Matches(file) })
}

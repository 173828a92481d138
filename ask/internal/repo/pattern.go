package repo

import (
	"path"
	"slices"
	"strings"
)

// A Pattern picks out files under a directory, by a path or by a glob.
//
// Globs are those of .gitignore: * stops at a slash, ** does not, and a glob
// with no slash matches at any depth. To match a directory is to match all
// that is in it.
type Pattern struct {
	Dir  Name `json:"dir"` // from the root, and never a glob; "." for the root
	Text Name `json:"text"`
}

// Matches reports whether the pattern picks out a path from the root.
func (p Pattern) Matches(file string) bool {
	file, under := strings.CutPrefix(file, string(p.Dir)+"/")
	text, anchored := strings.CutPrefix(string(p.Text), "./")
	switch {
	case !under && p.Dir != ".":
		return false
	case text == "." || strings.HasPrefix(file+"/", text+"/"):
		return true
	case !strings.ContainsAny(text, "*?["):
		return false
	case !anchored && !strings.Contains(text, "/"):
		text = "**/" + text
	}
	return matchParts(strings.Split(text, "/"), strings.Split(file, "/"))
}

func matchParts(glob, parts []string) bool {
	switch {
	case len(glob) == 0:
		return true
	case len(parts) == 0:
		return false
	case glob[0] == "**":
		return matchParts(glob[1:], parts) || matchParts(glob, parts[1:])
	}
	// A name such as [id], which web frameworks use, also matches itself.
	matched, _ := path.Match(strings.ReplaceAll(glob[0], "[!", "[^"), parts[0])
	return (matched || glob[0] == parts[0]) && matchParts(glob[1:], parts[1:])
}

// MatchesAny reports whether one of patterns picks out a path.
func MatchesAny(patterns []Pattern, file string) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Matches(file) })
}

package workspace

import (
	"path"
	"slices"
	"strings"
)

// A Reason says why a file was not sent.
type Reason string

const (
	credential Reason = "withheld: looks like a credential"
	encrypted  Reason = "withheld: encrypted by a git filter"
	ignored    Reason = "withheld: ignored by git, or not a file of this repository"

	lockfile        Reason = "lockfile"
	minified        Reason = "minified"
	generated       Reason = "generated"
	binary          Reason = "binary, or UTF-16"
	symlink         Reason = "symbolic link"
	otherRepository Reason = "submodule or nested repository"

	unmerged     Reason = "unresolved merge conflict"
	unreadable   Reason = "not a regular file, or unreadable"
	tooLarge     Reason = "over the limit of 2 MiB for one file"
	turnedBinary Reason = "was text, and now holds NUL bytes"
	fromIgnored  Reason = "withheld: renamed from a path that git ignores"
	noRoom       Reason = "no room within the limit of 400 KB"
)

// ByPolicy is false for a file that would have been sent if it could have been.
func (r Reason) ByPolicy() bool {
	return !slices.Contains([]Reason{unmerged, unreadable, tooLarge, turnedBinary, fromIgnored, noRoom}, r)
}

func (r Reason) secret() bool { return strings.HasPrefix(string(r), "withheld") }

// These lists are names, or with a star the start or the end of one, in lower case.
var (
	lockfileNames  = strings.Fields(`*.lock *.lockb *.lockfile *-lock.json *-lock.yaml *.lock.json *.lock.hcl npm-shrinkwrap.json go.sum go.work.sum package.resolved`)
	minifiedNames  = strings.Fields(`*.min.js *.min.mjs *.min.css *.js.map *.css.map`)
	generatedNames = strings.Fields(`*.pb.go *.pb.cc *.pb.h *_pb2.py *_pb2_grpc.py *.g.dart *.designer.cs`)
)

func matches(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if end, ok := strings.CutPrefix(pattern, "*"); ok {
			return strings.HasSuffix(name, end)
		} else if start, ok := strings.CutSuffix(pattern, "*"); ok {
			return strings.HasPrefix(name, start)
		}
		return name == pattern
	})
}

func judgeName(file string) Reason {
	switch name := strings.ToLower(path.Base(file)); {
	case matches(name, lockfileNames):
		return lockfile
	case matches(name, minifiedNames):
		return minified
	case matches(name, generatedNames):
		return generated
	}
	return ""
}

func judgeContent(text string) Reason {
	if strings.Contains(text, "\x00") {
		return binary
	}
	if len(text) > 4096 && len(text)/(strings.Count(text, "\n")+1) > 1000 {
		return minified
	}
	for line := range strings.Lines(text[:min(len(text), 1024)]) {
		comment := strings.TrimLeft(line, "/#*-;<! \t")
		if len(comment) < len(strings.TrimLeft(line, " \t")) &&
			(strings.HasPrefix(comment, "@generated") || strings.HasPrefix(comment, "Code generated") && strings.Contains(comment, "DO NOT EDIT")) {
			return generated
		}
	}
	return ""
}

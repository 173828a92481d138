// Package symbols finds the code that helps to read a change: the functions
// around it, the definitions that it uses, and the callers of what it changes.
//
// [Nearest] picks the files to search, and [Read] loads them into a [Snapshot].
// [NewChange] and [Change.Related] then find the pieces that go with some diffs, and
// [Snapshot.Lookup] those for a name that Grok asks about. [Send] adds pieces to a gate,
// without the lines that the gate already has.
//
// # How names are found
//
// The package has no parser and keeps no index, so it needs no build, runs nothing of the
// repository's, and copes with code that does not compile. It guesses, in four steps:
//
//  1. A file's strings and comments are blanked (lex.go), and its blocks are found by
//     their indentation (blocks.go).
//  2. A line declares a name if it has the shape of a declaration, at the top level or
//     directly inside something like a class (declarations.go). Any other name on a line
//     is a use (uses.go).
//  3. One pass over the snapshot collects the declarations and the uses of the names in
//     question (scan.go).
//  4. Each use is matched with the declarations that it fits best, by how it is written,
//     its file's imports and the line that its receiver comes from (resolve.go). Below a
//     threshold of likelihood it matches nothing.
//
// The rules and limits are tuned. docs/context.md has the figures, and the command that
// measures a change to them.
//
// # Invariants
//
// The choice of what is sent must reveal nothing about a secret. So a snapshot holds only
// files that Grok could search, names are read only from masked lines, and the limits count
// only what was found in masked lines.
//
// A Snapshot and a Change fill caches as they are read, so neither is safe for concurrent use.
package symbols

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
)

// Limits on how much of a repository is read.
const (
	maxFiles         = 2000
	maxSnapshotBytes = 16 << 20
	maxFileBytes     = 2 << 20
)

// A Snapshot holds the source files in which names are searched for, nearest first.
type Snapshot struct {
	files []*file
	// Partial is true if a limit or a cancellation left some files out.
	Partial bool
}

// Nearest returns the code files among paths, ordered by their distance in directories from
// the files in around. paths must be sorted. It returns at most one more than Read accepts,
// so that Read can tell that some were left out.
func Nearest(paths, around []string) (nearest []string) {
	distances := map[string]int{}
	for _, name := range around {
		for dir, steps := path.Dir(name), 0; ; dir, steps = path.Dir(dir), steps+1 {
			if known, ok := distances[dir]; ok && known <= steps {
				break
			}
			distances[dir] = steps
		}
	}
	byDistance := map[int][][]string{} // runs of paths that share a directory
	for len(paths) > 0 {
		dir, _ := path.Split(paths[0])
		count := 1
		isInDir := func(name string) bool {
			rest, ok := strings.CutPrefix(name, dir)
			return ok && !strings.Contains(rest, "/")
		}
		for count < len(paths) && isInDir(paths[count]) {
			count++
		}
		d := distance(path.Clean(dir), distances)
		byDistance[d], paths = append(byDistance[d], paths[:count]), paths[count:]
	}
	for _, d := range slices.Sorted(maps.Keys(byDistance)) {
		for _, run := range byDistance[d] {
			for _, name := range run {
				if len(nearest) > maxFiles {
					return nearest
				} else if IsCode(name) {
					nearest = append(nearest, name)
				}
			}
		}
	}
	return nearest
}

// IsCode reports whether a path is that of source or a test in a known language.
func IsCode(name string) bool {
	return languageOf(name) != unknown && excerpt.ClassOf(name) <= excerpt.ClassTest
}

// distance returns the steps up from dir to a directory in known, plus that one's distance.
func distance(dir string, known map[string]int) int {
	for steps := 0; ; dir, steps = path.Dir(dir), steps+1 {
		if rest, ok := known[dir]; ok || dir == path.Dir(dir) {
			return steps + rest
		}
	}
}

// Read loads paths in order, up to the limits. It skips the files that a search may not read.
func Read(ctx context.Context, files *excerpt.Files, paths []string) *Snapshot {
	s, size := &Snapshot{}, 0
	for i, name := range paths {
		if i == maxFiles || size > maxSnapshotBytes || ctx.Err() != nil {
			s.Partial = true
			break
		} else if doc, why := files.Read(ctx, name, excerpt.Search); why == "" {
			s.files, size = append(s.files, newFile(doc)), size+len(doc.Text)
		}
	}
	return s
}

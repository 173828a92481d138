// Package symbols finds the code that helps to read a change: the functions
// around it, the definitions that it uses, and the callers of what it changes.
//
// It has no parser and keeps no index, so that it needs no build, runs nothing
// of the repository's, and copes with code that does not compile. It guesses,
// in four steps:
//
//  1. A file's strings and comments are blanked (lex.go), and its blocks are
//     told by their indentation (blocks.go).
//  2. A line declares a name if it has the shape of a declaration, at the top
//     level or directly inside something like a class (declarations.go).
//  3. One pass over the nearest files collects the declarations and the uses
//     of the names in question (scan.go).
//  4. A use is matched with the declarations that it fits best, by its form,
//     its file's imports and the line that its receiver comes from (resolve.go).
//     Below a threshold of likelihood it matches nothing.
//
// A Change (change.go) and Lookup (lookup.go) turn matches into pieces of
// files, and Send (send.go) adds to the gate those lines that it lacks.
//
// What is sent must not tell anything about a secret. So files come only from
// excerpt.Files, as for a search; names are read only from masked lines; and
// the limits on matches count only what was found in those.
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

// A Snapshot is the source files in which names are sought, nearest first.
type Snapshot struct {
	files []*file
	// Partial is true if a limit left some out.
	Partial bool
}

// Nearest returns the code files among paths, which must be sorted, in order
// of their distance by directory from the files in around. It keeps one more than a Snapshot reads,
// which shows that some were left out.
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
		for count < len(paths) && strings.HasPrefix(paths[count], dir) && !strings.Contains(paths[count][len(dir):], "/") {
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

// distance counts the steps up from dir to one whose distance is known, and adds that.
func distance(dir string, known map[string]int) int {
	for steps := 0; ; dir, steps = path.Dir(dir), steps+1 {
		if rest, ok := known[dir]; ok || dir == path.Dir(dir) {
			return steps + rest
		}
	}
}

// Read reads paths in order, up to the limits. It passes over what a search may not see.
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

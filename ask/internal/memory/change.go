package memory

import (
	"context"
	"maps"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
)

// Limits on an origin.
const maxOriginLines, maxOriginPaths = 24, 12

// An origin is the change that a finding was made about. It tells whether a later
// review is of that change still, which the finding's own code cannot when it is
// a caller that did not change, a line that was removed, or was never found.
type origin struct {
	Base  string   `json:"base"`
	Head  string   `json:"head"`
	Paths []string `json:"paths"`
	Lines []string `json:"lines"` // hashes of a sample of its added and removed lines
}

// A change is the diffs of one review, indexed.
type change struct {
	// lines holds, by path, a hash of each added or removed line that is long
	// enough to be telling.
	lines   map[string][]string
	hasLine map[string]bool
	// added holds the added lines' text, and edited their places.
	added  map[string]*strings.Builder
	edited map[string][]excerpt.Range
	// versions has a hash of each changed file's path and text, unless it is prose or data.
	versions []string
}

func versionOf(path, digest string) string { return hash(8, path, digest) }

func newChange(sent []excerpt.Excerpt) change {
	const minLineBytes = 12
	c := change{map[string][]string{}, map[string]bool{}, map[string]*strings.Builder{}, map[string][]excerpt.Range{}, nil}
	for _, e := range sent {
		name := excerpt.ShowPath(string(e.Path))
		if e.Kind != excerpt.KindDiff {
			continue
		} else if c.added[name] == nil {
			if c.added[name] = new(strings.Builder); excerpt.ClassOf(name) < excerpt.ClassProse {
				c.versions = append(c.versions, versionOf(name, e.Digest))
			}
		}
		for _, run := range e.Runs {
			switch run.Side {
			case excerpt.Both:
				continue
			case excerpt.NewOnly:
				c.edited[name] = append(c.edited[name], excerpt.Range{First: run.New, Last: run.New + len(run.Lines) - 1})
			}
			for _, line := range run.Lines {
				if line = strings.Join(strings.Fields(line), ""); len(line) >= minLineBytes {
					digest := hash(10, name, string(run.Side), line)
					c.lines[name], c.hasLine[digest] = append(c.lines[name], digest), true
				}
				if run.Side == excerpt.NewOnly {
					c.added[name].WriteString(line + "\n")
				}
			}
		}
	}
	return c
}

func (c change) has(path string) bool { return c.added[path] != nil }

func (c change) paths() []string { return slices.Sorted(maps.Keys(c.added)) }

func (c change) adds(path string, place excerpt.Range) bool {
	return slices.ContainsFunc(c.edited[path], func(r excerpt.Range) bool { return overlap(r, place) })
}

// originOf samples the change to a finding's file, or the whole change if that file has none.
func (c change) originOf(path, base, head string) origin {
	paths := []string{path}
	if !c.has(path) {
		paths = spread(c.paths(), maxOriginPaths)
	}
	var lines []string
	for _, name := range paths {
		lines = append(lines, c.lines[name]...)
	}
	return origin{base, head, paths, spread(lines, maxOriginLines)}
}

// spread picks at most count items, evenly.
func spread(items []string, count int) (picked []string) {
	for i := range min(len(items), count) {
		picked = append(picked, items[i*len(items)/min(len(items), count)])
	}
	return picked
}

// A version reads the files under review, each once, through the gate's rules.
type version struct {
	files *excerpt.Files
	read  map[string]*code
}

// open returns nil for a file that does not exist, and also for one that cannot
// be read, for which isGone is false.
func (v version) open(ctx context.Context, path string) (_ *code, isGone bool) {
	name := v.files.Resolve(path)
	if !v.files.Exists(name) {
		return nil, true
	}
	if _, known := v.read[name]; !known {
		v.read[name] = nil
		if doc, why := v.files.Read(ctx, name, excerpt.Grok); why == "" {
			v.read[name] = newCode(doc)
		}
	}
	return v.read[name], false
}

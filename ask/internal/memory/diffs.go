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

// An origin identifies the change that a finding was made about, so that a later review
// can tell whether it covers the same change. The finding's own code cannot tell that
// if it is an unchanged caller or a removed line, or was never found.
type origin struct {
	Base  string   `json:"base"`
	Head  string   `json:"head"`
	Paths []string `json:"paths"`
	Lines []string `json:"lines"` // hashes of a sample of its added and removed lines
}

// A diffIndex summarises the diffs that one review sent.
type diffIndex struct {
	// lines holds, by path, a hash of each added or removed line that is long enough to
	// be distinctive. hasLine is the set of those hashes.
	lines   map[string][]string
	hasLine map[string]bool
	// added holds each path's added lines without white space, and edited their places.
	added  map[string]*strings.Builder
	edited map[string][]excerpt.Range
	// versions holds versionOf each changed file that is not prose or data.
	versions []string
}

// versionOf identifies one version of a file, by its path and its text's digest.
func versionOf(path, digest string) string { return hash(8, path, digest) }

func newDiffIndex(sent []excerpt.Excerpt) diffIndex {
	const minLineBytes = 12
	d := diffIndex{
		lines:   map[string][]string{},
		hasLine: map[string]bool{},
		added:   map[string]*strings.Builder{},
		edited:  map[string][]excerpt.Range{},
	}
	for _, e := range sent {
		name := excerpt.ShowPath(string(e.Path))
		if e.Kind != excerpt.KindDiff {
			continue
		} else if d.added[name] == nil {
			d.added[name] = new(strings.Builder)
			if excerpt.ClassOf(name) < excerpt.ClassProse {
				d.versions = append(d.versions, versionOf(name, e.Digest))
			}
		}
		for _, run := range e.Runs {
			switch run.Side {
			case excerpt.Both:
				continue
			case excerpt.NewOnly:
				place := excerpt.Range{First: run.New, Last: run.New + len(run.Lines) - 1}
				d.edited[name] = append(d.edited[name], place)
			}
			for _, line := range run.Lines {
				if line = strings.Join(strings.Fields(line), ""); len(line) >= minLineBytes {
					digest := hash(10, name, string(run.Side), line)
					d.lines[name], d.hasLine[digest] = append(d.lines[name], digest), true
				}
				if run.Side == excerpt.NewOnly {
					d.added[name].WriteString(line + "\n")
				}
			}
		}
	}
	return d
}

func (d diffIndex) has(path string) bool { return d.added[path] != nil }

func (d diffIndex) paths() []string { return slices.Sorted(maps.Keys(d.added)) }

// adds reports whether the diffs add any line within place.
func (d diffIndex) adds(path string, place excerpt.Range) bool {
	return slices.ContainsFunc(d.edited[path], func(r excerpt.Range) bool {
		return overlap(r, place)
	})
}

// otherFilesAdding returns the paths, other than except, whose added lines contain the
// first line of an anchor's quote.
func (d diffIndex) otherFilesAdding(a *anchor, except string) []string {
	return slices.DeleteFunc(d.paths(), func(name string) bool {
		return name == except || !strings.Contains(d.added[name].String(), a.Quote[0])
	})
}

// originOf returns the origin for a finding in path. It samples that file's diff, or
// all of the diffs if the file has none.
func (d diffIndex) originOf(path, base, head string) origin {
	paths := []string{path}
	if !d.has(path) {
		paths = spread(d.paths(), maxOriginPaths)
	}
	var lines []string
	for _, name := range paths {
		lines = append(lines, d.lines[name]...)
	}
	return origin{base, head, paths, spread(lines, maxOriginLines)}
}

// spread returns at most count items, evenly spaced.
func spread(items []string, count int) (picked []string) {
	for i := range min(len(items), count) {
		picked = append(picked, items[i*len(items)/min(len(items), count)])
	}
	return picked
}

// A fileCache reads the files of the version under review, each once. It refuses the
// files that Grok may not read.
type fileCache struct {
	files *excerpt.Files
	read  map[string]*sourceFile
}

// open returns a file, or nil if it is missing or cannot be read. isGone is true only
// if it is missing.
func (cache fileCache) open(ctx context.Context, path string) (_ *sourceFile, isGone bool) {
	name := cache.files.Resolve(path)
	if !cache.files.Exists(name) {
		return nil, true
	}
	if _, known := cache.read[name]; !known {
		cache.read[name] = nil
		if doc, why := cache.files.Read(ctx, name, excerpt.Grok); why == "" {
			cache.read[name] = newSourceFile(doc)
		}
	}
	return cache.read[name], false
}

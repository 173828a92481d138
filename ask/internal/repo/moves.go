package repo

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
)

// Limits on PairMoves. Past a limit, a move stays a deletion and an addition, which
// only makes the diff longer. Callers must therefore not rely on PairMoves to keep a
// moved file secret.
const (
	maxMovedFile    = 4 << 20
	maxMovedBytes   = 32 << 20 // for each side
	maxEditedBytes  = 8 << 20  // of the deleted files that have no exact copy
	maxLineMatches  = 20_000_000
	leastSimilarity = 0.5 // as in git
)

// A moveEnd is a deleted or an added file that may be one end of a move.
type moveEnd struct {
	change *Change
	text   string
	paired bool
}

// PairMoves turns a deleted file and an added one into a rename, if they share most of
// their text. Git does that only for staged files, so a plain mv would show every line
// twice. A path for which keepApart is true is never paired.
func (r *Repo) PairMoves(
	ctx context.Context, changes []Change, keepApart func(path string) bool,
) []Change {
	changes = slices.Clone(changes)
	var deleted, added []*Change
	for i := range changes {
		switch c := &changes[i]; {
		case c.Problem != 0, c.IndexOnly, c.Old.Exists() == c.New.Exists(), keepApart(c.Path):
		case c.Old.IsRegular():
			deleted = append(deleted, c)
		case c.New.IsRegular():
			added = append(added, c)
		}
	}
	if len(deleted) == 0 || len(added) == 0 {
		return changes
	}
	// A moved file usually keeps its name, so files with a deleted name are read first.
	deletedNames := map[string]int{}
	for _, c := range deleted {
		deletedNames[path.Base(c.Path)] = 1
	}
	slices.SortStableFunc(added, func(a, b *Change) int {
		return deletedNames[path.Base(b.Path)] - deletedNames[path.Base(a.Path)]
	})

	from, to := r.readEnds(ctx, deleted), r.readEnds(ctx, added)
	pairIdentical(from, to)
	pairSimilar(from, to)
	return slices.DeleteFunc(changes, func(c Change) bool { return c == Change{} })
}

// readEnds reads files until maxMovedBytes is spent, and skips blank or unreadable ones.
func (r *Repo) readEnds(ctx context.Context, changes []*Change) (ends []*moveEnd) {
	room := maxMovedBytes
	for _, c := range changes {
		text, err := r.Read(ctx, cmp.Or(c.Old, c.New), maxMovedFile)
		if room -= len(text); room < 0 || ctx.Err() != nil {
			break
		} else if err == nil && strings.TrimSpace(text) != "" {
			ends = append(ends, &moveEnd{change: c, text: text})
		}
	}
	return ends
}

// joinAsRename turns the addition into a rename, and zeroes the deletion for PairMoves to drop.
func joinAsRename(from, to *moveEnd) {
	to.change.Old = from.change.Old
	if from.text == to.text {
		to.change.New.Object = from.change.Old.Object
	}
	*from.change, from.paired, to.paired = Change{}, true, true
}

// pairIdentical pairs files with equal text. Files of the same name are paired first,
// since a tree often holds several copies of one text.
func pairIdentical(from, to []*moveEnd) {
	for _, sameName := range []bool{true, false} {
		type key struct{ text, name string }
		keyOf := func(end *moveEnd) key {
			if sameName {
				return key{end.text, path.Base(end.change.Path)}
			}
			return key{text: end.text}
		}
		waiting := map[key][]*moveEnd{}
		for _, end := range from {
			if !end.paired {
				waiting[keyOf(end)] = append(waiting[keyOf(end)], end)
			}
		}
		for _, end := range to {
			if sources := waiting[keyOf(end)]; !end.paired && len(sources) > 0 {
				waiting[keyOf(end)] = sources[1:]
				joinAsRename(sources[0], end)
			}
		}
	}
}

// pairSimilar pairs the files that share over half of their bytes.
//
// It indexes the deleted files by their distinct lines. Each added file then looks up
// its own lines, and picks the deleted file with the largest share of common bytes; an
// equal name breaks a tie. The most similar pairs are joined first, and each deleted
// file is used once.
func pairSimilar(from, to []*moveEnd) {
	filesByLine, sizes, indexed := map[string][]int{}, make([]int, len(from)), 0
	for i, end := range from {
		if end.paired || indexed > maxEditedBytes {
			continue
		}
		var lines map[string]bool
		lines, sizes[i] = distinctLines(end.text)
		for line := range lines {
			filesByLine[line] = append(filesByLine[line], i)
		}
		indexed += len(end.text)
	}

	type match struct {
		from, to   *moveEnd
		similarity float64
	}
	var matches []match
	work := 0
	for _, end := range to {
		if end.paired || indexed == 0 || work > maxLineMatches {
			continue
		}
		lines, size := distinctLines(end.text)
		shared := make([]int, len(from))
		for line := range lines {
			for _, i := range filesByLine[line] {
				shared[i] += len(line)
			}
			work += 10 + len(filesByLine[line]) // a look-up costs about as much as ten matches
		}
		best := match{to: end, similarity: leastSimilarity}
		for i, bytes := range shared {
			similarity := float64(bytes) / float64(max(size, sizes[i]))
			winsTie := similarity == best.similarity && bytes > 0 && hasSameName(from[i], end)
			if similarity > best.similarity || winsTie {
				best.from, best.similarity = from[i], similarity
			}
		}
		if work += len(from); best.from != nil {
			matches = append(matches, best)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Compare(b.similarity, a.similarity)
	})
	for _, m := range matches {
		if !m.from.paired {
			joinAsRename(m.from, m.to)
		}
	}
}

func hasSameName(a, b *moveEnd) bool { return path.Base(a.change.Path) == path.Base(b.change.Path) }

// distinctLines returns the set of a text's lines and their total size. Line ends are
// left out, since a checkout may have converted them.
func distinctLines(text string) (lines map[string]bool, size int) {
	lines = map[string]bool{}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); !lines[line] {
			lines[line], size = true, size+len(line)
		}
	}
	return lines, size
}

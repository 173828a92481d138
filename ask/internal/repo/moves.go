package repo

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
)

// Bounds on PairMoves. Past one, a move stays a deletion and an addition, which
// only costs room: callers must not rely on a pair to keep a file secret.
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

// PairMoves joins deleted files with the added ones that hold the same text, or
// most of it. Git does that only for what is staged, so a plain mv would show
// every line twice. A path for which keepApart is true is never paired.
func (r *Repo) PairMoves(ctx context.Context, changes []Change, keepApart func(path string) bool) []Change {
	changes = slices.Clone(changes)
	var deleted, added []*Change
	for i := range changes {
		switch c := &changes[i]; {
		case c.Problem != 0 || c.IndexOnly || c.Old.Exists() == c.New.Exists() || keepApart(c.Path):
		case c.Old.IsRegular():
			deleted = append(deleted, c)
		case c.New.IsRegular():
			added = append(added, c)
		}
	}
	if len(deleted) == 0 || len(added) == 0 {
		return changes
	}
	// A moved file usually keeps its name, so those are read first.
	deletedNames := map[string]int{}
	for _, c := range deleted {
		deletedNames[path.Base(c.Path)] = 1
	}
	slices.SortStableFunc(added, func(a, b *Change) int { return deletedNames[path.Base(b.Path)] - deletedNames[path.Base(a.Path)] })

	from, to := r.readEnds(ctx, deleted), r.readEnds(ctx, added)
	pairIdentical(from, to)
	pairSimilar(from, to)
	return slices.DeleteFunc(changes, func(c Change) bool { return c == Change{} })
}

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

// join makes a rename of the addition, and empties the deletion.
func join(from, to *moveEnd) {
	to.change.Old = from.change.Old
	if from.text == to.text {
		to.change.New.Object = from.change.Old.Object
	}
	*from.change, from.paired, to.paired = Change{}, true, true
}

// pairIdentical pairs files of the same name first, since a tree often holds
// several copies of one text.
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
				join(sources[0], end)
			}
		}
	}
}

// pairSimilar pairs the files that share over half of their bytes, best first.
func pairSimilar(from, to []*moveEnd) {
	holders, sizes, indexed := map[string][]int{}, make([]int, len(from)), 0
	for i, end := range from {
		if end.paired || indexed > maxEditedBytes {
			continue
		}
		var lines map[string]bool
		lines, sizes[i] = distinctLines(end.text)
		for line := range lines {
			holders[line] = append(holders[line], i)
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
			for _, i := range holders[line] {
				shared[i] += len(line)
			}
			work += 10 + len(holders[line]) // a look-up costs about as much as ten matches
		}
		best := match{to: end, similarity: leastSimilarity}
		for i, bytes := range shared {
			similarity := float64(bytes) / float64(max(size, sizes[i]))
			if similarity > best.similarity || similarity == best.similarity && bytes > 0 && hasSameName(from[i], end) {
				best.from, best.similarity = from[i], similarity
			}
		}
		if work += len(from); best.from != nil {
			matches = append(matches, best)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.similarity, a.similarity) })
	for _, m := range matches {
		if !m.from.paired {
			join(m.from, m.to)
		}
	}
}

func hasSameName(a, b *moveEnd) bool { return path.Base(a.change.Path) == path.Base(b.change.Path) }

// distinctLines leaves out the line ends, which a checkout may have converted.
func distinctLines(text string) (lines map[string]bool, size int) {
	lines = map[string]bool{}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); !lines[line] {
			lines[line], size = true, size+len(line)
		}
	}
	return lines, size
}

package review

import (
	"cmp"
	"context"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/symbols"
)

// Limits on the context of one part, in bytes.
const (
	maxWholeFiles = 60_000
	// With over manyFiles, few could go whole, and their functions say more for the bytes.
	manyFiles, maxWholeAmongMany = 10, 25_000

	maxEnclosing = 80_000
	// maxRelated is for definitions and callers together.
	maxRelated = 60_000
)

// surroundings is the code around a change, in the version under review. One
// serves every part of a review, and must be closed.
type surroundings struct {
	source excerpt.Source
	repo   *repo.Repo // only ever copied, so that both goroutines can read it

	// first delivers the snapshot for the first part, and is then closed.
	first    chan *symbols.Snapshot
	cancel   context.CancelFunc
	snapshot *symbols.Snapshot // the latest
}

// newSurroundings starts to read the source files, which in a huge repository
// takes as long as making the diffs. Call it only once the change
// has been assessed, so that the files which it withholds are not read.
func newSurroundings(ctx context.Context, c *comparison) *surroundings {
	s := &surroundings{source: c.source(), repo: c.assessor.repo.Copy(), first: make(chan *symbols.Snapshot, 1)}
	var changed []string
	for _, change := range c.changes {
		if c.assessor.withheld[change.Path] == "" && !c.assessor.paths.excludes(change.Path) {
			changed = append(changed, change.Path)
		}
	}
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.first)
		s.first <- s.read(ctx, changed)
	}()
	return s
}

// close waits for the reading to end, so that its processes and scratch files are gone.
func (s *surroundings) close() {
	s.cancel()
	<-s.first
}

// addContext adds to a gate what helps to read the diffs that are in it. shown
// has those that deserve context, source first. A deleted file's After is empty.
//
// No step takes all the room that is left, so that each later one gets some.
func (s *surroundings) addContext(ctx context.Context, gate *excerpt.Gate, shown []excerpt.Comparison) error {
	room := func() int { return gate.Room() - requestRoom }
	if room() <= 0 {
		return ctx.Err()
	}
	wholeRoom := maxWholeFiles
	if len(shown) > manyFiles {
		wholeRoom = maxWholeAmongMany
	}
	addWholeFiles(gate, shown, min(wholeRoom, room()/2))
	change := symbols.NewChange(shown)
	symbols.Send(gate, change.Enclosing, symbols.Enclosing, min(maxEnclosing, room()/2))
	definitions, callers := change.Related(ctx, s.snapshotFor(ctx, shown))
	related := min(maxRelated, room())
	related -= symbols.Send(gate, definitions, symbols.Definitions, related*2/3)
	symbols.Send(gate, callers, symbols.Callers, related)
	return ctx.Err()
}

// snapshotFor gives every part the same snapshot, unless there are so many
// files that it holds only those nearest to an earlier one.
func (s *surroundings) snapshotFor(ctx context.Context, shown []excerpt.Comparison) *symbols.Snapshot {
	if s.snapshot == nil {
		s.snapshot = <-s.first
	} else if s.snapshot.Partial {
		var changed []string
		for _, diff := range shown {
			changed = append(changed, cmp.Or(diff.After.Path, diff.Before.Path))
		}
		s.snapshot = s.read(ctx, changed)
	}
	return s.snapshot
}

// read returns the source files nearest to some that changed. Context is no
// part of coverage, so a repository that cannot be listed just has none.
func (s *surroundings) read(ctx context.Context, changed []string) *symbols.Snapshot {
	if changed = slices.DeleteFunc(changed, func(name string) bool { return !symbols.IsCode(name) }); len(changed) == 0 {
		return &symbols.Snapshot{Partial: true} // so that a later part, which may have code, reads again
	}
	files, nearest, err := excerpt.OpenSome(ctx, s.source, s.repo, func(paths []string) []string { return symbols.Nearest(paths, changed) })
	if err != nil {
		return &symbols.Snapshot{}
	}
	defer files.Close()
	return symbols.Read(ctx, files, nearest)
}

// addWholeFiles adds edited source files while they fit in room, the shortest first.
func addWholeFiles(gate *excerpt.Gate, shown []excerpt.Comparison, room int) {
	shown = slices.Clone(shown)
	slices.SortStableFunc(shown, func(a, b excerpt.Comparison) int { return len(a.After.Text) - len(b.After.Text) })
	for _, diff := range shown {
		doc := diff.After.Document
		if len(doc.Text) > room {
			return
		} else if excerpt.ClassOf(doc.Path) != excerpt.ClassSource || !diff.HasEdits() || doc.HasLongLine() {
			continue
		}
		before := gate.Room()
		if rest, count := unshown(diff); count == 0 {
			continue
		} else if count < len(diff.After.Lines)/2 {
			gate.Add(diff.After.Excerpt("the lines that its diff leaves out", rest...), "rest of file", room)
		} else if whole, ok := doc.Whole(room); ok {
			gate.Add(whole, "file", room)
		}
		room -= before - gate.Room()
	}
}

// unshown returns the lines of a file that its diff lacks, and how many they are.
func unshown(diff excerpt.Comparison) (rest []excerpt.Range, count int) {
	next := 1
	skipTo := func(line int) {
		if line > next {
			rest, count = append(rest, excerpt.Range{First: next, Last: line - 1}), count+line-next
		}
	}
	for _, run := range diff.Excerpt("", "", false).Runs {
		skipTo(run.New)
		_, next = run.End()
	}
	skipTo(len(diff.After.Lines) + 1)
	return rest, count
}

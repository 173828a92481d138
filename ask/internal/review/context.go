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
	// A part with over manyFiles files gets less room for whole files. Few of them
	// would fit, and the functions around the edits are a better use of the bytes.
	manyFiles, maxWholeAmongMany = 10, 25_000

	maxEnclosing = 80_000
	// maxRelated is for definitions and callers together.
	maxRelated = 60_000
)

// A contextFinder finds the code around a change, in the version under review. One
// finder serves every part of a review, and must be closed.
type contextFinder struct {
	source excerpt.Source
	repo   *repo.Repo // never used directly: each read works on a copy

	// first delivers the snapshot for the first part, and is then closed.
	first    chan *symbols.Snapshot
	cancel   context.CancelFunc
	snapshot *symbols.Snapshot // the latest
}

// newContextFinder starts reading the source files in the background, which in a huge
// repository takes as long as making the diffs. c must have its assessor, so that
// withheld files are known and are not read.
func newContextFinder(ctx context.Context, c *comparison) *contextFinder {
	s := &contextFinder{source: c.source(), repo: c.assessor.repo.Copy()}
	s.first = make(chan *symbols.Snapshot, 1)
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

// close stops the background read, and waits until its processes and scratch files are gone.
func (s *contextFinder) close() {
	s.cancel()
	<-s.first
}

// addContext adds to a prompt the code that helps to read its diffs: whole files, then
// enclosing functions, definitions and callers. Each step takes only a share of the
// room that is left, so that the later steps get some.
//
// shown holds the diffs that deserve context, source first. A deleted file's After is
// empty.
func (s *contextFinder) addContext(
	ctx context.Context, gate *excerpt.Gate, shown []excerpt.Comparison,
) error {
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

// snapshotFor returns the source files to search for one part. Parts share a snapshot,
// unless it is partial: it then holds only the files near an earlier part's changes.
func (s *contextFinder) snapshotFor(
	ctx context.Context, shown []excerpt.Comparison,
) *symbols.Snapshot {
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

// read returns the source files nearest to the changed ones. Context does not affect
// coverage, so if the repository cannot be listed, the snapshot is simply empty.
func (s *contextFinder) read(ctx context.Context, changed []string) *symbols.Snapshot {
	changed = slices.DeleteFunc(changed, func(name string) bool { return !symbols.IsCode(name) })
	if len(changed) == 0 {
		return &symbols.Snapshot{Partial: true} // a later part may have code, and must read again
	}
	choose := func(paths []string) []string { return symbols.Nearest(paths, changed) }
	files, nearest, err := excerpt.OpenSome(ctx, s.source, s.repo, choose)
	if err != nil {
		return &symbols.Snapshot{}
	}
	defer files.Close()
	return symbols.Read(ctx, files, nearest)
}

// addWholeFiles adds edited source files while they fit in room, the shortest first. If
// a diff already shows over half of its file, only the remaining lines are added.
func addWholeFiles(gate *excerpt.Gate, shown []excerpt.Comparison, room int) {
	shown = slices.Clone(shown)
	slices.SortStableFunc(shown, func(a, b excerpt.Comparison) int {
		return len(a.After.Text) - len(b.After.Text)
	})
	for _, diff := range shown {
		doc := diff.After.Document
		if len(doc.Text) > room {
			return
		}
		isSource := excerpt.ClassOf(doc.Path) == excerpt.ClassSource
		if !isSource || !diff.HasEdits() || doc.HasLongLine() {
			continue
		}
		before := gate.Room()
		if rest, count := unshown(diff); count == 0 {
			continue
		} else if count < len(diff.After.Lines)/2 {
			e := diff.After.Excerpt("the lines that its diff leaves out", rest...)
			gate.Add(e, "rest of file", room)
		} else if whole, ok := doc.Whole(room); ok {
			gate.Add(whole, "file", room)
		}
		room -= before - gate.Room()
	}
}

// unshown returns the ranges of a file's lines that its diff lacks, and their line count.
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

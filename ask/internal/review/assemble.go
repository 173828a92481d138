package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

const (
	// maxDiffBytes bounds the diffs of one review, in all of its parts.
	maxDiffBytes = 2 << 20
	// A diff over largeDiff is often generated data, so smaller diffs of its rank go first.
	largeDiff = 100_000
	// maxDeletedFile and maxDeletedBytes bound the deleted text that is shown, for one
	// file and in total. Past either, a deleted file is only named.
	maxDeletedFile, maxDeletedBytes = 8_000, 24_000
	// requestRoom is kept free in each prompt for the files that Grok asks to see.
	requestRoom = 50_000

	// maxNoRoom is how many diffs may fail to fit before no more files are read.
	// Reading thousands more would take long and change nothing.
	maxNoRoom = 50
	// maxWastedBytes bounds the text that is masked and then cut, or not sent at all.
	maxWastedBytes = 4 << 20
	// maxRetainedBytes bounds the files that are kept in memory for finding their context.
	maxRetainedBytes = 16 << 20
)

// A rank is a diff's priority for the budget, and its place in a prompt. Lower comes
// first. The lowest ranks are the values of excerpt.Class.
type rank int

const (
	rankBulk    = rank(excerpt.ClassBulk) // vendored, generated-looking and data files
	rankMoved   = rankBulk + 1            // renamed, with no edit
	rankDeleted = rankBulk + 2
)

func isProseOrData(r rank) bool { return r > rank(excerpt.ClassTest) && r <= rankBulk }

// A diff is what is to be sent of one change.
type diff struct {
	excerpt.Excerpt
	size int // when rendered
	rank rank
	// complete is false if the diff is not the whole change. Its file is then already
	// counted as missed.
	complete bool
	// compared is set if the code around this change should be sent too.
	compared *excerpt.Comparison
}

// An assembly is a review's diffs while they are being chosen.
type assembly struct {
	*comparison
	diffs   []diff
	leftOut []excerpt.LeftOut

	// The next five fields count bytes.
	room        int // left for diffs
	partRoom    int // the most diffs that one prompt can hold
	deletedRoom int // left for the text of deleted files
	wasted      int // masked, and then cut or not sent
	retained    int // of files that are held for finding their context

	noRoomCount int // diffs that did not fit; see maxNoRoom

	// seen becomes the next review's Baseline. seenText holds the uncommitted versions,
	// which git cannot supply later, and seenBytes is their total size.
	seen      map[string]seenFile
	seenText  map[string]excerpt.Document
	seenBytes int
}

// assemble chooses the diffs that fit the budget. It counts each change as reviewed, or
// lists it with the reason why not.
//
// Files are taken from queues, two for each rank: small diffs, then large ones. A file
// starts in the queue that its name suggests, and moves to a later one if its content
// turns out to be large or to look generated. Deletions come last. A deletion counts as
// reviewed once it is named, so room for those names is set aside at the start.
func assemble(ctx context.Context, c *comparison, partRoom int) (*assembly, error) {
	a := &assembly{
		comparison: c,
		room:       maxDiffBytes,
		partRoom:   partRoom,
		seen:       map[string]seenFile{},
		seenText:   map[string]excerpt.Document{},
	}
	changes := slices.Clone(c.changes)
	slices.SortStableFunc(changes, func(a, b repo.Change) int {
		return cmp.Compare(excerpt.ClassOf(a.Path), excerpt.ClassOf(b.Path))
	})

	var present, deleted []repo.Change
	for _, change := range changes {
		if change.New.Exists() {
			present = append(present, change)
		} else {
			deleted = append(deleted, change)
		}
	}
	reserved := 0
	for _, change := range deleted {
		reserved = min(reserved+len(deletionHeading(change).String()), maxDiffBytes/2)
	}
	a.room -= reserved

	var queues [2*rankBulk + 2][]repo.Change
	for _, change := range present {
		queue := queueOf(rank(excerpt.ClassOf(change.Path)), false)
		queues[queue] = append(queues[queue], change)
	}
	for queue := range queues {
		for _, change := range queues[queue] {
			if later, err := a.add(ctx, change, queue); err != nil {
				return nil, err
			} else if later > queue {
				queues[later] = append(queues[later], change)
			}
		}
	}
	a.room += reserved
	// Show deleted text only if that does not make the review need a second part.
	a.deletedRoom = min(maxDeletedBytes, partRoom-requestRoom-reserved-(maxDiffBytes-a.room))
	for _, change := range deleted {
		if _, err := a.add(ctx, change, len(queues)); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(a.diffs, byRank)
	return a, nil
}

func byRank(a, b diff) int { return cmp.Compare(a.rank, b.rank) }

func deletionHeading(c repo.Change) excerpt.Excerpt {
	return excerpt.Heading(c.Path, "deleted, its text is not shown")
}

// queueOf returns the index of the queue for a diff.
func queueOf(r rank, isLarge bool) int {
	if isLarge {
		return 2*int(r) + 1
	}
	return 2 * int(r)
}

// add processes a change taken from queue, and returns queue. If the change turns out
// to belong in a later queue, add leaves it unprocessed and returns that queue.
func (a *assembly) add(ctx context.Context, c repo.Change, queue int) (belongs int, err error) {
	if a.noRoomCount >= maxNoRoom && c.New.Exists() {
		a.record(c, cmp.Or(a.assessor.ruleOut(c), excerpt.PastLimit))
		return queue, nil
	}
	v, err := a.assessor.assess(ctx, c)
	if err == nil && v.shown {
		v = a.narrow(ctx, c, v)
	}
	if err != nil || !v.shown {
		if v.why != "" {
			a.record(c, v.why)
		}
		return queue, err
	}
	d := diff{rank: rank(excerpt.ClassOf(c.Path))}
	if !c.New.Exists() {
		a.record(c, cmp.Or(a.addDeletion(c, v, d), v.why))
		return queue, nil
	} else if v.after.LooksGenerated() {
		d.rank = rankBulk
	}
	// Comparing and masking are slow, so first try to rule the diff out by an estimate.
	size := 0
	if len(v.before.Text)+len(v.after.Text) > min(largeDiff, a.room) {
		size = excerpt.LeastDiffSize(v.before, v.after)
	}
	if belongs = queueOf(d.rank, size > largeDiff); belongs > queue && size <= a.room {
		return belongs, nil
	} else if size > a.room {
		a.record(c, a.noRoomFor(size))
	} else {
		a.record(c, cmp.Or(a.addEdit(c, v, d, excerpt.Compare(v.before, v.after)), v.why))
	}
	return queue, nil
}

// addEdit keeps a diff whole if it fits, or else with its long lines cut. It returns ""
// if the diff was kept whole, and otherwise the reason.
func (a *assembly) addEdit(
	c repo.Change, v assessment, d diff, compared excerpt.Comparison,
) excerpt.Code {
	about, size := describeDiff(v, compared), compared.LeastSize()
	if size > a.room || a.wasted > maxWastedBytes && v.after.HasLongLine() {
		return a.noRoomFor(size)
	}
	if c.Renamed() && !compared.HasEdits() {
		d.rank = rankMoved
	} else if c.New.IsRegular() {
		d.compared = &compared
	}
	d.Excerpt, d.complete = compared.Excerpt(c.Path, about, false), v.why == ""
	if size = len(d.String()); a.keep(d) {
		return ""
	}
	a.wasted += size
	d.Excerpt, d.complete, d.compared = compared.Excerpt(c.Path, about, true), false, nil
	if a.keep(d) {
		return excerpt.Cut
	}
	return a.noRoomFor(size)
}

// addDeletion keeps a deleted file's text if it is short, and otherwise only its name.
// It returns a reason if not even the name fits.
func (a *assembly) addDeletion(c repo.Change, v assessment, d diff) excerpt.Code {
	isCode := d.rank <= rank(excerpt.ClassTest) && !v.before.LooksGenerated()
	isBulk := d.rank == rankBulk || v.before.LooksGenerated()
	d.Excerpt, d.rank, d.complete = deletionHeading(c), rankDeleted, v.why == ""
	showText := !isBulk && len(v.before.Text) <= min(maxDeletedFile, a.deletedRoom)
	if showText || isCode && a.retained < maxRetainedBytes {
		compared := excerpt.Compare(v.before, v.after)
		if isCode && c.Old.IsRegular() {
			d.compared = &compared
		}
		if showText {
			d.Excerpt = compared.Excerpt(c.Path, describeDiff(v, compared), false)
			a.deletedRoom -= len(d.String())
		}
	}
	if !a.keep(d) {
		return excerpt.PastLimit
	}
	return ""
}

// describeDiff returns the description in a diff's heading.
func describeDiff(v assessment, compared excerpt.Comparison) string {
	notes := compared.Notes()
	if !compared.HasEdits() && v.before.Text != v.after.Text {
		notes = slices.Insert(notes, 0, "line ends only")
	} else if !compared.HasEdits() && v.before.Text != "" && v.before.Form == v.after.Form {
		notes = nil
	}
	return strings.Join(slices.Concat(v.about, notes), ", ")
}

// keep adds a diff to the review if it fits, and reports whether it did. A diff may be
// larger than one part, since it can be split between lines, but no single line may be.
func (a *assembly) keep(d diff) bool {
	d.size = len(d.String())
	if d.size > a.room || d.size > a.partRoom && d.LongestLine() > a.partRoom-pieceHeading(d) {
		return false
	}
	if d.compared != nil && (isProseOrData(d.rank) || a.retained >= maxRetainedBytes) {
		d.compared = nil
	} else if d.compared != nil {
		a.retained += len(d.compared.Before.Text) + len(d.compared.After.Text)
	}
	a.diffs, a.room = append(a.diffs, d), a.room-d.size
	return true
}

// noRoomFor returns the reason for a diff that did not fit: PastLimit if another review
// could hold it, and DiffTooLarge if none could.
func (a *assembly) noRoomFor(size int) excerpt.Code {
	if a.room < largeDiff { // while there is more room, a later and smaller diff may fit
		a.noRoomCount++
	}
	if size > maxDiffBytes {
		return excerpt.DiffTooLarge
	}
	return excerpt.PastLimit
}

// record counts a change as skipped or missed, or as reviewed if why is empty.
func (a *assembly) record(c repo.Change, why excerpt.Code) {
	switch {
	case why == "":
		a.coverage.Reviewed++
		return
	case why.State() == excerpt.Skipped:
		a.coverage.Skipped++
	default:
		a.coverage.Missed++
	}
	a.leftOut = append(a.leftOut, excerpt.NewLeftOut(c.Path, why, 1))
}

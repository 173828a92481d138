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
	// A diff over largeDiff is often of data. It waits, so that it crowds out no code.
	largeDiff = 100_000
	// Limits on the text of deleted files. Past them, a file is only named.
	maxDeletedFile, maxDeletedBytes = 8_000, 24_000
	// requestRoom is what context and deleted text leave for later rounds.
	requestRoom = 50_000

	// After maxOversized diffs have found no room, no more files are read. With
	// thousands, that would take long and change nothing.
	maxOversized = 50
	// maxWastedBytes bounds the text that is masked and then cut, or not sent at all.
	maxWastedBytes = 4 << 20
	// maxKeptBytes bounds the files that are kept in memory for finding their context.
	maxKeptBytes = 16 << 20
)

// A rank is a diff's claim on the budget, and its place in a prompt. The first
// ranks are the excerpt.Classes.
type rank int

const (
	rankBulk    = rank(excerpt.ClassBulk) // vendored, generated-looking and data files
	rankMoved   = rankBulk + 1            // with no edit
	rankDeleted = rankBulk + 2
)

func isProseOrData(r rank) bool { return r > rank(excerpt.ClassTest) && r <= rankBulk }

// A diff is what is to be sent of one change.
type diff struct {
	excerpt.Excerpt
	size int // when rendered
	rank rank
	// complete is false if the diff is cut, so that its file is missed already.
	complete bool
	// compared is set if the change deserves context.
	compared *excerpt.Comparison
}

// An assembly is a review's diffs while they are being chosen.
type assembly struct {
	*comparison
	diffs   []diff
	leftOut []excerpt.LeftOut

	room     int // that is left for diffs
	partRoom int // the most that one prompt can hold of them

	oversized, wasted, kept, deletedText int
}

// assemble chooses the diffs that fit, in order of rank. It counts each change as
// reviewed, or lists it with its reason.
func assemble(ctx context.Context, c *comparison, partRoom int) (*assembly, error) {
	a := &assembly{comparison: c, room: maxDiffBytes, partRoom: partRoom}
	changes := slices.Clone(c.changes)
	slices.SortStableFunc(changes, func(a, b repo.Change) int { return cmp.Compare(excerpt.ClassOf(a.Path), excerpt.ClassOf(b.Path)) })

	// A deletion counts as reviewed once it is named, so room for that is set aside.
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

	var waiting []repo.Change
	for _, change := range present {
		if handled, err := a.add(ctx, change, true); err != nil {
			return nil, err
		} else if !handled {
			waiting = append(waiting, change)
		}
	}
	for _, change := range waiting {
		if _, err := a.add(ctx, change, false); err != nil {
			return nil, err
		}
	}
	a.room += reserved
	// Deleted text must not be what makes a review need a second part.
	a.deletedText = min(maxDeletedBytes, partRoom-requestRoom-reserved-(maxDiffBytes-a.room))
	for _, change := range deleted {
		if _, err := a.add(ctx, change, false); err != nil {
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

// add deals with one change. In the first pass, one that is large or bulk is
// left for later, and handled is false.
func (a *assembly) add(ctx context.Context, c repo.Change, firstPass bool) (handled bool, err error) {
	d := diff{rank: rank(excerpt.ClassOf(c.Path))}
	if firstPass && d.rank == rankBulk {
		return false, nil
	} else if a.oversized >= maxOversized && c.New.Exists() {
		a.record(c, cmp.Or(a.assessor.ruleOut(c), excerpt.PastLimit))
		return true, nil
	}
	v, err := a.assessor.assess(ctx, c)
	if err != nil || !v.shown {
		if v.why != "" {
			a.record(c, v.why)
		}
		return true, err
	}
	if v.after.LooksGenerated() {
		d.rank = rankBulk
	}
	// Comparing and masking are the slow steps, and the sizes alone may rule them out.
	growth := max(len(v.after.Text)-len(v.before.Text), len(v.before.Text)-len(v.after.Text))
	switch {
	case firstPass && (d.rank == rankBulk || growth > largeDiff):
		return false, nil
	case !c.New.Exists():
		a.record(c, cmp.Or(a.addDeletion(c, v, d), v.why))
	case v.before.Text == "" && growth > a.room && !v.after.HasLongLine():
		a.record(c, a.noRoomFor(growth))
	default:
		compared := excerpt.Compare(v.before, v.after)
		if firstPass && compared.LeastSize() > largeDiff {
			return false, nil
		}
		a.record(c, cmp.Or(a.addEdit(c, v, d, compared), v.why))
	}
	return true, nil
}

// addEdit sends a diff whole if it can, or else with its long lines cut. It
// returns the reason if the first was not possible.
func (a *assembly) addEdit(c repo.Change, v assessment, d diff, compared excerpt.Comparison) excerpt.Code {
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
	if d.Excerpt, d.complete, d.compared = compared.Excerpt(c.Path, about, true), false, nil; a.keep(d) {
		return excerpt.Cut
	}
	return a.noRoomFor(size)
}

// addDeletion sends a short file's text, and only the name of any other.
func (a *assembly) addDeletion(c repo.Change, v assessment, d diff) excerpt.Code {
	isCode := d.rank <= rank(excerpt.ClassTest) && !v.before.LooksGenerated()
	isBulk := d.rank == rankBulk || v.before.LooksGenerated()
	d.Excerpt, d.rank, d.complete = deletionHeading(c), rankDeleted, v.why == ""
	showText := !isBulk && len(v.before.Text) <= min(maxDeletedFile, a.deletedText)
	if showText || isCode && a.kept < maxKeptBytes {
		compared := excerpt.Compare(v.before, v.after)
		if isCode && c.Old.IsRegular() {
			d.compared = &compared
		}
		if showText {
			d.Excerpt = compared.Excerpt(c.Path, describeDiff(v, compared), false)
			a.deletedText -= len(d.String())
		}
	}
	if !a.keep(d) {
		return excerpt.PastLimit
	}
	return ""
}

// describeDiff gives the words of a diff's heading.
func describeDiff(v assessment, compared excerpt.Comparison) string {
	notes := compared.Notes()
	if !compared.HasEdits() && v.before.Text != v.after.Text {
		notes = slices.Insert(notes, 0, "line ends only")
	} else if !compared.HasEdits() && v.before.Text != "" && v.before.Form == v.after.Form {
		notes = nil
	}
	return strings.Join(slices.Concat(v.about, notes), ", ")
}

// keep takes a diff if it fits. A part can end between any two lines, so only a
// single line has to fit one part.
func (a *assembly) keep(d diff) bool {
	if d.size = len(d.String()); d.size > a.room || d.size > a.partRoom && d.LongestLine() > a.partRoom-pieceHeading(d) {
		return false
	}
	if d.compared != nil && (isProseOrData(d.rank) || a.kept >= maxKeptBytes) {
		d.compared = nil
	} else if d.compared != nil {
		a.kept += len(d.compared.Before.Text) + len(d.compared.After.Text)
	}
	a.diffs, a.room = append(a.diffs, d), a.room-d.size
	return true
}

// noRoomFor tells a diff that another review could hold from one that none could.
func (a *assembly) noRoomFor(size int) excerpt.Code {
	if a.room < largeDiff { // until then, a smaller diff may well fit
		a.oversized++
	}
	if size > maxDiffBytes {
		return excerpt.DiffTooLarge
	}
	return excerpt.PastLimit
}

// record gives a change its one state. With no reason, that is reviewed.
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

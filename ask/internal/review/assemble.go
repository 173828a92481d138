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
	// A diff over largeDiff is often of data. It waits, so that it crowds out no code.
	largeDiff = excerpt.MaxText / 4
	// requestRoom is what whole files and deleted text leave for later rounds.
	requestRoom = 50_000
	// After maxOversized diffs have found no room, no more files are read. With
	// thousands, that would take long and change nothing.
	maxOversized = 50
)

// An assembly is a review's prompt while it is being put together.
type assembly struct {
	*comparison
	gate *excerpt.Gate

	oversized int
	shown     []excerpt.Comparison
}

// assemble adds to gate the diffs that fit, and then the changed files whole.
// It counts each change as reviewed, or lists it in the gate with its reason.
func assemble(ctx context.Context, c *comparison, gate *excerpt.Gate) error {
	a := &assembly{comparison: c, gate: gate}
	var waiting, deleted []repo.Change
	for _, change := range c.changes {
		if !change.New.Exists() {
			deleted = append(deleted, change)
		} else if handled, err := a.add(ctx, change, largeDiff, true); err != nil {
			return err
		} else if !handled {
			waiting = append(waiting, change)
		}
	}
	// A deletion counts as reviewed once it is named, so room for that is set aside.
	reserved := 0
	for _, change := range deleted {
		reserved += deletionRoom(change)
	}
	for _, change := range slices.Concat(waiting, deleted) {
		if !change.New.Exists() {
			reserved -= deletionRoom(change)
		}
		if _, err := a.add(ctx, change, gate.Room()-reserved, false); err != nil {
			return err
		}
	}
	surroundings := &surroundings{source: c.source(), repo: c.assessor.repo}
	defer surroundings.close()
	if err := surroundings.addContext(ctx, gate, a.shown); err != nil {
		return err
	}
	gate.NoteLeftOut()
	return nil
}

const textNotShown = "its text is not shown"

func deletionRoom(c repo.Change) int {
	return len(excerpt.Heading(c.Path, "deleted, "+textNotShown).String())
}

// add deals with one change, in at most room bytes. In the first pass, a change that
// is large or looks generated is left for later, and handled is false.
func (a *assembly) add(ctx context.Context, c repo.Change, room int, firstPass bool) (handled bool, err error) {
	if a.oversized >= maxOversized && c.New.Exists() {
		a.record(c, cmp.Or(a.assessor.ruleOut(c), excerpt.NoRoom))
		return true, nil
	}
	v, err := a.assessor.assess(ctx, c)
	if err != nil || !v.shown {
		if v.why != "" {
			a.record(c, v.why)
		}
		return true, err
	}
	if firstPass && (excerpt.KindByName(c.Path) != "" || v.after.SaysGenerated()) {
		return false, nil
	}

	diff := excerpt.Compare(v.before, v.after)
	notes := diff.Notes()
	if !diff.HasEdits() && v.before.Text != v.after.Text {
		v.about = append(v.about, "line ends only")
	} else if !diff.HasEdits() && v.before.Text != "" && v.before.Form == v.after.Form {
		notes = nil
	}
	about := strings.Join(append(v.about, notes...), ", ")
	tryDiff := func(cutChanges bool, room int) bool {
		return diff.LeastSize() <= min(room, a.gate.Room()) && a.gate.Add(diff.Excerpt(c.Path, about, cutChanges), "diff", room)
	}
	// Each case tries to send a form of the change, and the first that fits is taken.
	switch {
	case !c.New.Exists() && tryDiff(false, room-requestRoom):
	case !c.New.Exists() && a.gate.Add(excerpt.Heading(c.Path, "deleted, "+textNotShown), "diff", a.gate.Room()):
	case tryDiff(false, room):
		if firstPass && c.New.IsRegular() {
			a.shown = append(a.shown, diff)
		}
	case firstPass && a.gate.Room() > largeDiff:
		return false, nil
	case tryDiff(true, room):
		v.why = excerpt.Cut
	default:
		v.why, a.oversized = excerpt.NoRoom, a.oversized+1
	}
	a.record(c, v.why)
	return true, nil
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
	a.gate.LeaveOut(c.Path, why)
}

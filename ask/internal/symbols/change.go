package symbols

import (
	"context"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
)

// Limits on what is taken from a change. More could not be sent anyway.
const (
	maxChangedLines = 20_000
	maxChangedNames = 1000
	// At most maxSameUses uses that differ only in their line are resolved, and at most
	// maxResolved uses in all.
	maxSameUses, maxResolved = 5, 10_000
)

// A Change records which declarations some diffs touch, and which names they use.
type Change struct {
	// Enclosing has the rest of each changed function, the shortest first.
	Enclosing []Piece

	files       []*file         // the changed files, as they are now
	uses        []use           // on added lines
	removedUses []use           // on removed lines
	changed     []*declaration  // those that contain a changed line
	symbols     map[symbol]bool // the symbols of changed
	lines       int             // how many have been read, for maxChangedLines
}

// NewChange reads the diffs of source files and tests, and ignores all others.
func NewChange(diffs []excerpt.Comparison) *Change {
	c := &Change{symbols: map[symbol]bool{}}
	for _, diff := range diffs {
		name := diff.After.Path
		if name == "" {
			name = diff.Before.Path
		}
		isSmall := max(len(diff.Before.Text), len(diff.After.Text)) <= maxFileBytes
		if excerpt.ClassOf(name) <= excerpt.ClassTest && isSmall && diff.HasEdits() {
			c.readDiff(diff)
		}
	}
	slices.SortStableFunc(c.Enclosing, shortestFirst)
	return c
}

func (c *Change) readDiff(diff excerpt.Comparison) {
	before, after := fileOf(diff.Before).outline(), fileOf(diff.After).outline()
	if after.language != unknown {
		c.files = append(c.files, after)
	}
	edits := alignEdits(diff.Edits(), before, after)
	through := 0 // the last line whose enclosing code has been recorded
	for _, edit := range edits {
		for n := edit.Added.First; n <= edit.Added.Last && c.lines < maxChangedLines; n++ {
			c.uses = append(c.uses, c.readLine(after, n)...)
			if n > through {
				through = c.enclose(after, n)
			}
		}
		// An edit that only removes lines was inside the block that holds the next line.
		next, onlyRemoves := edit.Added.First, edit.Added.First > edit.Added.Last
		if onlyRemoves && next > through && next <= after.length() && c.lines < maxChangedLines {
			if parent := after.parent(next); parent > 0 {
				through = c.enclose(after, parent)
			}
		}
	}
	for _, edit := range edits {
		for n := edit.Removed.First; n <= edit.Removed.Last && c.lines < maxChangedLines; n++ {
			if uses := c.readLine(before, n); after.length() > 0 {
				c.removedUses = append(c.removedUses, uses...)
			}
		}
	}
}

// alignEdits applies align to each edit that only adds lines or only removes them.
func alignEdits(edits []excerpt.Edit, before, after *file) []excerpt.Edit {
	for i, edit := range edits {
		if edit.Removed.Last < edit.Removed.First {
			edits[i].Added = after.align(edit.Added)
		} else if edit.Added.Last < edit.Added.First {
			edits[i].Removed = before.align(edit.Removed)
			edits[i].Added = shift(edit.Added, edits[i].Removed.First-edit.Removed.First)
		}
	}
	return edits
}

func shift(r excerpt.Range, lines int) excerpt.Range {
	return excerpt.Range{First: r.First + lines, Last: r.Last + lines}
}

// align slides a range of inserted or removed lines to an equivalent place that fits the
// code's blocks. A diff may start a new function with the closing bracket of the one before
// it, or end it with the annotation of the one after it. Those neighbours would then seem to
// have changed. So the range moves down past closing brackets, and up past annotations.
func (f *file) align(r excerpt.Range) excerpt.Range {
	lastStart := r.First + maxDepth
	for r.First < lastStart && r.Last < f.length() && f.continues(r.First) &&
		f.masked(r.First) == f.masked(r.Last+1) {
		r = shift(r, 1)
	}
	firstStart := max(1, r.First-maxAnnotations)
	for r.First > firstStart && f.isAnnotation(r.Last) && f.masked(r.First-1) == f.masked(r.Last) {
		r = shift(r, -1)
	}
	return r
}

// enclose adds the code around line n to c.Enclosing. through is the last line for which
// that need not be done again.
func (c *Change) enclose(f *file, n int) (through int) {
	c.lines++
	ranges, through := f.enclosing(n)
	c.Enclosing = append(c.Enclosing, Piece{f, ranges})
	return through
}

// readLine records the declarations that contain a changed line, and returns the line's uses.
func (c *Change) readLine(f *file, n int) []use {
	if c.lines++; f.language == unknown {
		return nil
	}
	for i, line := range f.ancestry(n) {
		d := f.declaration(line)
		// Skip a type when only a member changed, and a local variable, which has no callers.
		if !d.isNamed() || d.kind == class && i > 0 || d.kind == value && d.scope > 0 {
			continue
		} else if !c.symbols[d.symbol()] && len(c.changed) < maxChangedNames {
			c.changed, c.symbols[d.symbol()] = append(c.changed, d), true
		}
	}
	return f.uses(n)
}

// Related returns the definitions that the change uses and the callers of what
// it changes, each in the order in which they deserve room.
func (c *Change) Related(ctx context.Context, snapshot *Snapshot) (definitions, callers []Piece) {
	isChanged := map[string]bool{}
	for _, f := range c.files {
		isChanged[f.doc.Path] = true
	}
	others := slices.DeleteFunc(slices.Clone(snapshot.files), func(f *file) bool {
		return isChanged[f.doc.Path]
	})
	s := newScan(slices.Concat(c.files, others))

	current := withoutRepeats(c.uses)
	uses := slices.Concat(current, withoutRepeats(c.removedUses))
	for i, u := range uses {
		uses[i] = s.modules.unalias(u)
		s.want(uses[i].name, u.file.home(), u.mayLeaveHome())
	}
	targets := make([]*declaration, len(c.changed))
	for i, d := range c.changed {
		targets[i] = d.calledAs()
		isPrivate := d.scope > 0 || d.file.language == golang && !isCapitalised(d.name)
		s.want(targets[i].name, d.file.home(), !isPrivate).wantsUses = true
		s.wantDefaultImports(targets[i])
	}
	s.run(ctx)

	var matches []match
	for i, u := range uses {
		for _, m := range u.resolve(s.queries[u.name].declarations) {
			if i >= len(current) { // what only removed lines use matters less
				m.likelihood *= near
			}
			if m.likelihood >= threshold {
				matches = append(matches, m)
			}
		}
	}
	// Callers in unchanged files are the ones that the change may have broken. They come
	// first, and have a quota of their own that callers in changed files cannot use up.
	callers = slices.Concat(
		s.callerPieces(targets, func(f *file) bool { return !isChanged[f.doc.Path] }),
		s.callerPieces(targets, func(f *file) bool { return isChanged[f.doc.Path] }))
	return definitionPieces(matches), callers
}

// withoutRepeats applies maxSameUses and maxResolved to a list of uses.
func withoutRepeats(uses []use) (kept []use) {
	counts := map[use]int{}
	for _, u := range uses {
		anywhere := u
		anywhere.line = 0
		if counts[anywhere]++; counts[anywhere] <= maxSameUses && len(kept) < maxResolved {
			kept = append(kept, u)
		}
	}
	return kept
}

// mayLeaveHome reports whether a use could refer to a declaration outside the file, or in
// Go and Java outside its directory. See file.home.
func (u use) mayLeaveHome() bool {
	f := u.file
	if f.language == golang {
		return u.form != bare && isCapitalised(u.name)
	}
	_, isImported := f.importTable().from[u.name]
	if u.form != bare || isImported || len(f.importTable().wildcards) > 0 {
		return true
	}
	switch f.language {
	case java:
		return u.isCall || isCapitalised(u.name)
	case rust:
		return u.isCall // a macro needs no import
	case python:
		return f.isTest // a fixture needs no import
	}
	return false
}

// calledAs returns the declaration whose name callers write: for a constructor, its class.
func (d *declaration) calledAs() *declaration {
	around := d.file.declaration(d.file.parent(d.line))
	if isConstructor(d) && d.file.language != java && around.isNamed() {
		constructed := *around
		constructed.kind = function
		return &constructed
	}
	return d
}

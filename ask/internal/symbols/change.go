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
	// At most maxAlike uses that are written alike in one file are resolved,
	// and maxResolved uses in all.
	maxAlike, maxResolved = 5, 10_000
)

// A Change is what some diffs touch and use.
type Change struct {
	// Enclosing has the rest of each changed function, the shortest first.
	Enclosing []Piece

	files       []*file // as they are now
	uses        []use   // on added lines
	removedUses []use   // on removed lines
	changed     []*declaration
	symbols     map[symbol]bool // those of changed
	lines       int             // read so far, towards maxChangedLines
}

// NewChange reads the diffs of source files and tests, and passes over others.
func NewChange(diffs []excerpt.Comparison) *Change {
	c := &Change{symbols: map[symbol]bool{}}
	for _, diff := range diffs {
		name := diff.After.Path
		if name == "" {
			name = diff.Before.Path
		}
		if excerpt.ClassOf(name) <= excerpt.ClassTest && max(len(diff.Before.Text), len(diff.After.Text)) <= maxFileBytes && diff.HasEdits() {
			c.readDiff(diff)
		}
	}
	slices.SortStableFunc(c.Enclosing, shortestFirst)
	return c
}

func (c *Change) readDiff(diff excerpt.Comparison) {
	before, after, edits := fileOf(diff.Before).outline(), fileOf(diff.After).outline(), diff.Edits()
	if after.language != unknown {
		c.files = append(c.files, after)
	}
	for i, edit := range edits {
		if edit.Removed.Last < edit.Removed.First {
			edits[i].Added = after.align(edit.Added)
		} else if edit.Added.Last < edit.Added.First {
			edits[i].Removed = before.align(edit.Removed)
			shift := edits[i].Removed.First - edit.Removed.First
			edits[i].Added = excerpt.Range{First: edit.Added.First + shift, Last: edit.Added.Last + shift}
		}
	}
	through := 0
	for _, edit := range edits {
		for n := edit.Added.First; n <= edit.Added.Last && c.lines < maxChangedLines; n++ {
			c.uses = append(c.uses, c.readLine(after, n)...)
			if n > through {
				through = c.enclose(after, n)
			}
		}
		// Lines that were only removed were in a function if the next line still is.
		if n := edit.Added.First; n > edit.Added.Last && n > through && n <= after.length() && c.lines < maxChangedLines && after.parent(n) > 0 {
			through = c.enclose(after, after.parent(n))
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

// align moves lines that were inserted or removed down past the closing
// brackets that they start with, and up past the annotations that they end
// with. A diff may give a new function the bracket of the one before it, or the
// annotation of the one after it, neither of which has changed.
func (f *file) align(r excerpt.Range) excerpt.Range {
	for limit := r.First + maxDepth; r.First < limit && r.Last < f.length() && f.continues(r.First) && f.masked(r.First) == f.masked(r.Last+1); {
		r.First, r.Last = r.First+1, r.Last+1
	}
	for limit := max(1, r.First-maxAnnotations); r.First > limit && f.isAnnotation(r.Last) && f.masked(r.First-1) == f.masked(r.Last); {
		r.First, r.Last = r.First-1, r.Last-1
	}
	return r
}

func (c *Change) enclose(f *file, n int) (through int) {
	c.lines++
	ranges, through := f.enclosing(n)
	c.Enclosing = append(c.Enclosing, Piece{f, ranges})
	return through
}

// readLine notes what a changed line is part of, and returns the names that it uses.
func (c *Change) readLine(f *file, n int) []use {
	if c.lines++; f.language == unknown {
		return nil
	}
	for i, line := range f.ancestry(n) {
		d := f.declaration(line)
		// A type does not change with each of its members, and a local variable has no callers.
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
	others := slices.DeleteFunc(slices.Clone(snapshot.files), func(f *file) bool { return isChanged[f.doc.Path] })
	s := newScan(slices.Concat(c.files, others))

	current := withoutRepeats(c.uses)
	uses := slices.Concat(current, withoutRepeats(c.removedUses))
	for i, u := range uses {
		uses[i] = s.modules.unalias(u)
		s.want(uses[i].name, u.file.home(), u.reachesOut())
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
	// Callers that the change leaves alone are the ones that it may have broken,
	// so those in its own files do not use up their share.
	callers = slices.Concat(
		s.callerPieces(targets, func(f *file) bool { return !isChanged[f.doc.Path] }),
		s.callerPieces(targets, func(f *file) bool { return isChanged[f.doc.Path] }))
	return definitionPieces(matches), callers
}

func withoutRepeats(uses []use) (kept []use) {
	counts := map[use]int{}
	for _, u := range uses {
		anywhere := u
		anywhere.line = 0
		if counts[anywhere]++; counts[anywhere] <= maxAlike && len(kept) < maxResolved {
			kept = append(kept, u)
		}
	}
	return kept
}

// reachesOut reports whether a use could refer to something outside its file's home.
func (u use) reachesOut() bool {
	f := u.file
	if f.language == golang {
		return u.form != bare && isCapitalised(u.name)
	}
	_, isImported := f.imported().from[u.name]
	return u.form != bare || isImported || len(f.imported().wildcards) > 0 || f.language == java && (u.isCall || isCapitalised(u.name)) ||
		f.language == rust && u.isCall || f.language == python && f.isTest // a macro, or a fixture
}

// calledAs returns the declaration whose name callers write: for a constructor, its class.
func (d *declaration) calledAs() *declaration {
	if around := d.file.declaration(d.file.parent(d.line)); isConstructor(d) && d.file.language != java && around.isNamed() {
		constructed := *around
		constructed.kind = function
		return &constructed
	}
	return d
}

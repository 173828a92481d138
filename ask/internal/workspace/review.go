package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
)

const (
	// With thousands of files, reading each to find that it does not fit is slow.
	maxMisfits = 50
	// A large diff, often of data, goes last so that it crowds out no code.
	largeDiff, maxLarge = maxText / 4, 4
)

// A review is the text for some changes, while it is being put together.
type review struct {
	gate  *Gate
	tree  *Tree
	moved map[string]bool // contents that came from a withheld file

	misfits       int       // diffs that found no room
	large, wholes []section // held back until the other diffs are in
	wholeBytes    int
}

type section struct{ path, text string }

// AddChanges adds each diff that fits, and then the changed files whole. It
// records in the Tree which files turned out to be secret.
func (g *Gate) AddChanges(ctx context.Context, t *Tree, changes Changes) {
	r := review{gate: g, tree: t, moved: t.deletedSecrets(ctx, changes)}
	t.Withheld = map[string]Reason{}
	for _, c := range changes.list {
		why := r.add(ctx, c)
		if why != "" {
			g.leaveOut(c.path(), why)
		}
		if why.secret() {
			t.Withheld[c.path()] = why
		}
	}
	for _, s := range r.large {
		if !g.add(s.path, "diff", s.text, g.room()) {
			g.leaveOut(s.path, noRoom)
		}
	}
	for _, s := range r.wholes {
		g.add(s.path, "file", s.text, g.room()-requestRoom)
	}
	g.noteLeftOut()
}

// add takes one change, or says why not.
func (r *review) add(ctx context.Context, c change) Reason {
	if why := r.tree.ruleOutChange(c); why != "" {
		return why
	}
	if r.misfits >= maxMisfits {
		return noRoom
	}
	before, after, why := r.tree.sides(ctx, &c)
	if why != "" {
		return why
	}
	if r.moved[after] {
		return credential
	}
	diff, room := diffSection(c, before, after), r.gate.room()
	switch {
	case len(diff) > room:
		r.misfits++
		return noRoom
	case len(diff) > largeDiff && len(r.large) < maxLarge:
		r.large = append(r.large, section{c.path(), diff})
	default:
		r.gate.add(c.path(), "diff", diff, room)
		r.holdWhole(c.path(), after)
	}
	return ""
}

// holdWhole keeps a file to be added whole, if there is room for it among those.
func (r *review) holdWhole(path, text string) {
	room := maxWholeFiles - r.wholeBytes
	if text == "" || numberedSize(path, text) > room {
		return
	}
	if whole := wholeFile(path, text); len(whole) <= room {
		r.wholes = append(r.wholes, section{path, whole})
		r.wholeBytes += len(whole)
	}
}

// deletedSecrets holds the content of each withheld file that is gone. Git sees
// no rename in a plain `mv .env notes.txt`.
func (t *Tree) deletedSecrets(ctx context.Context, changes Changes) map[string]bool {
	contents := map[string]bool{}
	for _, c := range changes.list {
		if c.new.path == "" && looksLikeCredential(c.old.path) {
			data, _ := t.readBlob(ctx, c.old)
			contents[string(data)] = len(data) > 0
		}
	}
	return contents
}

func (t *Tree) ruleOutChange(c change) Reason {
	was := t.withheld(c.old)
	if was == ignored && c.new.path != "" {
		was = fromIgnored
	}
	return cmp.Or(c.problem, t.withheld(c.new), was, t.ruleOut(cmp.Or(c.new, c.old)))
}

// sides reads a change, and drops its old side if only that is not for Grok:
// code that replaces a link or a generated file is still to be reviewed.
func (t *Tree) sides(ctx context.Context, c *change) (before, after string, why Reason) {
	after, why = t.content(ctx, c.new)
	mayHaveBeenCode := c.old.path != "" && (why == generated || why == minified || why == binary)
	if why != "" && !mayHaveBeenCode {
		return "", "", why
	}
	before, was := t.content(ctx, c.old)
	switch {
	case why == "" && was != "" && was.ByPolicy() && c.new.path != "":
		c.old = file{}
		return "", after, ""
	case was != "":
		return "", "", cmp.Or(why, was)
	// Nor does code escape review by starting to look like something else.
	case why == binary:
		return "", "", turnedBinary
	}
	return before, after, ""
}

func diffSection(c change, before, after string) string {
	about := "modified"
	switch {
	case c.old.path == "":
		about = "added"
	case c.new.path == "":
		about = "deleted"
	case c.old.path != c.new.path:
		about = "renamed from " + strconv.Quote(c.old.path)
	}
	if c.old.mode != "" && c.new.mode != "" && c.old.mode != c.new.mode {
		about += ", mode " + c.old.mode + " to " + c.new.mode
	}
	hunks := unifiedDiff(before, after)
	if hunks == "" && before != after {
		about += ", line ends only"
	} else if hunks == "" && after != "" {
		about += ", same text"
	}
	return fmt.Sprintf("=== diff %q (%s)\n%s", c.path(), about, hunks)
}

package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
)

// AddChanges adds each diff that fits, and then the changed files whole.
func (g *Gate) AddChanges(ctx context.Context, t *Tree, changes Changes) {
	const (
		// With thousands of files, reading each to find that it does not fit is slow.
		maxMisfits = 50
		// A large diff, often of data, goes last so that it crowds out no code.
		largeDiff, maxLarge = maxText / 4, 4
	)
	type section struct{ path, text string }
	var large, wholes []section
	misfits, wholeBytes := 0, 0
	moved := t.deletedSecrets(ctx, changes)
	t.Withheld = map[string]Reason{}
	for _, c := range changes.list {
		var before, after string
		why := t.ruleOutChange(c)
		if why == "" && misfits >= maxMisfits {
			why = noRoom
		} else if why == "" {
			before, after, why = t.sides(ctx, &c)
		}
		if why == "" && moved[after] {
			why = credential
		}
		if why == "" {
			diff := diffSection(c, before, after)
			if len(diff) > largeDiff && len(diff) <= g.room() && len(large) < maxLarge {
				large = append(large, section{c.path(), diff})
				continue
			} else if !g.add(c.path(), "diff", diff, g.room()) {
				why, misfits = noRoom, misfits+1
			}
		}
		if why.secret() {
			t.Withheld[c.path()] = why
		}
		if why != "" {
			g.leaveOut(c.path(), why)
		} else if after != "" && wholeBytes+numberedSize(c.path(), after) <= maxWholeFiles {
			if whole := wholeFile(c.path(), after); wholeBytes+len(whole) <= maxWholeFiles {
				wholes, wholeBytes = append(wholes, section{c.path(), whole}), wholeBytes+len(whole)
			}
		}
	}
	for _, s := range large {
		if !g.add(s.path, "diff", s.text, g.room()) {
			g.leaveOut(s.path, noRoom)
		}
	}
	for _, s := range wholes {
		g.add(s.path, "file", s.text, g.room()-requestRoom)
	}
	g.noteLeftOut()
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
	if why != "" && (c.old.path == "" || why != generated && why != minified && why != binary) {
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

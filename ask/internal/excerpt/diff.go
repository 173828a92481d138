package excerpt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

const (
	// contextLines is how many unchanged lines are shown on each side of an edit.
	contextLines = 3
	// A line over longLine bytes is cut, down to contextBytes on either side of
	// what changed in it.
	longLine, contextBytes = 2000, 200
)

// A Comparison is the difference between two versions of a file. The unmasked texts are
// compared, so that a changed secret still shows as a changed line. Line ends are not
// compared: Notes reports a change in those.
type Comparison struct {
	Before, After *Text
	script        string // one byte a step: repo.Keep, repo.Remove or repo.Add
}

// Compare compares two documents, either of which may be empty.
func Compare(before, after Document) Comparison {
	c := Comparison{Before: before.Split(), After: after.Split()}
	c.script = repo.EditScript(c.Before.Lines, c.After.Lines)
	return c
}

// HasEdits reports whether any line was added or removed.
func (c Comparison) HasEdits() bool {
	return strings.Count(c.script, string(repo.Keep)) < len(c.script)
}

// LeastSize returns roughly the smallest size that the hunks could have, with every long
// line cut. It is far quicker than masking them.
func (c Comparison) LeastSize() (size int) {
	c.eachStep(func(step byte, a, b int) {
		if step == repo.Remove {
			size += min(len(c.Before.Lines[a]), contextBytes) + 2
		} else if step == repo.Add {
			size += min(len(c.After.Lines[b]), contextBytes) + 2
		}
	})
	return size
}

// LeastDiffSize is a lower bound on the size of two documents' diff that needs no
// comparison: it counts the lines that one has more often than the other.
func LeastDiffSize(before, after Document) (size int) {
	cost := func(line string) int {
		if len(line) > longLine { // the diff may cut it
			return contextBytes
		}
		return len(line) + len("+\n")
	}
	surplus := map[string]int{}
	for line := range strings.Lines(before.Text) {
		surplus[strings.TrimRight(line, "\r\n")]++
	}
	for line := range strings.Lines(after.Text) {
		if line = strings.TrimRight(line, "\r\n"); surplus[line] > 0 {
			surplus[line]--
		} else {
			size += cost(line)
		}
	}
	for line, count := range surplus {
		size += count * cost(line)
	}
	return size
}

// An Edit is a range of removed lines and the range of added lines that replaces it. In an
// empty range, Last is First-1.
type Edit struct{ Removed, Added Range }

// Edits lists what changed, by the line numbers of each version.
func (c Comparison) Edits() (edits []Edit) {
	previous := byte(repo.Keep)
	c.eachStep(func(step byte, a, b int) {
		if step != repo.Keep && previous == repo.Keep {
			edits = append(edits, Edit{Range{a + 1, a}, Range{b + 1, b}})
		}
		if previous = step; step == repo.Remove {
			edits[len(edits)-1].Removed.Last++
		} else if step == repo.Add {
			edits[len(edits)-1].Added.Last++
		}
	})
	return edits
}

// eachStep calls do for each step of the script, with the index of the current line in
// Before (a) and in After (b).
func (c Comparison) eachStep(do func(step byte, a, b int)) {
	a, b := 0, 0
	for _, step := range []byte(c.script) {
		do(step, a, b)
		if step != repo.Add {
			a++
		}
		if step != repo.Remove {
			b++
		}
	}
}

// Notes describes the differences that no hunk shows: the encoding and the line ends.
func (c Comparison) Notes() (notes []string) {
	before, after := c.Before, c.After
	if before.Path != "" && after.Path != "" && before.Form != after.Form {
		was, is := cmp.Or(before.Form, "plain text"), cmp.Or(after.Form, "plain text")
		notes = append(notes, "from "+was+" to "+is)
	} else if form := cmp.Or(after.Form, before.Form); form != "" {
		notes = append(notes, form)
	}
	switch was, is := lineEnds(before.Text), lineEnds(after.Text); {
	case is == "":
	case was == "" && is != "LF":
		notes = append(notes, is+" line ends")
	case was != "" && was != is:
		notes = append(notes, "line ends changed from "+was+" to "+is)
	case is == "mixed" && c.keptLineChangesEnd():
		notes = append(notes, "some line ends changed between LF and CRLF")
	}
	if had, has := endsInNewline(before.Text), endsInNewline(after.Text); had && !has {
		notes = append(notes, "no newline at end of file")
	} else if !had && has && after.Text != "" {
		notes = append(notes, "newline added at end of file")
	}
	return notes
}

func endsInNewline(text string) bool { return text == "" || strings.HasSuffix(text, "\n") }

// lineEnds returns LF, CRLF or mixed, or "" for a text with neither.
func lineEnds(text string) string {
	switch all, crlf := strings.Count(text, "\n"), strings.Count(text, "\r\n"); {
	case all == 0:
		return ""
	case crlf == 0:
		return "LF"
	case crlf == all:
		return "CRLF"
	}
	return "mixed"
}

// keptLineChangesEnd reports whether an unchanged line went from LF to CRLF, or back.
func (c Comparison) keptLineChangesEnd() (changes bool) {
	old := slices.Collect(strings.Lines(c.Before.Text))
	current := slices.Collect(strings.Lines(c.After.Text))
	isCRLF := func(line string) bool { return strings.HasSuffix(line, "\r\n") }
	c.eachStep(func(step byte, a, b int) {
		changes = changes || step == repo.Keep && isCRLF(old[a]) != isCRLF(current[b])
	})
	return changes
}

// Heading returns a diff that has no hunks.
func Heading(path, about string) Excerpt {
	return Excerpt{Kind: KindDiff, Path: repo.Name(path), About: about}
}

// Excerpt returns the diff, which shows every changed byte that is not masked. With
// cutChanges, long lines are cut even where they changed, so it may hide part of the change.
//
// The script alternates between kept lines and edits. Of each stretch of kept lines, the
// first contextLines close the previous edit, the last contextLines open the next, and the
// rest are skipped. Each edit becomes a run of removed lines and a run of added ones.
func (c Comparison) Excerpt(path, about string, cutChanges bool) Excerpt {
	e := Heading(path, about)
	e.Digest = c.After.Digest()
	a, b := 0, 0 // the indexes of the next line in Before and in After
	keep := func(count int) {
		lines := make([]string, count)
		for i := range lines {
			lines[i] = cutEnd(c.maskKept(a+i, b+i), longLine)
		}
		e.addRun(Both, a, b, lines)
		a, b = a+count, b+count
	}
	for rest := c.script; ; {
		kept := len(rest) - len(strings.TrimLeft(rest, string(repo.Keep)))
		trailing := 0
		if len(e.Runs) > 0 {
			trailing = min(kept, contextLines)
		}
		keep(trailing)
		if kept == len(rest) {
			return e
		}
		leading := min(kept-trailing, contextLines)
		a, b = a+kept-trailing-leading, b+kept-trailing-leading
		keep(leading)

		edits, _, _ := strings.Cut(rest[kept:], string(repo.Keep))
		count := strings.Count(edits, string(repo.Remove))
		old, current := Range{a + 1, a + count}, Range{b + 1, b + len(edits) - count}
		removed, added := c.maskEdited(old, current, cutChanges)
		e.addRun(OldOnly, a, b, removed)
		e.addRun(NewOnly, a+count, b, added)
		a, b, rest = a+count, b+len(added), rest[kept+len(edits):]
	}
}

// maskKept masks an unchanged line, which is at index a in Before and b in After. Masks
// depend on nearby lines, so the two versions can disagree. Whatever either one masks is
// hidden, and if they mask different parts then the whole line is.
func (c Comparison) maskKept(a, b int) string {
	raw, old, current := c.After.Lines[b], c.Before.Masked(a), c.After.Masked(b)
	switch {
	case current == raw:
		return old
	case old == raw || old == current:
		return current
	}
	return secrets.Masked
}

// addRun escapes masked lines, and adds them as a run that starts at index a in the old
// version and b in the new.
func (e *Excerpt) addRun(side Side, a, b int, lines []string) {
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	if len(lines) > 0 {
		e.Runs = append(e.Runs, Run{side, a + 1, b + 1, lines})
	}
}

// maskEdited masks the lines of one edit. It pairs the long removed lines with the long
// added ones, in order, and shortens each pair with cutCommon.
func (c Comparison) maskEdited(old, current Range, cutChanges bool) (removed, added []string) {
	mask := func(t *Text, r Range) (masked []string, long []int) {
		for i := range r.Last - r.First + 1 {
			masked = append(masked, t.Masked(r.First-1+i))
			if len(masked[i]) > longLine {
				long = append(long, i)
			}
		}
		return masked, long
	}
	removed, longRemoved := mask(c.Before, old)
	added, longAdded := mask(c.After, current)
	for n := range min(len(longRemoved), len(longAdded)) {
		i, j := longRemoved[n], longAdded[n]
		removed[i], added[j] = cutCommon(removed[i], added[j])
	}
	if cutChanges {
		for _, lines := range [][]string{removed, added} {
			for i, line := range lines {
				lines[i] = cutEnd(line, longLine)
			}
		}
	}
	return removed, added
}

// cutCommon shortens two lines to the part in which they differ, with contextBytes on each side.
func cutCommon(a, b string) (string, string) {
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	cut := func(line string) string {
		from := characterStart(line, max(head-contextBytes, 0))
		shown := cutEnd(line[from:], len(line)-from-tail+contextBytes)
		if from > 0 {
			shown = cutMark(from) + shown
		}
		return shown
	}
	return cut(a), cut(b)
}

// cutEnd shortens a line to limit bytes, and marks the cut.
func cutEnd(line string, limit int) string {
	if len(line) <= limit {
		return line
	}
	limit = characterStart(line, limit)
	return line[:limit] + cutMark(len(line)-limit)
}

func cutMark(bytes int) string { return fmt.Sprintf("[%d bytes cut]", bytes) }

// characterStart moves an index back, so that a cut there splits no character.
func characterStart(line string, index int) int {
	for back := 1; back < utf8.UTFMax && index > 0 && !utf8.RuneStart(line[index]); back++ {
		index--
	}
	return index
}

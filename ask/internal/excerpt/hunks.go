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
	contextLines = 3
	// A line over longLine bytes is cut, down to contextBytes on either side of
	// what changed in it.
	longLine, contextBytes = 2000, 200
)

// A Comparison is the difference between two versions of a file. The real texts
// are compared, so that a changed secret shows as a change. Line ends are not:
// Notes reports those.
type Comparison struct {
	Before, After *Text
	script        string
}

// Compare finds the difference. Either document may be empty.
func Compare(before, after Document) Comparison {
	c := Comparison{Before: before.Split(), After: after.Split()}
	c.script = repo.EditScript(c.Before.Lines, c.After.Lines)
	return c
}

// HasEdits reports whether any line was added or removed.
func (c Comparison) HasEdits() bool {
	return strings.Count(c.script, string(repo.Keep)) < len(c.script)
}

// LeastSize is about the smallest that the hunks could be, with every long line
// cut. It is far quicker than masking them.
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
		if len(line) > longLine { // which may be cut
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

// An Edit is lines that replace each other. An empty range has Last before First.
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

// eachStep gives each step of the script with the index that it is at in each version.
func (c Comparison) eachStep(do func(step byte, a, b int)) {
	a, b := 0, 0
	for _, step := range []byte(c.script) {
		if do(step, a, b); step != repo.Add {
			a++
		}
		if step != repo.Remove {
			b++
		}
	}
}

// Notes describe what differs that no hunk shows: the encoding and the line ends.
func (c Comparison) Notes() (notes []string) {
	before, after := c.Before, c.After
	if before.Path != "" && after.Path != "" && before.Form != after.Form {
		notes = append(notes, "from "+cmp.Or(before.Form, "plain text")+" to "+cmp.Or(after.Form, "plain text"))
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

func (c Comparison) keptLineChangesEnd() (changes bool) {
	old, current := slices.Collect(strings.Lines(c.Before.Text)), slices.Collect(strings.Lines(c.After.Text))
	c.eachStep(func(step byte, a, b int) {
		changes = changes || step == repo.Keep && strings.HasSuffix(old[a], "\r\n") != strings.HasSuffix(current[b], "\r\n")
	})
	return changes
}

// Heading is a diff with no hunks.
func Heading(path, about string) Excerpt {
	return Excerpt{Kind: KindDiff, Path: repo.Name(path), About: about}
}

// Excerpt returns the diff, which shows every changed byte. With cutChanges it
// is shorter, and does not: long lines are then cut even where they changed.
func (c Comparison) Excerpt(path, about string, cutChanges bool) Excerpt {
	e := Heading(path, about)
	e.Digest = c.After.Digest()
	a, b := 0, 0
	keep := func(count int) {
		lines := make([]string, count)
		for i := range lines {
			raw, old, line := c.After.Lines[b+i], c.Before.Masked(a+i), c.After.Masked(b+i)
			if line == raw {
				line = old // a line that only one side masks is masked
			} else if old != line && old != raw {
				line = secrets.Masked
			}
			lines[i] = cutEnd(line, longLine)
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
		if keep(trailing); kept == len(rest) {
			return e
		}
		leading := min(kept-trailing, contextLines)
		a, b = a+kept-trailing-leading, b+kept-trailing-leading
		keep(leading)

		edits, _, _ := strings.Cut(rest[kept:], string(repo.Keep))
		count := strings.Count(edits, string(repo.Remove))
		removed, added := c.maskEdited(Range{a + 1, a + count}, Range{b + 1, b + len(edits) - count}, cutChanges)
		e.addRun(OldOnly, a, b, removed)
		e.addRun(NewOnly, a+count, b, added)
		a, b, rest = a+count, b+len(added), rest[kept+len(edits):]
	}
}

// addRun escapes masked lines, which start at index a and index b of the two versions.
func (e *Excerpt) addRun(side Side, a, b int, lines []string) {
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	if len(lines) > 0 {
		e.Runs = append(e.Runs, Run{side, a + 1, b + 1, lines})
	}
}

// maskEdited masks lines that replace each other. It pairs the long ones in
// order, and cuts out what both of a pair have at their start and their end.
func (c Comparison) maskEdited(old, current Range, cutChanges bool) (removed, added []string) {
	mask := func(t *Text, r Range) (masked []string, long []int) {
		for i := range r.Last - r.First + 1 {
			if masked = append(masked, t.Masked(r.First-1+i)); len(masked[i]) > longLine {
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
	for _, lines := range [][]string{removed, added} {
		for i := 0; cutChanges && i < len(lines); i++ {
			lines[i] = cutEnd(lines[i], longLine)
		}
	}
	return removed, added
}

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

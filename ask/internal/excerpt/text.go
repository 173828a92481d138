package excerpt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// A Text is a document split into lines. Masking is slow, so a line is masked only when an
// excerpt takes it.
type Text struct {
	Document
	// Lines are not masked.
	Lines  []string
	masked *secrets.File
}

// Split prepares a document for excerpts.
func (d Document) Split() *Text { return &Text{Document: d, Lines: splitLines(d.Text)} }

// Masked returns the line at an index with its secrets masked, and not yet escaped.
func (t *Text) Masked(index int) string {
	if t.masked == nil {
		t.masked = secrets.NewFile(t.Path, t.Lines)
	}
	return t.masked.Line(index)
}

// A Range is the lines from number First to number Last.
type Range struct{ First, Last int }

// run returns a range of lines, masked and escaped. A line over limit bytes is cut.
func (t *Text) run(r Range, limit int) Run {
	run := Run{New: r.First}
	for i := r.First - 1; i < r.Last; i++ {
		run.Lines = append(run.Lines, Escape(cutEnd(t.Masked(i), limit)))
	}
	return run
}

// Excerpt shows some of the lines, with long ones cut. The ranges must be in
// order, and lie within the text.
func (t *Text) Excerpt(about string, ranges ...Range) Excerpt {
	e := t.excerpt(about, nil)
	for _, r := range ranges {
		e.Runs = append(e.Runs, t.run(r, longLine))
	}
	return e
}

// Ranges returns an excerpt of the lines that a person has named. The ranges may overlap,
// and be in any order. part is like "lines 1-5, 9-12", or empty if they cannot fit in room.
func (t *Text) Ranges(ranges []Range, room int) (e Excerpt, part string, err error) {
	var joined []Range
	byFirst := func(a, b Range) int { return a.First - b.First }
	for _, r := range slices.SortedFunc(slices.Values(ranges), byFirst) {
		if r.First > len(t.Lines) {
			return e, "", model.Fail(model.CodeInvalidInput, fmt.Sprintf(
				"%.200q has %d lines, so no line %d; nothing was sent. Check the range.",
				t.Path, len(t.Lines), r.First))
		}
		r.Last = min(r.Last, len(t.Lines))
		if last := len(joined) - 1; last >= 0 && r.First <= joined[last].Last+1 {
			joined[last].Last = max(joined[last].Last, r.Last)
		} else {
			joined = append(joined, r)
		}
	}
	var names []string
	for _, r := range joined {
		for _, line := range t.Lines[r.First-1 : r.Last] {
			if room -= len(line) + len("1| \n"); room < 0 {
				return e, "", nil
			}
		}
		names = append(names, fmt.Sprintf("%d-%d", r.First, r.Last))
		e.Runs = append(e.Runs, t.run(r, MaxText))
	}
	part = "lines " + strings.Join(names, ", ")
	return t.excerpt(fmt.Sprintf("%s of %d", part, len(t.Lines)), e.Runs), part, nil
}

func (d Document) excerpt(about string, runs []Run) Excerpt {
	return Excerpt{KindFile, repo.Name(d.Path), d.about(about), runs, d.Digest()}
}

// MaskedText returns the whole text with its secrets masked, and its line ends kept.
func (d Document) MaskedText() string {
	var masked strings.Builder
	t, i := d.Split(), 0
	for line := range strings.Lines(d.Text) {
		masked.WriteString(t.Masked(i) + line[len(t.Lines[i]):])
		i++
	}
	return masked.String()
}

// Digest returns a short hash of the unmasked text.
func (d Document) Digest() string { return repo.Digest(d.Text)[:24] }

// about adds the document's form and label to the words for a heading.
func (d Document) about(words string) string {
	isEmpty := func(s string) bool { return s == "" }
	return strings.Join(slices.DeleteFunc([]string{words, d.Form, d.Label}, isEmpty), ", ")
}

// Whole returns an excerpt of the whole document. If the document is too large for room,
// it returns false without spending time on masking.
func (d Document) Whole(room int) (_ Excerpt, ok bool) {
	lines := strings.Count(d.Text, "\n") + 1
	if len(d.Path)+len(d.Text)+lines*len(strconv.Itoa(lines)+"|") > room {
		return Excerpt{}, false
	}
	t := d.Split()
	return d.excerpt("whole", []Run{t.run(Range{1, len(t.Lines)}, room)}), true
}

// HasLongLine reports whether a diff would cut any of the document's lines.
func (d Document) HasLongLine() bool {
	for line := range strings.Lines(d.Text) {
		if len(line) > longLine {
			return true
		}
	}
	return false
}

// Lines returns an excerpt of as many lines as fit in room, from number first on,
// with long ones cut. part is "lines N-M", or empty if not one line fits.
func (d Document) Lines(first, room int) (_ Excerpt, part string) {
	t := d.Split()
	lines := t.Lines
	run := Run{New: min(max(first, 1), len(lines)+1)}
	for i := run.New - 1; i < len(lines); i++ {
		shown := Escape(cutEnd(t.Masked(i), max(longLine, room/4)))
		if room -= len(shown) + len("000000| \n"); room < 0 && run.Lines == nil {
			return Excerpt{}, ""
		} else if room < 0 {
			break
		}
		run.Lines = append(run.Lines, shown)
	}
	part = fmt.Sprintf("lines %d-%d", run.New, run.New+len(run.Lines)-1)
	return d.excerpt(fmt.Sprintf("%s of %d", part, len(lines)), []Run{run}), part
}

// AboutWhole is the About of an excerpt from Beginning that leaves nothing out.
const AboutWhole = "whole"

// Beginning returns an excerpt of the first lines that fit in about room bytes, with the
// last one cut if need be. It also returns the bytes that they take.
func (d Document) Beginning(room int) (_ Excerpt, used int) {
	const perLine, leastShown = len("000| \n"), 60
	t, run, about := d.Split(), Run{New: 1}, AboutWhole
	for i := range t.Lines {
		line := Escape(t.Masked(i))
		if left := room - used - perLine; len(line) > left {
			about = "its beginning"
			if left >= leastShown {
				line = cutEnd(line, left-len("[0000000 bytes cut]"))
				run.Lines, used = append(run.Lines, line), room
			}
			break
		}
		run.Lines, used = append(run.Lines, line), used+len(line)+perLine
	}
	return d.excerpt(about, []Run{run}), used
}

// maxMatchBytes is how much is shown of a line that a search finds.
const maxMatchBytes = 300

// Matches returns an excerpt of at most limit lines that hold query, ignoring case. Each
// line is a run of its own.
//
// Only masked text is searched. Otherwise a match, even one shown masked, would
// confirm a guess at a secret.
func (d Document) Matches(query string, limit int) Excerpt {
	e := Excerpt{Kind: KindFile, Path: repo.Name(d.Path), About: d.about("matches")}
	query = strings.ToLower(query)
	if query == "" || !strings.Contains(strings.ToLower(d.Text), query) {
		return e
	}
	// The letters of "[masked]" must not match. Only lines that held the query before masking
	// get this far, so such a match would show that the query is part of a secret.
	holdsQuery := func(line string) bool {
		return slices.ContainsFunc(strings.Split(line, secrets.Masked), func(part string) bool {
			return strings.Contains(strings.ToLower(part), query)
		})
	}
	t := d.Split()
	for i, line := range t.Lines {
		if len(e.Runs) == limit {
			break
		} else if !holdsQuery(line) {
			continue
		}
		if masked := t.Masked(i); holdsQuery(masked) {
			shown := Escape(cutEnd(masked, maxMatchBytes))
			e.Runs = append(e.Runs, Run{New: i + 1, Lines: []string{shown}})
		}
	}
	return e
}

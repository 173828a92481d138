package excerpt

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Evidence is the code that Grok was shown, indexed so that its quotes can be found.
type Evidence struct {
	code    map[version]map[int]string // lines by number, with their spaces collapsed
	removed map[Location]bool
}

// A version is a file as it is now, or, if old is set, as it was before the change.
type version struct {
	path string
	old  bool
}

// NewEvidence indexes the diffs and files among excerpts.
func NewEvidence(excerpts []Excerpt) Evidence {
	e := Evidence{map[version]map[int]string{}, map[Location]bool{}}
	keep := func(v version, number int, line string) {
		if e.code[v] == nil {
			e.code[v] = map[int]string{}
		}
		// Keep the longest copy of a line, since some excerpts cut it.
		if line = squeeze(line); len(line) >= len(e.code[v][number]) {
			e.code[v][number] = line
		}
	}
	for _, excerpt := range excerpts {
		if excerpt.Kind != KindDiff && excerpt.Kind != KindFile {
			continue
		}
		name := string(excerpt.Path)
		for _, run := range excerpt.Runs {
			for i, line := range run.Lines {
				if excerpt.Kind == KindDiff && run.Side != NewOnly {
					keep(version{name, true}, run.Old+i, line)
					e.removed[Location{name, run.Old + i, true}] = run.Side == OldOnly
				}
				if run.Side != OldOnly {
					keep(version{name, false}, run.New+i, line)
				}
			}
		}
	}
	return e
}

// Squeezed returns the lines masked, escaped and with their spaces collapsed, which is the
// form in which they can be compared with a quote's Readings.
func (t *Text) Squeezed() []string {
	lines := make([]string, len(t.Lines))
	for i := range lines {
		lines[i] = squeeze(Escape(t.Masked(i)))
	}
	return lines
}

func squeeze(line string) string { return strings.Join(strings.Fields(line), " ") }

// A Location is where a quote starts.
type Location struct {
	Path    string
	Line    int
	Removed bool // the code is gone, and Line is from before the change
}

// Locate finds a quote that Grok says is at a line of a file.
//
// It tries each of the quote's Readings in turn. If an occurrence covers the stated line,
// the result is exact. Otherwise Locate takes the nearest occurrence in that file or, failing
// that, the only one in any other file. A quote that is not distinctive is moved only within
// its file, and only if it occurs there once.
func (e Evidence) Locate(name string, line int, quote string) (at Location, found, exact bool) {
	if e.code[version{name, false}] == nil && e.code[version{name, true}] == nil {
		name = path.Clean(unquotePath(name))
	}
	distance := func(p occurrence) int { return max(p.Line-line, line-p.Line) }
	for _, lines := range Readings(quote) {
		var here, elsewhere []occurrence
		for _, p := range e.find(lines) {
			if p.Path != name {
				elsewhere = append(elsewhere, p)
			} else if p.Line <= line && line <= p.end {
				return Location{name, line, p.Removed}, true, true
			} else {
				here = append(here, p)
			}
		}
		byDistance := func(a, b occurrence) int { return distance(a) - distance(b) }
		if len(here) == 1 || len(here) > 1 && IsDistinctive(lines) {
			return slices.MinFunc(here, byDistance).Location, true, false
		} else if len(elsewhere) == 1 && IsDistinctive(lines) {
			return elsewhere[0].Location, true, false
		}
	}
	return Location{}, false, false
}

// An occurrence is where a quote starts, and the line on which it ends.
type occurrence struct {
	Location
	end int
}

// IsDistinctive reports whether a quote is long enough to be trusted as part of a line.
// A shorter one has to match a whole line.
func IsDistinctive(quote []string) bool { return len(strings.Join(quote, "")) >= 8 }

// find returns every occurrence of a quote, sorted by line, with those in present code
// first. One in a file's old text counts only if it includes a removed line.
func (e Evidence) find(quote []string) []occurrence {
	// A quote such as "}" or "c" is everywhere, and proves nothing.
	if !strings.ContainsFunc(strings.Join(quote, ""), unicode.IsLetter) && !IsDistinctive(quote) {
		return nil
	}
	var present, gone []occurrence
	for v, code := range e.code {
		for start := range code {
			end, ok := matchAt(code, start, quote)
			p := occurrence{Location{v.path, start, v.old}, end}
			switch {
			case !ok || !IsDistinctive(quote) && code[start] != quote[0]:
			case !v.old:
				present = append(present, p)
			case e.anyRemoved(p):
				gone = append(gone, p)
			}
		}
	}
	byLine := func(a, b occurrence) int { return a.Line - b.Line }
	slices.SortFunc(present, byLine)
	slices.SortFunc(gone, byLine)
	return append(present, gone...)
}

func (e Evidence) anyRemoved(p occurrence) bool {
	for at := p.Location; at.Line <= p.end; at.Line++ {
		if e.removed[at] {
			return true
		}
	}
	return false
}

// Readings returns the ways to read a quote: its lines as given, and its lines without the
// line numbers or diff signs that Grok may have copied with them.
func Readings(quote string) [][]string {
	var given, bare []string
	for _, line := range splitLines(quote) {
		// Grok may quote the character itself where it was shown an escape.
		if line = squeeze(Escape(line)); line == "" || strings.HasPrefix(line, "```") {
			continue
		}
		given = append(given, line)
		if code, ok := strings.CutPrefix(strings.TrimLeft(line, "0123456789"), "|"); ok {
			line = code
		} else if line[0] == '+' || line[0] == '-' {
			line = line[1:]
		}
		if line = squeeze(line); line != "" {
			bare = append(bare, line)
		}
	}
	isEmpty := func(lines []string) bool { return lines == nil }
	return slices.DeleteFunc([][]string{given, bare}, isEmpty)
}

// matchAt reports whether the quote's lines occur in successive lines of code from start
// on, and returns the last of those. Blank lines of code are skipped.
func matchAt(code map[int]string, start int, quote []string) (end int, ok bool) {
	end = start - 1
	for i, want := range quote {
		for end++; i > 0 && code[end] == ""; end++ {
			if _, sent := code[end]; !sent {
				return 0, false
			}
		}
		if !strings.Contains(code[end], want) {
			return 0, false
		}
	}
	return end, true
}

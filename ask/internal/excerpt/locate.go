package excerpt

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Evidence is the code that Grok was shown, indexed for finding quotes in.
type Evidence struct {
	code    map[version]map[int]string
	removed map[Location]bool
}

// A version is a file as it is, or as its diff says it was.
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
		if line = squeeze(line); len(line) >= len(e.code[v][number]) { // another excerpt may have cut it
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

// Squeezed returns the lines as a quote's Readings are compared with them.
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

// Locate finds a quote that is said to be at a line of a file. exact reports
// whether it is there. If not, the nearest place in that file will do, or the
// only place in another.
func (e Evidence) Locate(name string, line int, quote string) (at Location, found, exact bool) {
	if e.code[version{name, false}] == nil && e.code[version{name, true}] == nil {
		name = path.Clean(readPath(name))
	}
	distance := func(p place) int { return max(p.Line-line, line-p.Line) }
	for _, lines := range Readings(quote) {
		var here, elsewhere []place
		for _, p := range e.find(lines) {
			if p.Path != name {
				elsewhere = append(elsewhere, p)
			} else if p.Line <= line && line <= p.end {
				return Location{name, line, p.Removed}, true, true
			} else {
				here = append(here, p)
			}
		}
		if len(here) == 1 || len(here) > 1 && IsDistinctive(lines) {
			return slices.MinFunc(here, func(a, b place) int { return distance(a) - distance(b) }).Location, true, false
		} else if len(elsewhere) == 1 && IsDistinctive(lines) {
			return elsewhere[0].Location, true, false
		}
	}
	return Location{}, false, false
}

// A place is a Location and the line on which the quote ends.
type place struct {
	Location
	end int
}

// IsDistinctive reports whether a quote is long enough to be found within a line.
func IsDistinctive(quote []string) bool { return len(strings.Join(quote, "")) >= 8 }

// find returns every place of a quote, present code first and then by line. A
// file's old version counts only where the quote has a line that was removed.
func (e Evidence) find(quote []string) (places []place) {
	// A quote such as "}" or "c" is everywhere, and proves nothing.
	if !strings.ContainsFunc(strings.Join(quote, ""), unicode.IsLetter) && !IsDistinctive(quote) {
		return nil
	}
	var gone []place
	for v, code := range e.code {
		for start := range code {
			end, ok := matchAt(code, start, quote)
			p := place{Location{v.path, start, v.old}, end}
			switch {
			case !ok || !IsDistinctive(quote) && code[start] != quote[0]:
			case !v.old:
				places = append(places, p)
			case e.anyRemoved(p):
				gone = append(gone, p)
			}
		}
	}
	byLine := func(a, b place) int { return a.Line - b.Line }
	slices.SortFunc(places, byLine)
	slices.SortFunc(gone, byLine)
	return append(places, gone...)
}

func (e Evidence) anyRemoved(p place) bool {
	for at := p.Location; at.Line <= p.end; at.Line++ {
		if e.removed[at] {
			return true
		}
	}
	return false
}

// Readings are a quote's lines as given, and without the line numbers or signs
// that may have been copied with them.
func Readings(quote string) [][]string {
	var given, bare []string
	for _, line := range splitLines(quote) {
		// Grok may give the very character where it was shown an escape.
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
	return slices.DeleteFunc([][]string{given, bare}, func(lines []string) bool { return lines == nil })
}

// matchAt reports whether the quote's lines are in successive lines of code
// from start on, blank ones aside, and where they end.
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

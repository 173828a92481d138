package memory

import (
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
)

const (
	// maxInserted is how many lines may come between a quote's own before its
	// code counts as gone.
	maxInserted = 10
	// maxOccurrences bounds the work on a quote that is all over its file.
	maxOccurrences = 200
	maxTwins       = 20
	maxQuoteLines  = 30
)

// An anchor finds a finding's code again, wherever it has moved in its file.
type anchor struct {
	Quote []string `json:"quote"` // as excerpt.Readings gives it
	// Setting tells this occurrence of the quote from its Twins, which are the
	// settings of the others in the file.
	Setting setting   `json:"setting"`
	Twins   []setting `json:"twins,omitzero"`
	// Ordinal counts the occurrences before this one, for twins that are all alike.
	Ordinal int `json:"ordinal,omitzero"`
	// Elsewhere names the other changed files that held the quote, so that a copy
	// in one of them is not taken for this code, moved.
	Elsewhere []string `json:"elsewhere,omitzero"`
}

// A setting is hashes of the two lines before some code, the two after it, and
// the nearest two above that are indented less, such as its function's first.
type setting [6]string

func (s setting) likeness(other setting) (score int) {
	for i := range s {
		if s[i] == other[i] {
			score++
		}
	}
	return score
}

// code is a file in the version under review, as Grok would be shown it.
type code struct {
	lines   []string // masked, with their white space squeezed
	indents []int
}

func newCode(doc excerpt.Document) *code {
	text := doc.Split()
	c := &code{lines: text.Squeezed()}
	for _, line := range text.Lines {
		c.indents = append(c.indents, len(line)-len(strings.TrimLeft(line, " \t")))
	}
	return c
}

// occurrences returns the places of a quote, with at most inserted other lines within each.
func (c *code) occurrences(quote []string, inserted int) (found []excerpt.Range) {
	for start, line := range c.lines {
		if !strings.Contains(line, quote[0]) || !excerpt.IsDistinctive(quote) && line != quote[0] {
			continue
		}
		end, rest, room := start, quote[1:], inserted
		for len(rest) > 0 && room >= 0 && end+1 < len(c.lines) {
			if end++; strings.Contains(c.lines[end], rest[0]) {
				rest = rest[1:]
			} else if c.lines[end] != "" {
				room--
			}
		}
		if len(rest) == 0 && room >= 0 {
			if found = append(found, excerpt.Range{First: start + 1, Last: end + 1}); len(found) == maxOccurrences {
				break
			}
		}
	}
	return found
}

func (c *code) settingOf(r excerpt.Range) (s setting) {
	// collect hashes up to two lines that pass a test, going from index by step.
	collect := func(into []string, index, step int, passes func(int) bool) {
		for tried := 0; len(into) > 0 && 0 <= index && index < len(c.lines) && tried < 2000; index, tried = index+step, tried+1 {
			if c.lines[index] != "" && passes(index) {
				into[0], into = hash(6, c.lines[index]), into[1:]
			}
		}
	}
	indent, always := c.indents[r.First-1], func(int) bool { return true }
	collect(s[0:2], r.First-2, -1, always)
	collect(s[2:4], r.Last, 1, always)
	collect(s[4:6], r.First-2, -1, func(i int) bool {
		isOuter := c.indents[i] < indent
		indent = min(indent, c.indents[i])
		return isOuter
	})
	return s
}

// anchorAt makes an anchor for a quote that holds a line, and gives its place.
// It returns nil if the quote is not there.
func (c *code) anchorAt(quote string, line int) (*anchor, excerpt.Range) {
	for _, reading := range excerpt.Readings(quote) {
		reading = reading[:min(len(reading), maxQuoteLines)]
		all := c.occurrences(reading, 0)
		i := slices.IndexFunc(all, func(r excerpt.Range) bool { return r.First <= line && line <= r.Last })
		if i < 0 {
			continue
		}
		a := &anchor{Quote: reading, Setting: c.settingOf(all[i]), Ordinal: i}
		for _, twin := range slices.Delete(slices.Clone(all), i, i+1)[:min(len(all)-1, maxTwins)] {
			a.Twins = append(a.Twins, c.settingOf(twin))
		}
		return a, all[i]
	}
	return nil, excerpt.Range{}
}

// find returns where an anchor's code is now. An occurrence that is more like
// one of its twins is that twin, so to fix one of two equal lines is a fix.
func (c *code) find(a *anchor) (place excerpt.Range, found bool) {
	all := c.occurrences(a.Quote, 0)
	if len(all) <= len(a.Twins) {
		all = c.occurrences(a.Quote, maxInserted)
	}
	best := -1
	for i, r := range all {
		s := c.settingOf(r)
		score := s.likeness(a.Setting)
		isTwin := len(all) <= len(a.Twins) && slices.ContainsFunc(a.Twins, func(twin setting) bool { return s.likeness(twin) > score })
		if !isTwin && (score > best || score == best && i <= a.Ordinal) {
			place, best = r, score
		}
	}
	return place, best >= 0
}

func overlap(a, b excerpt.Range) bool { return a.First <= b.Last && b.First <= a.Last }

package memory

import (
	"slices"
	"strings"
	"unicode"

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
	Quote []string `json:"quote"` // its lines, without white space
	// Surroundings tells this occurrence of the quote from its Twins, which are the
	// surroundings of the others in the file.
	Surroundings surroundings   `json:"surroundings"`
	Twins        []surroundings `json:"twins,omitzero"`
	// Ordinal counts the occurrences before this one, for twins that are all alike.
	Ordinal int `json:"ordinal,omitzero"`
	// Elsewhere names the other changed files that held the quote, so that a copy
	// in one of them is not taken for this code, moved.
	Elsewhere []string `json:"elsewhere,omitzero"`
}

// surroundings are hashes of the two lines before some code, the two after it, and
// the nearest two above that are indented less, such as its function's first.
type surroundings [6]string

func (s surroundings) likeness(other surroundings) (score int) {
	for i := range s {
		if s[i] == other[i] {
			score++
		}
	}
	return score
}

// code is a file in the version under review, as Grok would be shown it.
type code struct {
	lines   []string // masked, and without white space
	indents []int
	digest  string
}

// withoutSpaces lets no formatter make code look gone.
func withoutSpaces(lines []string) (bare []string) {
	for _, line := range lines {
		bare = append(bare, strings.Join(strings.Fields(line), ""))
	}
	return bare
}

func newCode(doc excerpt.Document) *code {
	text := doc.Split()
	c := &code{lines: withoutSpaces(text.Squeezed()), digest: doc.Digest()}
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

func (c *code) surroundingsOf(r excerpt.Range) (s surroundings) {
	// collect hashes up to two lines that pass a test, going from index by step. A
	// line such as } tells nothing.
	collect := func(into []string, index, step int, passes func(int) bool) {
		for tried := 0; len(into) > 0 && 0 <= index && index < len(c.lines) && tried < 2000; index, tried = index+step, tried+1 {
			if strings.ContainsFunc(c.lines[index], unicode.IsLetter) && passes(index) {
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

// anchorAt makes an anchor for the occurrence of a quote that is nearest to a line, and gives its place.
// It returns nil if the quote is not there.
func (c *code) anchorAt(quote string, line int) (*anchor, excerpt.Range) {
	for _, reading := range excerpt.Readings(quote) {
		reading = withoutSpaces(reading[:min(len(reading), maxQuoteLines)])
		all := c.occurrences(reading, 0)
		if len(all) == 0 {
			continue
		}
		// The file may have been edited while Grok was at work.
		distance := func(r excerpt.Range) int { return max(r.First-line, line-r.Last, 0) }
		i := slices.Index(all, slices.MinFunc(all, func(a, b excerpt.Range) int { return distance(a) - distance(b) }))
		a := &anchor{Quote: reading, Surroundings: c.surroundingsOf(all[i]), Ordinal: i}
		for _, twin := range slices.Delete(slices.Clone(all), i, i+1)[:min(len(all)-1, maxTwins)] {
			a.Twins = append(a.Twins, c.surroundingsOf(twin))
		}
		return a, all[i]
	}
	return nil, excerpt.Range{}
}

// find returns where an anchor's code is now. If the file has fewer occurrences
// than it had, one that is more like a twin than like the anchor is that twin.
func (c *code) find(a *anchor) (place excerpt.Range, found bool) {
	all := c.occurrences(a.Quote, 0)
	if len(all) <= len(a.Twins) {
		all = c.occurrences(a.Quote, maxInserted)
	}
	best := -1
	for i, r := range all {
		s := c.surroundingsOf(r)
		score := s.likeness(a.Surroundings)
		isTwin := len(all) <= len(a.Twins) && slices.ContainsFunc(a.Twins, func(twin surroundings) bool { return s.likeness(twin) > score })
		if !isTwin && (score > best || score == best && i <= a.Ordinal) {
			place, best = r, score
		}
	}
	return place, best >= 0
}

// isUnaltered reports whether an anchor's code, found at a place, has nothing
// inserted and is in the same function or between the same lines. A dismissal
// needs that much, or it would cover any copy of the line.
func (c *code) isUnaltered(a *anchor, place excerpt.Range) bool {
	const nearestOuter = 4
	now, neighbours := c.surroundingsOf(place), 0
	for i := range nearestOuter {
		if now[i] != "" && now[i] == a.Surroundings[i] {
			neighbours++
		}
	}
	return slices.Contains(c.occurrences(a.Quote, 0), place) && (now[nearestOuter] == a.Surroundings[nearestOuter] || neighbours >= 3)
}

func overlap(a, b excerpt.Range) bool { return a.First <= b.Last && b.First <= a.Last }

package memory

import (
	"slices"
	"strings"
	"unicode"

	"codex-grok-mcp/ask/internal/excerpt"
)

const (
	// maxInserted is how many lines may be inserted into quoted code before it counts as gone.
	maxInserted = 10
	// maxOccurrences bounds the work on a quote that occurs throughout its file.
	maxOccurrences = 200
	maxTwins       = 20
	maxQuoteLines  = 30
)

// An anchor finds a finding's code again after its file has been edited.
//
// The code is found by its quote, ignoring white space. A quote may occur several times
// in a file; the other occurrences are its twins. Occurrences are told apart by their
// surroundings, and by their order where those are equal. The twins' surroundings are
// stored too, so that when the finding's own code is deleted, a twin is not mistaken
// for it.
type anchor struct {
	Quote []string `json:"quote"` // its lines, without white space
	// Surroundings are those of the finding's code, and Twins those of its twins.
	Surroundings surroundings   `json:"surroundings"`
	Twins        []surroundings `json:"twins,omitzero"`
	// Ordinal counts the occurrences before the finding's own.
	Ordinal int `json:"ordinal,omitzero"`
	// Elsewhere names the other changed files that already held the quote, so that a
	// copy in one of them is not mistaken for a move.
	Elsewhere []string `json:"elsewhere,omitzero"`
}

// surroundings holds the hashes of six lines around some code: the two before it, the
// two after it, and the nearest two above it that are indented less, such as the first
// line of its function. A missing line is "".
type surroundings [6]string

// likeness counts the lines that two surroundings share.
func (s surroundings) likeness(other surroundings) (score int) {
	for i := range s {
		if s[i] == other[i] {
			score++
		}
	}
	return score
}

// A sourceFile is a file in the version under review, prepared for finding quotes.
type sourceFile struct {
	lines   []string // masked, and without white space
	indents []int
	digest  string
}

// withoutSpaces removes all white space, so that reformatted code is still found.
func withoutSpaces(lines []string) (bare []string) {
	for _, line := range lines {
		bare = append(bare, strings.Join(strings.Fields(line), ""))
	}
	return bare
}

func newSourceFile(doc excerpt.Document) *sourceFile {
	text := doc.Split()
	f := &sourceFile{lines: withoutSpaces(text.Squeezed()), digest: doc.Digest()}
	for _, line := range text.Lines {
		f.indents = append(f.indents, len(line)-len(strings.TrimLeft(line, " \t")))
	}
	return f
}

// occurrences returns the places where a quote occurs. Up to maxInserted other lines
// may lie between the quote's own, blank lines aside. A quote that is too short to be
// distinctive must match its first line whole.
func (f *sourceFile) occurrences(quote []string, maxInserted int) (found []excerpt.Range) {
	for start, line := range f.lines {
		if !strings.Contains(line, quote[0]) || line != quote[0] && !excerpt.IsDistinctive(quote) {
			continue
		}
		end, rest, room := start, quote[1:], maxInserted
		for len(rest) > 0 && room >= 0 && end+1 < len(f.lines) {
			if end++; strings.Contains(f.lines[end], rest[0]) {
				rest = rest[1:]
			} else if f.lines[end] != "" {
				room--
			}
		}
		if len(rest) == 0 && room >= 0 {
			found = append(found, excerpt.Range{First: start + 1, Last: end + 1})
			if len(found) == maxOccurrences {
				break
			}
		}
	}
	return found
}

func (f *sourceFile) surroundingsOf(r excerpt.Range) (s surroundings) {
	// A short hash will do, since it only has to tell nearby lines apart.
	const maxDistance, lineHashDigits = 2000, 6
	// collect walks up or down from a line, and fills the slots with the hashes of lines
	// that pass a test. It skips lines with no letter, such as "}", which identify nothing.
	collect := func(slots []string, index, step int, passes func(int) bool) {
		for range maxDistance {
			if len(slots) == 0 || index < 0 || index >= len(f.lines) {
				return
			} else if strings.ContainsFunc(f.lines[index], unicode.IsLetter) && passes(index) {
				slots[0], slots = hash(lineHashDigits, f.lines[index]), slots[1:]
			}
			index += step
		}
	}
	indent, always := f.indents[r.First-1], func(int) bool { return true }
	collect(s[0:2], r.First-2, -1, always)
	collect(s[2:4], r.Last, 1, always)
	collect(s[4:6], r.First-2, -1, func(i int) bool {
		isOuter := f.indents[i] < indent
		indent = min(indent, f.indents[i])
		return isOuter
	})
	return s
}

// anchorAt returns an anchor for the occurrence of quote that is nearest to line, and
// that occurrence's place. The anchor is nil if the quote does not occur.
func (f *sourceFile) anchorAt(quote string, line int) (*anchor, excerpt.Range) {
	for _, reading := range excerpt.Readings(quote) {
		reading = withoutSpaces(reading[:min(len(reading), maxQuoteLines)])
		all := f.occurrences(reading, 0)
		if len(all) == 0 {
			continue
		}
		// The line may be out of date, if the file was edited while Grok was at work.
		distance := func(r excerpt.Range) int { return max(r.First-line, line-r.Last, 0) }
		nearest := slices.MinFunc(all, func(a, b excerpt.Range) int {
			return distance(a) - distance(b)
		})
		i := slices.Index(all, nearest)
		a := &anchor{Quote: reading, Surroundings: f.surroundingsOf(all[i]), Ordinal: i}
		for _, twin := range slices.Delete(slices.Clone(all), i, i+1)[:min(len(all)-1, maxTwins)] {
			a.Twins = append(a.Twins, f.surroundingsOf(twin))
		}
		return a, all[i]
	}
	return nil, excerpt.Range{}
}

// find returns where an anchor's code is now: at the occurrence whose surroundings are
// most like the anchor's.
//
// If the file has fewer occurrences than it had, the finding's own may have been
// altered or deleted. find then allows for inserted lines, and passes over any
// occurrence that is more like a twin than like the anchor.
func (f *sourceFile) find(a *anchor) (place excerpt.Range, found bool) {
	all := f.occurrences(a.Quote, 0)
	if len(all) <= len(a.Twins) {
		all = f.occurrences(a.Quote, maxInserted)
	}
	best := -1
	for i, r := range all {
		s := f.surroundingsOf(r)
		score := s.likeness(a.Surroundings)
		fitsBetter := func(twin surroundings) bool { return s.likeness(twin) > score }
		isTwin := len(all) <= len(a.Twins) && slices.ContainsFunc(a.Twins, fitsBetter)
		if !isTwin && (score > best || score == best && i <= a.Ordinal) {
			place, best = r, score
		}
	}
	return place, best >= 0
}

// isUnaltered reports whether an anchor's code, found at place, has no lines inserted,
// and is still in the same function or between the same lines. A dismissal requires
// that, or it would cover any copy of the code.
func (f *sourceFile) isUnaltered(a *anchor, place excerpt.Range) bool {
	const nearestOuter = 4 // its index in surroundings; the four neighbours come before it
	now, neighbours := f.surroundingsOf(place), 0
	for i := range nearestOuter {
		if now[i] != "" && now[i] == a.Surroundings[i] {
			neighbours++
		}
	}
	inSamePlace := now[nearestOuter] == a.Surroundings[nearestOuter] || neighbours >= 3
	return inSamePlace && slices.Contains(f.occurrences(a.Quote, 0), place)
}

func overlap(a, b excerpt.Range) bool { return a.First <= b.Last && b.First <= a.Last }

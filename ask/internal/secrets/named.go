package secrets

// maxName is the length past which a run of letters is data, and not a name.
const maxName = 120

// A scanner finds the values of credentials' names in one line.
type scanner struct {
	text    string // the line, after its lead-in and a newline if it has one
	dialect dialect
	context context
	readEnd int // the furthest that a value has been read
	spans   []span
}

// namedSpans returns the secrets in line to which a name leads. The name may be
// in lead, which comes from a line before.
func namedSpans(lead, line string, d dialect) []span {
	if findWord(lead, 0) < 0 {
		lead = ""
	} else {
		line = lead + "\n" + line
	}
	s := scanner{text: line, dialect: d}
	for at := findWord(line, 0); at >= 0; at = findWord(line, at) {
		name := span{skipBack(line, at, isNameByte), skip(line, at, isNameByte)}
		if at = name.end; name.end-name.start <= maxName && !s.isMasked(name) {
			s.follow(name)
		}
	}
	if lead == "" {
		return s.spans
	}
	var own []span
	for _, found := range s.spans {
		if offset := len(lead) + 1; found.start >= offset {
			own = append(own, span{found.start - offset, found.end - offset})
		}
	}
	return own
}

// isMasked reports whether a name is just part of the latest secret.
func (s *scanner) isMasked(name span) bool {
	if len(s.spans) == 0 {
		return false
	}
	last := s.spans[len(s.spans)-1]
	return last.start <= name.start && name.end <= last.end
}

const (
	// maxLead is how much of the end of an earlier line may lead to a value.
	maxLead = 200
	// maxAttributes is how many lines may lie between a name and its "value:".
	maxAttributes = 5

	// labels introduce the value of something that was named just before.
	labels wordList = " value default defaultvalue parametervalue envdefault string content "
	// attributes may come between a name and its label.
	attributes wordList = " type description sensitive nullable noecho required secure "
)

// leadIn returns the end of the line that may name a value in the line at index.
func (f *File) leadIn(index int, line string) string {
	for i := index - 1; i >= max(index-1-maxAttributes, 0); i-- {
		earlier := f.lines[i]
		earlier = normalize(earlier[max(len(earlier)-maxLead, 0):])
		isAttribute := attributes.has(firstWord(earlier)) && labels.has(firstWord(line))
		if !all(earlier, isSpace) && !isAttribute {
			return earlier
		}
	}
	return ""
}

// firstWord returns the word that starts a line, as a key or as a tag.
func firstWord(line string) string {
	start := skip(line, 0, func(c byte) bool { return isOneOf(c, ` "'<`) })
	return line[start:skip(line, start, isNameByte)]
}

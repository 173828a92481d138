package secrets

import "strings"

// maxName is the length past which a run of letters is data, and not a name.
const maxName = 120

// A scanner finds the values of credentials' names in one line.
type scanner struct {
	text    string // the line, after its lead-in and a newline if it has one
	dialect dialect
	context context
	readEnd int // the end of the furthest value read; see maxNested
	spans   []span
}

// namedSpans returns the secrets to which a name leads in the line at index.
func (f *File) namedSpans(index int, line string) []span {
	// In a YAML list, "- value: K" has its name below it. Read the two lines in
	// the usual order; a space in place of the dash keeps every position.
	if strings.HasPrefix(strings.TrimLeft(line, " "), "- value:") {
		if name := f.nameBelow(index); name != "" {
			return followNames(name, strings.Replace(line, "-", " ", 1), f.dialect)
		}
	}
	return followNames(f.leadIn(index, line), line, f.dialect)
}

// nameBelow returns the next line that is not blank, if it is a "name:" or a "key:".
func (f *File) nameBelow(index int) string {
	for _, later := range f.lines[index+1 : min(index+1+maxAttributes, len(f.lines))] {
		if later = normalize(later[:min(len(later), maxLead)]); !all(later, isSpace) {
			if word := firstWord(later); word == "name" || word == "key" {
				return later
			}
			break
		}
	}
	return ""
}

// followNames returns the secrets in line to which a name leads. The name may be
// in lead, which comes from a nearby line.
func followNames(lead, line string, d dialect) []span {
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

	// labels introduce a value whose name is a separate field, as in {name: N, value: K}.
	labels wordList = " value default defaultvalue default_value parametervalue envdefault string content "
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

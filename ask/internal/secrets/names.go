package secrets

import (
	"strings"
)

// maxName is the length past which a run of letters is data, and not a name.
const maxName = 120

// A scanner finds the values of credentials' names in one line.
type scanner struct {
	text    string // the line, after the nearby line that may name its value, if any
	dialect dialect
	state   lexState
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
	return followNames(f.lineAbove(index, line), line, f.dialect)
}

// nameBelow returns the next line that is not blank, if it is a "name:" or a "key:".
func (f *File) nameBelow(index int) string {
	for _, later := range f.lines[index+1 : min(index+1+maxAttributes, len(f.lines))] {
		if later = normalize(later[:min(len(later), maxNearbyText)]); !all(later, isSpace) {
			if word := firstWord(later); word == "name" || word == "key" {
				return later
			}
			break
		}
	}
	return ""
}

// followNames returns the secrets in line to which a name leads. The name may be in line
// itself or in lead, which is text from a nearby line.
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

// isMasked reports whether a name lies within the secret that was found last.
func (s *scanner) isMasked(name span) bool {
	if len(s.spans) == 0 {
		return false
	}
	last := s.spans[len(s.spans)-1]
	return last.start <= name.start && name.end <= last.end
}

const (
	// maxNearbyText is how many bytes of a nearby line, or of the next command, are read.
	maxNearbyText = 200
	// maxAttributes is how many lines may lie between a name and its "value:".
	maxAttributes = 5

	// labels introduce a value whose name is a separate field, as in {name: N, value: K}.
	labels wordList = " value default defaultvalue default_value parametervalue envdefault " +
		"string content "
	// attributes may come between a name and its label.
	attributes wordList = " type description sensitive nullable noecho required secure "
)

// lineAbove returns the end of the earlier line that may name a value in the line at index.
// That is the nearest line that is neither blank nor, before a label, one of attributes.
func (f *File) lineAbove(index int, line string) string {
	for i := index - 1; i >= max(index-1-maxAttributes, 0); i-- {
		earlier := f.lines[i]
		earlier = normalize(earlier[max(len(earlier)-maxNearbyText, 0):])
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

// nearbySpans returns the strings that look like passwords on a line that names a
// credential anywhere. It catches what no walk from the name reaches, as in
// "K".equals(password) or SET PASSWORD FOR 'a' = 'K'.
func nearbySpans(line string) (spans []span) {
	const minLength = 7
	if !strings.ContainsAny(line, `"'`) || !mentionsCredential(line) {
		return nil
	}
	// Every quote is tried, since a string may be a template with strings of its own.
	for at := 0; at < len(line); at++ {
		if line[at] != '"' && line[at] != '\'' {
			continue
		}
		end := at + 1 + strings.IndexByte(line[at+1:min(at+1+maxName, len(line))], line[at])
		if end <= at+minLength || !isLooseString(line, at, end+1) {
			continue
		}
		text := line[at+1 : end]
		looksSecret := isChosenPassword(text) || isKey(text)
		if looksSecret && gradeOf(text) < likely && !isIntegrityHash(text) {
			spans, at = append(spans, span{at + 1, end}), end
		}
	}
	return spans
}

// isLooseString reports whether the string from start to end is a method's receiver, is
// alone in braces, is a template's value, or is assigned to another string. It is false
// for an argument, because a call or a command might run that.
func isLooseString(line string, start, end int) bool {
	before, after := line[:skipBack(line, start, isSpace)], byteAt(line, skip(line, end, isSpace))
	if target, isAssigned := strings.CutSuffix(before, "="); isAssigned {
		return isOneOf(byteAt(target, skipBack(target, len(target), isSpace)-1), `'"`)
	}
	isReceiver := byteAt(line, end) == '.' && isLetter(byteAt(line, end+1))
	isInBraces := strings.HasSuffix(before, "{") && isOneOf(after, "}|")
	return isReceiver || isInBraces || strings.HasSuffix(before, "| default")
}

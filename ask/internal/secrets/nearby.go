package secrets

import "strings"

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
		if end <= at+minLength || !isUnclaimed(line, at, end+1) {
			continue
		}
		if text := line[at+1 : end]; (isChosenPassword(text) || isKey(text)) && gradeOf(text) < likely && !isIntegrityHash(text) {
			spans, at = append(spans, span{at + 1, end}), end
		}
	}
	return spans
}

// isUnclaimed reports whether the string from start to end is a method's receiver,
// is alone in braces, is a template's value, or is assigned to something other than
// a name. An argument is none of these: a call or a command might run it.
func isUnclaimed(line string, start, end int) bool {
	before, after := line[:skipBack(line, start, isSpace)], byteAt(line, skip(line, end, isSpace))
	if target, isAssigned := strings.CutSuffix(before, "="); isAssigned {
		return isOneOf(byteAt(target, skipBack(target, len(target), isSpace)-1), `'"`)
	}
	return byteAt(line, end) == '.' && isLetter(byteAt(line, end+1)) ||
		strings.HasSuffix(before, "{") && isOneOf(after, "}|") || strings.HasSuffix(before, "| default")
}

package secrets

import "strings"

// substitutions are the marks that open and close code within a string.
var substitutions = [][2]string{
	{"${", "}"}, {"#{", "}"}, {"{$", "}"}, {"{{", "}}"}, {"{%", "%}"}, {"<%", "%>"}, {"<?", "?>"},
	{"$(", ")"}, {`\(`, ")"}, {"%(", ")"}, {"<(", ")"}, {"`", "`"}, {"{", "}"},
}

// codeStart returns where the first substitution or call in a value starts, or -1.
//
// Generated passwords have brackets in them too. So a mark counts only if it is
// closed, or if the value was cut short before it could be.
func codeStart(value string) int {
	first := -1
	if isCall(value) {
		return 0
	}
	for _, marks := range substitutions {
		at := strings.Index(value, marks[0])
		if at < 0 || first >= 0 && at > first {
			continue
		}
		inner, _, isClosed := strings.Cut(value[at+len(marks[0]):], marks[1])
		switch {
		case marks[0] == "{" || marks[0] == "%(": // common by chance, so it must hold an expression
			if !isClosed || !isExpression(inner) {
				continue
			}
		case !isClosed && at > 0 && !all(inner, func(c byte) bool { return isNameByte(c) || isOneOf(c, "/( [") }):
			continue
		}
		first = at
	}
	return first
}

// isExpression reports whether a text starts like a variable or a call.
func isExpression(text string) bool {
	end := skip(text, 0, isNameByte)
	return !isRandom(text[:end]) && (end == len(text) || end > 0 && isOneOf(text[end], "([!: "))
}

// isCall reports whether a value starts with a name and its arguments, or ends with them.
func isCall(value string) bool {
	before, after, found := strings.Cut(value, "(")
	if !found {
		return false
	}
	callee := before[skipBack(before, len(before), isNameByte):]
	isClosed := strings.HasSuffix(strings.TrimRight(after, ";,"), ")")
	if len(callee) == len(before) && isClosed {
		return true
	}
	return len(callee) >= 3 && isWords(callee) && (isClosed || len(callee) == len(before))
}

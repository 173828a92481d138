package secrets

import "strings"

const (
	// maxEscapes is how many backslashes may precede a quote: three in a string
	// that is itself within two others.
	maxEscapes = 3
	// maxNested is how much is read of a value that starts within an earlier one.
	// Without it, "token=token=token=…" would take quadratic time.
	maxNested = 512
	// shellStops end an unquoted word in a command, a query or a connection string.
	shellStops = ";&|<>()\\\"'`"
)

// quoteAt returns the quotation mark at a position, with its escapes, or "".
func quoteAt(text string, at int) string {
	end := at
	for end-at < maxEscapes && byteAt(text, end) == '\\' {
		end++
	}
	if !isQuote(byteAt(text, end)) {
		return prefixOf(text[at:], "&quot;")
	}
	return text[at : end+1]
}

// readQuoted returns the content of the string that opens at a position, and
// where the string ends. One that is not closed on its line has the zero span.
func readQuoted(text string, at int) (content span, end int) {
	mark := prefixOf(text[at:], `"""`, "'''")
	if mark == "" {
		mark = quoteAt(text, at)
	}
	start := at + len(mark)
	for i := start; i < len(text) && text[i] != '\n'; i++ {
		if mark == "'" && strings.HasPrefix(text[i:], "''") && i > start { // a doubled quote, as in SQL
			i++
		} else if strings.HasPrefix(text[i:], mark) {
			return span{start, i}, i + len(mark)
		} else if text[i] == '\\' {
			i++
		}
		end = i
	}
	return span{}, end
}

// readable returns the text, cut to what may be read of a value that starts here.
func (w *walk) readable() string {
	if w.at < w.readEnd {
		return w.text[:min(w.at+maxNested, len(w.text))]
	}
	return w.text
}

// expectsBare reports whether an unquoted value could start here.
func (w *walk) expectsBare() bool {
	if w.words > 0 || w.depth > 0 || w.found || isOneOf(w.text[w.at-1], "&*?<@+.") || w.previous == "to" {
		return false
	}
	if strings.HasPrefix(w.text[w.nameStart+len(w.name):], "= ") && (w.dialect == shell || w.dialect == yaml) {
		return false // an empty value, and then a command
	}
	switch w.operator {
	case "":
		return !w.quotedName && w.text[w.at-1] == ' ' && !isOneOf(w.text[w.at], "=:(<{[|?") && !w.isOperator()
	case "=", ":", ":-", ":=", "?=", ">":
		return true
	}
	return false
}

func (w *walk) isOperator() bool { return prefixOf(w.text[w.at:], "!=", "+=", "->") != "" }

// maskBare masks an unquoted value, if there is a secret one here.
func (w *walk) maskBare() bool {
	text := w.readable()
	value := span{w.at, bareEnd(text, w.at, w.bareStops())}
	w.readEnd = max(w.readEnd, value.end)
	word, rest := w.text[value.start:value.end], w.text[value.end:]
	if word == "" || value.end == len(text) && rest != "" || isCodeWord(word, rest) {
		return false
	}
	if w.wrapped && !w.labelled && !w.isAloneOnLine(word, rest) || labels.has(firstWord(word)) || w.refersElsewhere(word) {
		return false
	}
	return w.mask(value, w.bareGrade(rest))
}

// refersElsewhere reports whether an unquoted word refers to a value elsewhere. In a
// setting, my_secret_password is just a poor password, but what follows
// "secret:" is commonly the name of a Kubernetes Secret.
func (w *walk) refersElsewhere(word string) bool {
	isLiteral := !has(w.name, isLower) || w.isSetting() && !strings.HasSuffix(w.name, "ecret")
	return isMember(word) || !isLiteral && isCredentialName(word) && !(has(word, isDigit) && strings.Contains(word, "-"))
}

// isAloneOnLine reports whether a word is a value with a line to itself.
func (w *walk) isAloneOnLine(word, rest string) bool {
	isIndented := w.text[w.at-1] == ' '
	return isIndented && strings.TrimSpace(rest) == "" && !strings.HasSuffix(word, ":") && w.operator != "="
}

// isSetting reports whether the value is that of a line of configuration, where
// only a space ends it.
func (w *walk) isSetting() bool {
	lineStart := skipBack(w.text, w.nameStart, func(c byte) bool { return isOneOf(c, ` -#"'`) })
	startsLine := lineStart == 0 || w.text[lineStart-1] == '\n'
	if w.dialect == yaml {
		return w.operator == ":" && (startsLine || w.labelled && w.wrapped)
	}
	return w.dialect == settings && startsLine && w.operator != ""
}

// bareStops returns the bytes that end an unquoted value, beside a space.
func (w *walk) bareStops() string {
	switch {
	case w.isSetting():
		return ""
	case w.operator == ">":
		return "<]"
	case byteAt(w.text, w.nameStart-1) == '{':
		return "}\"'`"
	}
	return shellStops
}

// bareEnd returns the end of an unquoted value, less any punctuation that closes it.
func bareEnd(text string, start int, stops string) int {
	end := skip(text, start, func(c byte) bool { return c > ' ' && !isOneOf(c, stops) })
	if stops == "" {
		return end
	}
	return start + len(strings.TrimRight(text[start:end], ",.}]:"))
}

// isCodeWord reports whether a word is called, or runs on into a substitution.
func isCodeWord(word, rest string) bool {
	return strings.HasPrefix(rest, "(") || len(word) <= 2 && isQuote(byteAt(rest, 0))
}

// bareGrade lowers the grade wherever an unquoted word may be an identifier or prose.
func (w *walk) bareGrade(rest string) grade {
	isTight := w.text[w.at-1] != ' ' && w.operator != ":" && w.operator != ""
	isDefault := w.operator[:min(len(w.operator), 1)] == ":" && w.text[w.at-1] != ' ' &&
		strings.HasSuffix(w.text[:w.nameStart], "${")
	rest = strings.TrimLeft(rest, " ")
	switch {
	case isDefault && w.inside.quote != '`':
		return w.grade
	case w.dialect.isProgram() && !w.inside.inText():
		return possible
	case w.operator == ">" && rest != "" && !isOneOf(rest[0], "<]"): // the first word of several
	case isTight, w.name[0] == '-' && w.operator == "":
		return w.grade
	case w.isSetting() && (rest == "" || isOneOf(rest[0], "#;")):
		return w.grade
	}
	return min(w.grade, likely)
}

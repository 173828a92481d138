package symbols

import (
	"iter"
	"strings"
)

// strip returns a line with its comments, and the contents of its strings, replaced by
// spaces. Interpolations in Python and JavaScript strings are code, and are kept.
//
// The only state between lines is the delimiter that will close the current string or
// comment. open is that delimiter at the start of the line, or "" in code. stillOpen is the
// value for the next line. A string that cannot span lines ends with its line, so a stray
// quote spoils one line only.
func (l *language) strip(line, open string) (code, stillOpen string) {
	out := []byte(strings.Repeat(" ", len(line)))
	spansLines, interpolates := open != "", open == "`" && l == javascript
	for i := 0; i < len(line); {
		rest, size := line[i:], 1
		switch {
		case open == "" && l.comment != "" && strings.HasPrefix(rest, l.comment):
			return string(out), ""
		case open == "":
			if open, size, spansLines = l.opening(line, i); open != "*/" {
				out[i] = line[i]
			}
			interpolates = open == "`" && l == javascript ||
				l == python && strings.HasSuffix(line[:i], "f")
		case strings.HasPrefix(rest, open):
			if open != "*/" {
				out[i+len(open)-1] = '"'
			}
			open, size = "", len(open)
		case rest[0] == '\\' && open != "*/" && open != `"#` && (open != "`" || l != golang):
			size = 2
		case rest[0] == '{' && interpolates && (l == python || strings.HasSuffix(line[:i], "$")):
			size = max(strings.IndexByte(rest[:min(len(rest), maxInterpolation)], '}')+1, 1)
			copy(out[i:], rest[:size])
		}
		i += size
	}
	if !spansLines {
		open = ""
	}
	return string(out), open
}

// maxInterpolation is how many bytes are searched for the brace that ends an interpolation.
const maxInterpolation = 200

// opening returns what closes the string or comment that opens at an index of a
// line, or "" if none does, and how many bytes to step over.
func (l *language) opening(line string, i int) (closer string, size int, spansLines bool) {
	c, rest := line[i], line[i:]
	if isWordByte(c) && c != 'r' || c == ' ' || c == '\t' {
		return "", 1, false
	}
	for _, span := range l.spans {
		switch {
		case !strings.HasPrefix(rest, span):
		case span == "/*":
			return "*/", len(span), true
		case span == `r#"`:
			return `"#`, len(span), true
		default:
			return span, len(span), true
		}
	}
	isLifetime := l == rust && !strings.HasPrefix(rest, `'\`) && (len(rest) < 3 || rest[2] != '\'')
	isRegexp := c == '/' && l == javascript && expectsOperand(line[:i])
	if c == '"' || c == '\'' && !isLifetime || isRegexp {
		return rest[:1], 1, false
	}
	return "", 1, false
}

// expectsOperand reports whether a slash after some code starts a regular expression,
// rather than dividing.
func expectsOperand(before string) bool {
	before = strings.TrimRight(before, " \t")
	return before == "" || strings.IndexByte("(,=:[!&|?", before[len(before)-1]) >= 0
}

// isWordByte reports whether a byte can be part of a name. That includes the $ and # of
// JavaScript, and every byte that is not ASCII.
func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' ||
		c == '_' || c == '$' || c == '#' || c >= 0x80
}

// words yields each word of a text, with its index.
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := 0; i < len(text); i++ {
			if word := firstWord(text[i:]); word != "" {
				if !yield(i, word) {
					return
				}
				i += len(word)
			}
		}
	}
}

// firstWord returns the word that a text starts with, or "".
func firstWord(text string) string {
	end := 0
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return text[:end]
}

// lastWord returns the word that a text ends with, or "".
func lastWord(text string) string {
	start := len(text)
	for start > 0 && isWordByte(text[start-1]) {
		start--
	}
	return text[start:]
}

// cutWord splits off the first word, and the spaces after it.
func cutWord(text string) (word, rest string) {
	word = firstWord(text)
	return word, strings.TrimLeft(text[len(word):], " \t")
}

// indexWord returns the index of the first occurrence of a whole word in a text, or -1.
func indexWord(text, word string) int {
	for from := 0; word != ""; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		startsWord := start == 0 || !isWordByte(text[start-1])
		if startsWord && (end == len(text) || !isWordByte(text[end])) {
			return start
		}
		from = end
	}
	return -1
}

func hasWord(text, word string) bool { return indexWord(text, word) >= 0 }

// skipBrackets drops the balanced brackets that a text starts with, if any. It returns ""
// if they are not closed.
func skipBrackets(text string, open, close byte) string {
	if text == "" || text[0] != open {
		return text
	}
	for i, depth := 0, 0; i < len(text); i++ {
		if text[i] == open {
			depth++
		} else if text[i] == close {
			if depth--; depth == 0 {
				return strings.TrimLeft(text[i+1:], " \t")
			}
		}
	}
	return ""
}

// startsWithAny reports whether a text's first byte is one of chars.
func startsWithAny(text, chars string) bool {
	return text != "" && strings.IndexByte(chars, text[0]) >= 0
}

func isCapitalised(word string) bool { return word != "" && word[0] >= 'A' && word[0] <= 'Z' }

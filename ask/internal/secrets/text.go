package secrets

import (
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/lazy"
)

// normalizer replaces each character with text of the same length in bytes, so that a
// position in a normalized line is also a position in the original.
var normalizer = lazy.Value[*strings.Replacer]{Make: func() *strings.Replacer {
	return strings.NewReplacer(
		"\t", " ", "\r", " ", "\u00a0", "  ",
		"\u2009", "   ", "\u202f", "   ", "\u3000", "   ", "\ufeff", "   ",
		"“", `  "`, "”", `"  `, "‘", "  '", "’", "'  ",
	)
}}

// normalize turns every kind of blank into spaces, and curly quotes into straight ones.
func normalize(line string) string {
	for i := len(line) - len(strings.TrimLeft(line, "\t")); i < len(line); i++ {
		if c := line[i]; c < ' ' || c > '~' {
			return normalizer.Get().Replace(line)
		}
	}
	return strings.ReplaceAll(line, "\t", " ")
}

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isSpace(c byte) bool  { return c == ' ' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

func isIdentifierByte(c byte) bool { return isAlnum(c) || c == '_' }
func isNameByte(c byte) bool       { return isIdentifierByte(c) || c == '-' || c == '.' }

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// byteAt returns text[i], or 0 if i is outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the first position, from i on, whose byte is not in a class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the bytes in a class that end at i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func all(text string, class func(byte) bool) bool { return skip(text, 0, class) == len(text) }

func has(text string, class func(byte) bool) bool {
	return !all(text, func(c byte) bool { return !class(c) })
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool {
		return strings.Contains(text, part)
	})
}

// prefixOf returns the first of prefixes with which text starts, or "".
func prefixOf(text string, prefixes ...string) string {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return prefix
		}
	}
	return ""
}

// A wordList is words in lower case, each with a space on either side.
type wordList string

func (l wordList) has(word string) bool {
	return word != "" && len(word) < 32 &&
		strings.Contains(string(l), " "+strings.ToLower(word)+" ")
}

// splitWords returns the words of a name in lower case, without its digits:
// "db2APIKey" is db, api and key.
func splitWords(name string) (words []string) {
	for i := 0; i < len(name); {
		if !isLetter(name[i]) {
			i++
			continue
		}
		end := skip(name, i, isUpper)
		if end-i <= 1 {
			end = skip(name, end, isLower)
		} else if isLower(byteAt(name, end)) {
			end-- // the last capital starts the next word
		}
		words, i = append(words, strings.ToLower(name[i:end])), end
	}
	return words
}

// A lexState tracks the strings and comments of one line, from left to right. It knows
// nothing of earlier lines, so it takes the inside of a multi-line string for code.
type lexState struct {
	at           int
	quote        byte // the quote of the open string, or 0
	comment      bool
	interpolated bool // inside ${…} or #{…}
}

// inText reports whether the position is in a string or a comment, where an
// unquoted word is no identifier.
func (c lexState) inText() bool { return c.comment || c.quote != 0 && !c.interpolated }

// advance updates the state by reading text up to a later position.
func (c *lexState) advance(text string, to int) {
	for ; c.at < to; c.at++ {
		switch b, before := text[c.at], byteAt(text, c.at-1); {
		case b == '\n':
			*c = lexState{at: c.at}
		case b == '\\' && isOneOf(byteAt(text, c.at+1), `\"'`):
			c.at++
		case b == c.quote:
			c.quote, c.interpolated = 0, false
		case c.quote != 0:
			c.interpolated = b != '}' && (c.interpolated || b == '{' && isOneOf(before, "$#"))
		case opensString(text, c.at):
			c.quote = b
		case b == '/' && before == '/', b == '#' && byteAt(text, c.at+1) == ' ':
			c.comment = true
		}
	}
}

// opensString reports whether a quote at a position opens a string. An apostrophe and a
// Rust lifetime do not.
func opensString(text string, at int) bool {
	if text[at] != '\'' {
		return isQuote(text[at])
	}
	before := byteAt(text, at-1)
	if isOneOf(before, "bfruNEp") { // a prefix, as in b'…' or -p'…'
		return !isAlnum(byteAt(text, at-2))
	}
	return !isAlnum(before) && before != '&' && before != '<'
}

package secrets

// A context follows the strings and comments of a line from left to right. It
// knows nothing of earlier lines, so the inside of a long string looks like code.
type context struct {
	at           int
	quote        byte // of the string that is open, or 0
	comment      bool
	interpolated bool // inside ${…} or #{…}
}

// inText reports whether the position is in a string or a comment, where an
// unquoted word is no identifier.
func (c context) inText() bool { return c.comment || c.quote != 0 && !c.interpolated }

// advance moves to a later position.
func (c *context) advance(text string, to int) {
	for ; c.at < to; c.at++ {
		switch b, before := text[c.at], byteAt(text, c.at-1); {
		case b == '\n':
			*c = context{at: c.at}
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

// opensString tells a quote from an apostrophe and from a Rust lifetime.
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

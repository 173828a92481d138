package secrets

import "strings"

// maxSteps is how many tokens may lie between a name and its value.
const maxSteps = 24

const (
	// connectives join a name to its value in SQL, prose and a few languages.
	connectives wordList = " by is to as or with new "
)

// A walk goes from a credential's name towards its value, a token at a time.
// Each step reports whether the walk goes on.
type walk struct {
	*scanner
	name      string
	nameStart int
	nameGrade grade
	inside    context // where the name stands

	at         int
	grade      grade  // the name's, lowered if the way is indirect
	operator   string // the latest one
	previous   string // the latest word, operator or bracket; "" after a literal
	words      int    // since the latest operator, connectives aside
	depth      int    // of the brackets opened since the name
	quotedName bool   // as in getenv("API_KEY", …)
	labelled   bool   // one of labels has been passed
	skipsFirst bool   // the next literal is a lookup's key or a login's user
	wrapped    bool   // the walk has crossed a line end
	found      bool   // a value has been masked
}

// follow masks the value to which a name leads, if it is a credential's name.
func (s *scanner) follow(name span) {
	w := walk{scanner: s, name: s.text[name.start:name.end], nameStart: name.start, at: name.end}
	switch {
	case byteAt(s.text, name.end) != '(':
		w.nameGrade = gradeOf(w.name)
	case isLoginCall(w.name):
		w.nameGrade, w.skipsFirst = likely, true
	default: // what a method is called on says nothing of its arguments
		w.nameGrade = gradeOf(lastPart(w.name))
	}
	if w.nameGrade == unrelated {
		return
	}
	s.context.advance(s.text, name.start)
	w.inside, w.grade, w.previous = s.context, w.nameGrade, w.name
	w.closeName()
	for range maxSteps {
		if w.at = skip(w.text, w.at, isSpace); w.at == len(w.text) || !w.step() {
			return
		}
	}
}

// closeName passes the quote and the bracket that end a name, as in env["KEY"].
func (w *walk) closeName() {
	if mark := quoteAt(w.text, w.at); mark != "" {
		isOwn := mark[0] == w.inside.quote
		if isOwn || byteAt(w.text, w.nameStart-1) == mark[len(mark)-1] {
			w.at, w.quotedName = w.at+len(mark), true
		}
		if isOwn {
			w.inside.quote = 0
		}
	}
	w.at += len(prefixOf(w.text[w.at:], "]]", "]", "**"))
}

func (w *walk) step() bool {
	rest := w.text[w.at:]
	switch {
	case rest[0] == '\n':
		return w.crossLine()
	case quoteAt(w.text, w.at) != "" && (rest[0] != '\'' || opensString(w.text, w.at)):
		return w.passString()
	case w.expectsBare() && w.maskBare():
		return false
	case isIdentifierByte(rest[0]):
		return w.passWord()
	}
	return w.passMarkup() || w.passPunctuation()
}

// lowerGrade records that the way to the value is indirect.
func (w *walk) lowerGrade() { w.grade = min(w.grade, likely) }

func (w *walk) pass(token string) bool {
	w.at, w.previous = w.at+len(token), token
	return true
}

func (w *walk) passString() bool {
	if w.text[w.at] == w.inside.quote { // the string around the name ends, as in "token=" + t
		return false
	}
	value, end := readQuoted(w.readable(), w.at)
	if w.readEnd = max(w.readEnd, end); value.end == 0 {
		return false
	}
	isQuotation := w.operator == "" && w.words > 0 && w.depth == 0
	isOtherKey := byteAt(w.text, end) == ':' && w.operator != "==" && w.operator != "!="
	if isQuotation || isOtherKey {
		return false
	}
	if w.isFirstOfPair(end) {
		w.at, w.previous = end+1, ","
		return true
	}
	if !w.skipsFirst && w.mask(value, w.stringGrade()) {
		w.found = true
	}
	w.lowerGrade()
	w.at, w.previous, w.skipsFirst = end, "", false
	return !w.found || w.depth > 0 || w.dialect.isProgram() // a program may join on another string
}

// isFirstOfPair reports whether the string that ends at a position belongs to
// the name before this one, as "admin" does in `user, password = "admin", "K"`.
func (w *walk) isFirstOfPair(end int) bool {
	return strings.HasSuffix(w.text[:w.nameStart], ", ") &&
		prefixOf(w.text[skip(w.text, w.nameStart+len(w.name), isSpace):], "= ", ":= ") != "" &&
		w.previous == w.operator && w.depth == 0 && prefixOf(w.text[end:], `, "`, ", '") != ""
}

// stringGrade lowers the grade of a string in backticks where it may be a command.
func (w *walk) stringGrade() grade {
	switch {
	case w.text[w.at] != '`' || w.dialect == program:
		return w.grade
	case w.dialect == prose && w.text[w.at-1] == ' ': // Markdown
		return min(w.grade, likely)
	}
	return possible
}

// mask records a value, or its part before an interpolation, if that is a secret.
func (w *walk) mask(value span, g grade) bool {
	length := secretLength(w.text[value.start:value.end], g)
	if length > 0 {
		w.spans = append(w.spans, span{value.start, value.start + length})
	}
	return length > 0
}

func (w *walk) passWord() bool {
	end := skip(w.text, w.at, isNameByte)
	word := w.text[w.at:end]
	switch {
	case len(word) > maxName, w.found && w.depth == 0:
		return false
	case len(word) <= 2 && quoteAt(w.text, end) != "": // a string's prefix, as in b"…"
		w.at = end
		return true
	case labels.has(word) && w.isLabel(end):
		w.labelled, w.operator, w.words, w.grade = true, "", 0, w.nameGrade
	case connectives.has(word), len(word) == 1 && w.operator == "" && isDigit(word[0]): // as in "secret 0 K"
	case w.passAttribute(end):
		return true
	case w.quotedName && w.operator == "" && w.depth == 0:
		return false // another attribute
	default:
		w.words++
		w.lowerGrade()
	}
	return w.words <= 3 && w.pass(word)
}

// crossLine goes on to the next line if the statement does.
func (w *walk) crossLine() bool {
	before := strings.TrimRight(w.text[:w.at], " ")
	next := strings.TrimLeft(w.text[w.at+1:], " ")
	w.at++
	w.inside = context{}
	if strings.HasSuffix(before, `\`) {
		return true
	}
	if w.dialect == yaml && strings.HasPrefix(w.name, "--") && w.previous == w.name && strings.HasPrefix(next, "- ") {
		w.at = len(w.text) - len(next) + 1 // the next in a list of arguments
		return true
	}
	w.wrapped = true
	if labels.has(firstWord(next)) && !w.found {
		w.operator, w.words = "", 0
		w.quotedName = false
		w.passQuotedLabel()
		return true
	}
	isOpen := w.depth > 0 || w.previous != "" && !isNameByte(w.previous[0]) && !isOneOf(w.previous[0], ")]{")
	return w.dialect != shell && (isOpen || prefixOf(next, "||", "??", "?:", "= ") != "")
}

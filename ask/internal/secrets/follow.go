package secrets

import (
	"slices"
	"strings"
)

// maxSteps is how many tokens may lie between a name and its value.
const maxSteps = 24

const (
	// connectives join a name to its value in SQL, prose and a few languages.
	connectives wordList = " by is to as or with new "
	// The arguments of a call are code, with two exceptions. A lookup's later
	// arguments are defaults, and a converter's argument is the value itself.
	lookups    wordList = " get getenv env environ fetch config property setting lookup var "
	converters wordList = " string str byte bytes secret secure some from fromhex of or else default " +
		"encode hex text array list hash hashpw sensitive field credential credentials auth key password "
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
	found      bool
}

// follow masks the value to which a name leads, if it is a credential's name.
func (s *scanner) follow(name span) {
	w := walk{scanner: s, name: s.text[name.start:name.end], nameStart: name.start, at: name.end}
	w.nameGrade = gradeOf(w.name)
	if byteAt(s.text, name.end) == '(' { // what a method is called on says nothing of its arguments
		if w.nameGrade = gradeOf(lastPart(w.name)); isLoginCall(w.name) {
			w.nameGrade, w.skipsFirst = likely, true
		}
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

// lower records that the way to the value is indirect.
func (w *walk) lower() { w.grade = min(w.grade, likely) }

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
	if w.operator == "" && w.words > 0 && w.depth == 0 || byteAt(w.text, end) == ':' && w.operator != "==" && w.operator != "!=" {
		return false // a quotation in prose, or the key of something else
	}
	if !w.skipsFirst && w.mask(value, w.stringGrade()) {
		w.found = true
	}
	w.lower()
	w.at, w.previous, w.skipsFirst = end, "", false
	return !w.found || w.depth > 0 || w.dialect.isProgram() // which may join another string to it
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
	case connectives.has(word):
	case w.quotedName && w.operator == "" && w.depth == 0:
		return false // another attribute
	default:
		w.words++
		w.lower()
	}
	return w.words <= 3 && w.pass(word)
}

// isLabel tells `value: K` from the type in `password: string`.
func (w *walk) isLabel(end int) bool {
	next := byteAt(w.text, skip(w.text, end, isSpace))
	return isOneOf(next, ":=") && (w.wrapped || w.operator != ":") && w.operator != "=" || w.wrapped && isQuote(next)
}

// passMarkup passes the tags between an XML name and its value.
func (w *walk) passMarkup() bool {
	rest := w.text[w.at:]
	if token := prefixOf(rest, "<![CDATA[", "<value>", "<string>", "<Value>"); token != "" {
		w.operator, w.labelled = ">", true
		return w.pass(token)
	}
	if token := prefixOf(rest, "</key>", "</name>", "</Name>"); token != "" {
		return w.pass(token)
	}
	before := byteAt(w.text, w.nameStart-1)
	if rest[0] == '>' && w.previous == w.name && (before == '<' || before == ':' || w.quotedName) {
		w.operator = ">"
		return w.pass(">")
	}
	return false
}

func (w *walk) passPunctuation() bool {
	rest := w.text[w.at:]
	if token := prefixOf(rest, "{ get; set; }", "{ get; }", "[]", "::", "&'", "\\", "!!str"); token != "" {
		w.at += len(token)
		return true
	}
	if token := prefixOf(rest, "===", "!==", "==", "!=", "||=", "??=", "||", "??", "?:", "?=", "+=",
		":=", "=>", "<-", "=", ":"); token != "" {
		return w.passOperator(token)
	}
	switch token := rest[:1]; token {
	case "(", "[":
		return w.open(token)
	case ")", "]":
		w.depth, w.skipsFirst = max(w.depth-1, 0), false
		return (w.quotedName || w.words > 0) && w.pass(token)
	case ",":
		return w.passComma()
	case "{": // a block of attributes, or braces around a value
		w.lower()
		return (w.quotedName || w.previous == "=") && w.pass(token)
	case "|", ">": // YAML's block scalars, or a template's filter
		return (w.dialect == yaml || w.words > 0 && w.dialect.isProgram()) && w.pass(token+prefixOf(rest[1:], "-"))
	case "+", ".": // joins strings
		return w.operator != "" && w.pass(token)
	case "&", "*", "?", "<", "@":
		w.at++
		return w.dialect != shell && !strings.HasPrefix(rest, "&&") && !strings.HasPrefix(rest, "</")
	case "$":
		return w.dialect.isProgram() && w.pass(token)
	}
	return false
}

func (w *walk) passOperator(token string) bool {
	switch {
	case token == "||" && w.dialect == shell:
		return false
	case token == ":" && byteAt(w.text, w.nameStart-1) == '{': // a default, as in ${PASSWORD:-K}
		token += prefixOf(w.text[w.at+1:], "-")
	case w.words == 0 && !w.found:
	case token == "=" && w.depth == 0 && !w.found && w.words <= 2 && w.followsType():
		w.grade = w.nameGrade
	case token == "=", token == ":" && (w.operator == "" || w.operator == ","):
		return false // the value of some other name
	}
	w.operator, w.words = token, 0
	if strings.Contains(token, "==") || token == "!=" {
		w.operator = token[:2]
	}
	return w.pass(token)
}

// followsType reports whether the words before an equals sign may be the name's type.
func (w *walk) followsType() bool {
	return !w.wrapped && (w.operator == ":" || w.operator == "" && w.text[w.at-1] == ' ')
}

func (w *walk) open(bracket string) bool {
	isCall := bracket == "(" && w.previous != "" && isNameByte(w.previous[len(w.previous)-1])
	if isCall && w.previous != w.name {
		callee := splitWords(lastPart(w.previous))
		w.skipsFirst = slices.ContainsFunc(callee, lookups.has)
		if !w.skipsFirst && !slices.ContainsFunc(callee, converters.has) {
			return false
		}
	} else if bracket == "[" && w.previous != "=" && w.previous != ":" {
		w.skipsFirst = true // an index
	}
	if isCall || bracket == "[" {
		w.lower()
	}
	w.depth++
	return w.dialect != shell && w.pass(bracket)
}

// passComma goes on to the next argument, but not to the next field or parameter.
func (w *walk) passComma() bool {
	isArgument := w.quotedName && isQuote(byteAt(w.text, w.nameStart-1)) && w.operator == ""
	if w.depth == 0 && !isArgument {
		return false
	}
	if w.name != strings.ToUpper(w.name) { // may be one of a list of names
		w.lower()
	}
	w.operator, w.words, w.skipsFirst = ",", 0, false
	w.pass(",")
	w.passQuotedLabel()
	return true
}

// passQuotedLabel passes the "value" of {"name": "API_KEY", "value": K}.
func (w *walk) passQuotedLabel() {
	start := skip(w.text, w.at, isSpace)
	end := skip(w.text, min(start+1, len(w.text)), isLetter)
	if isQuote(byteAt(w.text, start)) && isQuote(byteAt(w.text, end)) && labels.has(w.text[start+1:end]) {
		w.at, w.labelled, w.operator, w.grade = end+1, true, "", w.nameGrade
	}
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

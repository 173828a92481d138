package secrets

import (
	"slices"
	"strings"
)

// maxSteps is how many tokens may lie between a name and its value.
const maxSteps = 24

// connectives join a name to its value in SQL, prose and a few languages.
const connectives wordList = " by is to as or with new "

// A walk goes from a credential's name to its value, one token at a time.
//
// The walk starts just after the name, with the name's grade. Each step looks at the
// next token, and does one of three things:
//
//   - It passes a token that can lie between a name and its value: an operator, a type,
//     a label such as "value:", a wrapper such as "bytes(", or the end of a line whose
//     statement goes on. A token that makes the link less sure lowers the grade.
//   - It masks a literal, if secretLength accepts that at the current grade.
//   - It stops at anything that belongs to other code, such as another name's "=" or
//     the arguments of an ordinary call.
//
// step and the pass methods return whether the walk goes on. After maxSteps it ends anyway.
type walk struct {
	*scanner
	name      string
	nameStart int
	nameGrade grade
	atName    lexState // the string or comment that the name is in

	at             int
	grade          grade  // nameGrade, lowered if the value is reached indirectly
	operator       string // the latest operator
	previous       string // the latest word, operator or bracket; "" after a literal
	wordCount      int    // words since the latest operator, not counting connectives
	depth          int    // brackets opened since the name, and not yet closed
	quotedName     bool   // the name is in quotes, as in getenv("API_KEY", …)
	labelled       bool   // one of labels has been passed
	skipNextString bool   // the next string is a lookup's key or a login's user, and no secret
	crossedLine    bool   // the walk has crossed a line end
	found          bool   // a value has been masked
}

// follow masks the value to which a name leads, if it is a credential's name.
func (s *scanner) follow(name span) {
	w := walk{scanner: s, name: s.text[name.start:name.end], nameStart: name.start, at: name.end}
	switch {
	case byteAt(s.text, name.end) != '(':
		w.nameGrade = gradeOf(w.name)
	case isLoginCall(w.name):
		w.nameGrade, w.skipNextString = likely, true
	default: // in a call, only the method's name counts, and not its receiver's
		w.nameGrade = gradeOf(lastPart(w.name))
	}
	if w.nameGrade == unrelated {
		return
	}
	s.state.advance(s.text, name.start)
	w.atName, w.grade, w.previous = s.state, w.nameGrade, w.name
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
		isOwn := mark[0] == w.atName.quote
		if isOwn || byteAt(w.text, w.nameStart-1) == mark[len(mark)-1] {
			w.at, w.quotedName = w.at+len(mark), true
		}
		if isOwn {
			w.atName.quote = 0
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

// lowerGrade records that the value is reached indirectly, and so is at most likely a secret.
func (w *walk) lowerGrade() { w.grade = min(w.grade, likely) }

func (w *walk) pass(token string) bool {
	w.at, w.previous = w.at+len(token), token
	return true
}

// passString is the step over a quoted string, which it masks if that is a secret.
func (w *walk) passString() bool {
	if w.text[w.at] == w.atName.quote { // the string around the name ends, as in "token=" + t
		return false
	}
	value, end := readQuoted(w.readWindow(), w.at)
	if w.readEnd = max(w.readEnd, end); value.end == 0 {
		return false
	}
	isQuotation := w.operator == "" && w.wordCount > 0 && w.depth == 0
	isOtherKey := byteAt(w.text, end) == ':' && w.operator != "==" && w.operator != "!="
	if isQuotation || isOtherKey {
		return false
	}
	if w.isFirstOfPair(end) {
		w.at, w.previous = end+1, ","
		return true
	}
	if !w.skipNextString && w.mask(value, w.stringGrade()) {
		w.found = true
	}
	w.lowerGrade()
	w.at, w.previous, w.skipNextString = end, "", false
	return !w.found || w.depth > 0 || w.dialect.isProgram() // a program may join on another string
}

// isFirstOfPair reports whether the string that ends at end is the value of the preceding
// name in a multiple assignment, as "admin" is in `user, password = "admin", "K"`.
func (w *walk) isFirstOfPair(end int) bool {
	return strings.HasSuffix(w.text[:w.nameStart], ", ") &&
		prefixOf(w.text[skip(w.text, w.nameStart+len(w.name), isSpace):], "= ", ":= ") != "" &&
		w.previous == w.operator && w.depth == 0 && prefixOf(w.text[end:], `, "`, ", '") != ""
}

// stringGrade returns the grade for the string at w.at. It is lower for a string in
// backticks, in the dialects where that may be a command.
func (w *walk) stringGrade() grade {
	switch {
	case w.text[w.at] != '`' || w.dialect == program:
		return w.grade
	case w.dialect == prose && w.text[w.at-1] == ' ': // Markdown
		return min(w.grade, likely)
	}
	return possible
}

// mask records a value as a secret, and reports whether it is one. Of a value that holds
// code, only the part before the code is recorded.
func (w *walk) mask(value span, g grade) bool {
	length := secretLength(w.text[value.start:value.end], g)
	if length > 0 {
		w.spans = append(w.spans, span{value.start, value.start + length})
	}
	return length > 0
}

// passWord is the step over an identifier. It gives up at the fourth since the last operator.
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
		w.labelled, w.operator, w.wordCount, w.grade = true, "", 0, w.nameGrade
	case connectives.has(word):
	case len(word) == 1 && w.operator == "" && isDigit(word[0]): // as in "secret 0 K"
	case w.passAttribute(end):
		return true
	case w.quotedName && w.operator == "" && w.depth == 0:
		return false // another attribute
	default:
		w.wordCount++
		w.lowerGrade()
	}
	return w.wordCount <= 3 && w.pass(word)
}

// crossLine is the step over a line end. The walk goes on only if the statement does.
func (w *walk) crossLine() bool {
	before := strings.TrimRight(w.text[:w.at], " ")
	next := strings.TrimLeft(w.text[w.at+1:], " ")
	w.at++
	w.atName = lexState{}
	if strings.HasSuffix(before, `\`) {
		return true
	}
	isLoneFlag := w.dialect == yaml && strings.HasPrefix(w.name, "--") && w.previous == w.name
	if isLoneFlag && strings.HasPrefix(next, "- ") {
		w.at = len(w.text) - len(next) + 1 // a flag's value is the next item of the list
		return true
	}
	w.crossedLine = true
	if labels.has(firstWord(next)) && !w.found {
		w.operator, w.wordCount = "", 0
		w.quotedName = false
		w.passQuotedLabel()
		return true
	}
	isOpen := w.depth > 0 ||
		w.previous != "" && !isNameByte(w.previous[0]) && !isOneOf(w.previous[0], ")]{")
	return w.dialect != shell && (isOpen || prefixOf(next, "||", "??", "?:", "= ") != "")
}

const (
	// A walk does not enter a call, unless the function's name has one of these words. A
	// lookup's later arguments are defaults, and a converter's argument is the value itself.
	lookups    wordList = " get getenv env environ fetch config property setting lookup var "
	converters wordList = " string str byte bytes secret secure some from fromhex of or else " +
		"default encode hex text array list hash hashpw sensitive field credential credentials " +
		"auth key password "
)

// passPunctuation is the step of a walk over an operator or a bracket.
func (w *walk) passPunctuation() bool {
	rest := w.text[w.at:]
	ignored := prefixOf(rest, "{ get; set; }", "{ get; }", "[]", "::", "&'", "\\", "!!str", "|_|")
	if ignored != "" {
		w.at += len(ignored)
		return true
	}
	if token := prefixOf(rest, "===", "!==", "==", "!=", "||=", "??=", "||", "??", "?:", "?=", "+=",
		":=", "=>", "<-", "=", ":"); token != "" {
		return w.passOperator(token)
	}
	switch token := rest[:1]; token {
	case "(", "[":
		return w.passOpenBracket(token)
	case ")", "]":
		w.depth, w.skipNextString = max(w.depth-1, 0), false
		return (w.quotedName || w.wordCount > 0) && w.pass(token)
	case ",":
		return w.passComma()
	case "{": // a block of attributes, or braces around a value
		w.lowerGrade()
		return (w.quotedName || w.previous == "=" || isQuote(byteAt(rest, 1))) && w.pass(token)
	case "|", ">": // YAML's block scalars, a table's cells, or a filter in a pipeline
		isBlock := w.dialect == yaml && w.previous == ":"
		isCell := w.dialect == prose && w.previous == w.name &&
			strings.HasSuffix(w.text[:w.nameStart], "| ")
		isFilter := w.dialect.isProgram() && w.wordCount > 0
		return (isBlock || isCell || isFilter) && w.pass(token+prefixOf(rest[1:], "-"))
	case "+", ".": // joins strings
		return w.operator != "" && w.pass(token)
	case "&", "*", "?", "<", "@":
		w.at++
		return w.dialect != shell && prefixOf(rest, "&&", "</") == ""
	case "$":
		return w.dialect.isProgram() && w.pass(token)
	}
	return false
}

// passOperator is the step over an assignment, a comparison or a default.
func (w *walk) passOperator(token string) bool {
	switch {
	case token == "||" && w.dialect == shell:
		return false
	case token == ":" && byteAt(w.text, w.nameStart-1) == '{': // a default, as in ${PASSWORD:-K}
		token += prefixOf(w.text[w.at+1:], "-")
	case w.wordCount == 0 && !w.found:
	case token == "=" && w.depth == 0 && !w.found && w.wordCount <= 2 && w.followsType():
		w.grade = w.nameGrade
	case token == "=", token == ":" && (w.operator == "" || w.operator == ","):
		return false // the value of some other name
	}
	w.operator, w.wordCount = token, 0
	if strings.Contains(token, "==") || token == "!=" {
		w.operator = token[:2]
	}
	return w.pass(token)
}

// followsType reports whether the words before an equals sign may be the name's type.
func (w *walk) followsType() bool {
	return !w.crossedLine && (w.operator == ":" || w.operator == "" && w.text[w.at-1] == ' ')
}

// passOpenBracket is the step over "(" or "[". It stops at a call to an ordinary function.
func (w *walk) passOpenBracket(bracket string) bool {
	isCall := bracket == "(" && w.previous != "" && isNameByte(w.previous[len(w.previous)-1])
	if isCall && w.previous != w.name {
		callee := splitWords(lastPart(w.previous))
		w.skipNextString = slices.ContainsFunc(callee, lookups.has)
		if !w.skipNextString && !slices.ContainsFunc(callee, converters.has) {
			return false
		}
	} else if bracket == "[" && w.previous != "=" && w.previous != ":" {
		w.skipNextString = true // an index
	}
	if isCall || bracket == "[" {
		w.lowerGrade()
	}
	w.depth++
	return w.dialect != shell && w.pass(bracket)
}

// passComma is the step over a comma. The walk goes on to a call's next argument, but not
// to the next field or parameter.
func (w *walk) passComma() bool {
	before := byteAt(w.text, w.nameStart-1)
	isArgument := w.quotedName && isOneOf(before, "\"'`#")
	isTuple := before == '{' && !strings.Contains(w.name, ".")
	isLabelled := labels.has(firstWord(w.text[w.at+1:]))
	if w.depth == 0 && (w.operator != "" || !isArgument && !isTuple && !isLabelled) {
		return false
	}
	if w.name != strings.ToUpper(w.name) { // may be one of a list of names
		w.lowerGrade()
	}
	w.operator, w.wordCount, w.skipNextString = ",", 0, false
	w.pass(",")
	w.passQuotedLabel()
	return true
}

// The next four methods serve formats in which a name and its value are separate
// fields: <add key="ApiKey" value="K"/>, or {"name": "API_KEY", "value": "K"}.

// isLabel reports whether the word that ends at end introduces a value, as in `value: K`,
// rather than being a type, as in `password: string`.
func (w *walk) isLabel(end int) bool {
	next := byteAt(w.text, skip(w.text, end, isSpace))
	mayBeKey := w.depth > 0 || w.operator != "=" && (w.crossedLine || w.operator != ":")
	return isOneOf(next, ":=") && mayBeKey || w.crossedLine && isQuote(next)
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

// passAttribute passes an XML attribute, or its namespace, that follows a quoted name in
// a tag. end is where the attribute's own name ends.
func (w *walk) passAttribute(end int) bool {
	if !w.quotedName || w.operator != "" || w.depth > 0 {
		return false
	}
	if byteAt(w.text, end) == ':' && isLetter(byteAt(w.text, end+1)) {
		w.at = end + 1
		return true
	}
	if byteAt(w.text, end) != '=' || byteAt(w.text, end+1) != '"' {
		return false
	}
	_, w.at = readQuoted(w.text[:min(end+maxNested, len(w.text))], end+1)
	w.at = max(w.at, end+1)
	return true
}

// passQuotedLabel passes the "value" of {"name": "API_KEY", "value": K}.
func (w *walk) passQuotedLabel() {
	start := skip(w.text, w.at, isSpace)
	end := skip(w.text, min(start+1, len(w.text)), isLetter)
	isQuoted := isQuote(byteAt(w.text, start)) && isQuote(byteAt(w.text, end))
	if isQuoted && labels.has(w.text[start+1:end]) {
		w.at, w.labelled, w.operator, w.grade = end+1, true, "", w.nameGrade
	}
}

const (
	// maxEscapes is how many backslashes may precede a quote: three in a string
	// that is itself within two others.
	maxEscapes = 3
	// maxNested is how many bytes are read of a value that starts within an earlier value.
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

// readQuoted returns the content of the string that opens at a position, and where the
// string ends. The content is the zero span if the string is not closed on its line.
func readQuoted(text string, at int) (content span, end int) {
	mark := prefixOf(text[at:], `"""`, "'''")
	if mark == "" {
		mark = quoteAt(text, at)
	}
	start := at + len(mark)
	for i := start; i < len(text) && text[i] != '\n'; i++ {
		if mark == "'" && strings.HasPrefix(text[i:], "''") && i > start {
			i++ // a doubled quote, as in SQL
		} else if strings.HasPrefix(text[i:], mark) {
			return span{start, i}, i + len(mark)
		} else if text[i] == '\\' {
			i++
		}
		end = i
	}
	return span{}, end
}

// readWindow returns the text up to the furthest point that a value at w.at may reach.
// See maxNested.
func (w *walk) readWindow() string {
	if w.at < w.readEnd {
		return w.text[:min(w.at+maxNested, len(w.text))]
	}
	return w.text
}

// expectsBare reports whether an unquoted value could start here.
func (w *walk) expectsBare() bool {
	if w.wordCount > 0 || w.depth > 0 || w.found || w.previous == "to" ||
		isOneOf(w.text[w.at-1], "&*?<@+.") {
		return false
	}
	afterName := w.text[w.nameStart+len(w.name):]
	if strings.HasPrefix(afterName, "= ") && (w.dialect == shell || w.dialect == yaml) {
		return false // an empty value, and then a command
	}
	switch w.operator {
	case "":
		return !w.quotedName && w.text[w.at-1] == ' ' &&
			!isOneOf(w.text[w.at], "=:(<{[|?") && !w.isOperator()
	case "=", ":", ":-", ":=", "?=", ">":
		return true
	}
	return false
}

func (w *walk) isOperator() bool { return prefixOf(w.text[w.at:], "!=", "+=", "->") != "" }

// maskBare masks the unquoted value at w.at, and reports whether there was a secret one.
func (w *walk) maskBare() bool {
	text := w.readWindow()
	value := span{w.at, bareEnd(text, w.at, w.bareStops())}
	w.readEnd = max(w.readEnd, value.end)
	word, rest := w.text[value.start:value.end], w.text[value.end:]
	if word == "" || value.end == len(text) && rest != "" || isCodeWord(word, rest) {
		return false
	}
	isNextStatement := w.crossedLine && !w.labelled && !w.isAloneOnLine(word, rest)
	if isNextStatement || labels.has(firstWord(word)) || w.refersElsewhere(word) {
		return false
	}
	return w.mask(value, w.bareGrade(rest))
}

// refersElsewhere reports whether an unquoted word names a value instead of being one.
// In a setting, my_secret_password is just a poor password. The exception is a setting
// called "secret", whose value is commonly the name of a Kubernetes Secret.
func (w *walk) refersElsewhere(word string) bool {
	isLiteral := !has(w.name, isLower) || w.isSetting() && !strings.HasSuffix(w.name, "ecret")
	mayBePassword := has(word, isDigit) && strings.Contains(word, "-")
	return isMember(word) || !isLiteral && isCredentialName(word) && !mayBePassword
}

// isAloneOnLine reports whether a word is a value with a line to itself.
func (w *walk) isAloneOnLine(word, rest string) bool {
	isIndented := w.text[w.at-1] == ' '
	return isIndented && strings.TrimSpace(rest) == "" &&
		!strings.HasSuffix(word, ":") && w.operator != "="
}

// isSetting reports whether the value is that of a line of configuration, where
// only a space ends it.
func (w *walk) isSetting() bool {
	lineStart := skipBack(w.text, w.nameStart, func(c byte) bool { return isOneOf(c, ` -#"'`) })
	startsLine := lineStart == 0 || w.text[lineStart-1] == '\n'
	if w.dialect == yaml {
		return w.operator == ":" && (startsLine || w.labelled && w.crossedLine)
	}
	return w.dialect == settings && startsLine && w.operator != ""
}

// bareStops returns the bytes, other than a space, that end an unquoted value.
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

// isCodeWord reports whether a word is a function that is called, or a string's prefix
// such as the b of b"…".
func isCodeWord(word, rest string) bool {
	return strings.HasPrefix(rest, "(") || len(word) <= 2 && isQuote(byteAt(rest, 0))
}

// bareGrade returns the grade for the unquoted value that rest follows. It is lower
// wherever such a word may be an identifier or prose.
func (w *walk) bareGrade(rest string) grade {
	isTight := w.text[w.at-1] != ' ' && w.operator != ":" && w.operator != ""
	isDefault := w.operator[:min(len(w.operator), 1)] == ":" && w.text[w.at-1] != ' ' &&
		strings.HasSuffix(w.text[:w.nameStart], "${")
	rest = strings.TrimLeft(rest, " ")
	switch {
	case isDefault && w.atName.quote != '`':
		return w.grade
	case w.dialect.isProgram() && !w.atName.inText():
		return possible
	case w.operator == ">" && rest != "" && !isOneOf(rest[0], "<]"): // the first word of several
	case isTight, w.name[0] == '-' && w.operator == "":
		return w.grade
	case w.isSetting() && (rest == "" || isOneOf(rest[0], "#;")):
		return w.grade
	}
	return min(w.grade, likely)
}

package secrets

import (
	"slices"
	"strings"
)

const (
	// The arguments of a call are code, with two exceptions. A lookup's later
	// arguments are defaults, and a converter's argument is the value itself.
	lookups    wordList = " get getenv env environ fetch config property setting lookup var "
	converters wordList = " string str byte bytes secret secure some from fromhex of or else default " +
		"encode hex text array list hash hashpw sensitive field credential credentials auth key password "
)

// passPunctuation is the step of a walk over an operator or a bracket.
func (w *walk) passPunctuation() bool {
	rest := w.text[w.at:]
	if token := prefixOf(rest, "{ get; set; }", "{ get; }", "[]", "::", "&'", "\\", "!!str", "|_|"); token != "" {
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
		w.lowerGrade()
		return (w.quotedName || w.previous == "=" || isQuote(byteAt(rest, 1))) && w.pass(token)
	case "|", ">": // YAML's block scalars, a table's cells, or a filter in a pipeline
		isBlock := w.dialect == yaml && w.previous == ":"
		isCell := w.dialect == prose && w.previous == w.name && strings.HasSuffix(w.text[:w.nameStart], "| ")
		isFilter := w.dialect.isProgram() && w.words > 0
		return (isBlock || isCell || isFilter) && w.pass(token+prefixOf(rest[1:], "-"))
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
		w.lowerGrade()
	}
	w.depth++
	return w.dialect != shell && w.pass(bracket)
}

// passComma goes on to the next argument, but not to the next field or parameter.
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
	w.operator, w.words, w.skipsFirst = ",", 0, false
	w.pass(",")
	w.passQuotedLabel()
	return true
}

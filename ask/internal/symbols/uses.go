package symbols

import "strings"

// A form is how a name is written where it is used.
type form int

const (
	bare     form = iota // name
	selected             // x.name or x::name, where x may be a package
	chained              // a.x.name or x().name, where x cannot be a package
	key                  // name: value
)

// A use is a name in code, other than where it is declared.
type use struct {
	file *file
	line int
	name string
	// alias is the word on the line, if the file imports name under another name.
	alias string
	form  form
	// qualifier is the x of the forms above. It is empty if that is on another line.
	qualifier string
	isCall    bool
}

// uses returns the names on line n, other than keywords and the name that the line declares.
func (f *file) uses(n int) (all []use) {
	code, d := f.code(n), f.declaration(n)
	for i, name := range words(code) {
		if d != nil && name == d.name && d.kind != extension && !strings.HasSuffix(code[:i], ".") {
			d = nil // any later occurrence is a use
			continue
		}
		u := f.readUse(n, code[:i], name, code[i+len(name):])
		if isName(name) && (!keywords.has(name) || u.form == selected || u.form == chained) {
			all = append(all, u)
		}
	}
	return all
}

// readUse works out a name's form from the code before and after it on line n.
func (f *file) readUse(n int, before, name, after string) use {
	arguments := skipBrackets(strings.TrimLeft(after, "!:"), '<', '>')
	u := use{file: f, line: n, name: name, isCall: strings.HasPrefix(arguments, "(")}
	holder, isSelected := strings.CutSuffix(before, "::")
	if isSelected && f.language == java { // a method reference
		u.isCall = true
	} else if !isSelected && !strings.HasSuffix(before, "..") {
		holder, isSelected = strings.CutSuffix(before, ".")
	}
	switch holder = strings.TrimRight(holder, "?!"); {
	case isSelected:
		u.form, u.qualifier = selected, lastWord(holder)
		if u.qualifier == "" {
			u.form, u.qualifier = chained, callee(holder)
		} else if rest := strings.TrimSuffix(holder, u.qualifier); endsInOneDot(rest) {
			u.form = chained
		}
	case before == "" && f.language == golang && strings.HasSuffix(f.code(n-1), "."),
		f.isMarkup(before, name, after):
		u.form = chained
	case f.isKey(before, after):
		u.form = key
	}
	return u
}

// endsInOneDot reports whether code ends in a selector's dot, and not in ".." or "...".
func endsInOneDot(code string) bool {
	return strings.HasSuffix(code, ".") && !strings.HasSuffix(code, "..")
}

// isKey reports whether the code around a name makes it a key in a literal: {name: value}.
func (f *file) isKey(before, after string) bool {
	hasColon := strings.HasPrefix(after, ":") && !startsWithAny(after[1:], ":=")
	if !hasColon || f.language == python || f.language == java {
		return false
	}
	before = strings.TrimSpace(before)
	return before == "" ||
		startsWithAny(before[len(before)-1:], "{,") && !strings.HasPrefix(before, "case ")
}

// isMarkup reports whether a name is a plain tag or an attribute in JSX, both
// of which are declared as members of some type.
func (f *file) isMarkup(before, name, after string) bool {
	isTag := strings.HasSuffix(before, "<") && lastWord(before[:len(before)-1]) == "" &&
		!isCapitalised(name)
	isAttribute := strings.HasPrefix(after, "=") && startsWithAny(after[1:], `"'{`)
	return (isTag || isAttribute) && strings.HasSuffix(f.doc.Path, "sx")
}

// callee returns the f of code that ends in "f(…)" or "f[…]".
func callee(code string) string {
	for i, depth := len(code)-1, 0; i >= 0; i-- {
		switch code[i] {
		case ')', ']', '}':
			depth++
		case '(', '[', '{':
			depth--
		}
		if depth <= 0 {
			return lastWord(code[:i])
		}
	}
	return ""
}

// originLines is how many lines above a use are searched for its qualifier's origin.
const originLines = 100

// origin returns the code that gives a use's qualifier its value or its type:
// the nearest such line above, or else the first in the file.
func (u use) origin() string {
	f, x := u.file, u.qualifier
	if x == "" || selfWords.has(x) {
		return ""
	}
	for n := u.line; n > max(0, u.line-originLines); n-- {
		if hasWord(f.text.Lines[n-1], x) && f.binds(f.code(n), x) {
			return f.code(n)
		}
	}
	for _, n := range f.linesWith(x) {
		if f.binds(f.code(n), x) {
			return f.code(n)
		}
	}
	return ""
}

// binds reports whether code looks as if it declares or assigns a variable.
func (f *file) binds(code, name string) bool {
	at := indexWord(code, name)
	if at < 0 {
		return false
	}
	before, after := strings.TrimSpace(code[:at]), strings.TrimLeft(code[at+len(name):], " \t?")
	switch {
	case assigns(after):
		return true
	case f.language == golang:
		isAssignedWithOthers := strings.HasPrefix(after, ",") && strings.Contains(after, ":=")
		return firstWord(after) != "" || strings.HasPrefix(after, "*") || isAssignedWithOthers
	case f.language == java:
		followsType := isCapitalised(lastWord(before)) || strings.HasSuffix(before, ">")
		return followsType && startsWithAny(after, ",;)")
	}
	return false
}

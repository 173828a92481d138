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
	// alias is what the line has in place of name, if the file renames that on import.
	alias string
	form  form
	// qualifier is the x of the forms above. It is empty if that is on another line.
	qualifier string
	isCall    bool
}

// uses returns the names on line n.
func (f *file) uses(n int) (all []use) {
	code, d := f.code(n), f.declaration(n)
	for i, name := range words(code) {
		if d != nil && name == d.name && d.kind != extension && !strings.HasSuffix(code[:i], ".") {
			d = nil
		} else if u := f.readUse(n, code[:i], name, code[i+len(name):]); isName(name) && (!keywords.has(name) || u.form == selected || u.form == chained) {
			all = append(all, u)
		}
	}
	return all
}

func (f *file) readUse(n int, before, name, after string) use {
	u := use{file: f, line: n, name: name, isCall: strings.HasPrefix(skipBrackets(strings.TrimLeft(after, "!:"), '<', '>'), "(")}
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
		} else if strings.HasSuffix(holder, "."+u.qualifier) && !strings.HasSuffix(holder, ".."+u.qualifier) {
			u.form = chained
		}
	case before == "" && f.language == golang && strings.HasSuffix(f.code(n-1), "."), f.isMarkup(before, name, after):
		u.form = chained
	case strings.HasPrefix(after, ":") && !startsWithAny(after[1:], ":=") && f.language != python && f.language != java:
		if before = strings.TrimSpace(before); before == "" || startsWithAny(before[len(before)-1:], "{,") && !strings.HasPrefix(before, "case ") {
			u.form = key
		}
	}
	return u
}

// isMarkup reports whether a name is a plain tag or an attribute in JSX, both
// of which are declared as members of some type.
func (f *file) isMarkup(before, name, after string) bool {
	isTag := strings.HasSuffix(before, "<") && lastWord(before[:len(before)-1]) == "" && !isCapitalised(name)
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

// originLines is how far above a use its qualifier is first sought.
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
		return firstWord(after) != "" || strings.HasPrefix(after, "*") || strings.HasPrefix(after, ",") && strings.Contains(after, ":=")
	case f.language == java:
		return startsWithAny(after, ",;)") && (isCapitalised(lastWord(before)) || strings.HasSuffix(before, ">"))
	}
	return false
}

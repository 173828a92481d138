package symbols

import (
	"slices"
	"strings"
)

// A kind is what a line declares.
type kind int

const (
	value kind = iota
	function
	class // or any other type
	// An extension, which is Rust's impl, adds members to the type that it names.
	extension
	// A group, such as Go's "const (", holds declarations as the top level does.
	group
)

// A declaration is a line that gives something a name.
type declaration struct {
	file *file
	line int
	name string
	kind kind
	// owner is the name of the type that has this member, or "".
	owner string
	// scope is the first line of the block that a local declaration is visible in, or 0.
	scope int
}

// A symbol identifies what is declared. Overloads share one, as do the old and new versions
// of a declaration.
type symbol struct{ path, owner, name string }

func (d *declaration) symbol() symbol { return symbol{d.file.doc.Path, d.owner, d.name} }

// isNamed reports whether other code can refer to what d declares.
func (d *declaration) isNamed() bool { return d != nil && d.kind <= class && isName(d.name) }

func isName(word string) bool {
	return word != "" && word != "_" &&
		!startsWithAny(word, "0123456789") && !strings.Contains(word, maskByte)
}

// declaration returns what line n declares, or nil.
func (f *file) declaration(n int) *declaration { return f.declarationAt(n, maxDepth) }

// declarationAt is declaration with a limit on how many enclosing blocks are read.
func (f *file) declarationAt(n, depth int) *declaration {
	d, known := f.declared[n]
	if known || depth <= 0 || f.language == unknown {
		return d
	}
	if f.code(n) != "" && f.opens[n] == "" && !f.continues(n) {
		parent := f.parent(n)
		if d = f.parse(f.code(n), parent, f.declarationAt(parent, depth-1)); d != nil {
			d.file, d.line = f, n
		}
		f.declared[n] = d
	}
	return d
}

// parse returns what a line of code declares, or nil. parent is the line that opens the
// enclosing block, and around is what that line declares, if anything.
//
// The same text means different things in different places. At the top level or in a group,
// any declaration counts. Directly inside a type, a line is a member, even with no keyword.
// Inside a function only functions and types count, along with the fields that a
// constructor sets and the variables of a JavaScript test.
func (f *file) parse(code string, parent int, around *declaration) *declaration {
	code = skipModifiers(skipAnnotations(code))
	d := f.parseKeyword(code)
	switch {
	case parent == 0, around != nil && around.kind == group:
		if d == nil {
			d = f.parseTopLevel(code, parent > 0)
		} else if around != nil && around.name == "tests" {
			d.scope = parent // Rust keeps a file's tests in a module of this name
		}
	case around != nil && f.holdsMembers(around):
		if d == nil || f.language == golang {
			d = f.parseMember(code)
		}
		if d != nil {
			d.owner, d.scope = around.name, around.scope
		}
	case around != nil && isConstructor(around) && selfWords.has(firstWord(code)):
		field, rest := cutWord(strings.TrimPrefix(code[len(firstWord(code)):], "."))
		if assigns(rest) {
			return &declaration{name: field, owner: around.owner}
		}
	case d != nil && (d.kind != value || f.language == javascript && f.isTest) && d.kind != group:
		d.scope = parent
	default:
		return nil
	}
	return d
}

// holdsMembers reports whether the lines directly inside d declare its members.
func (f *file) holdsMembers(d *declaration) bool {
	isObject := f.language == javascript && d.kind == value &&
		strings.HasSuffix(f.code(d.line), "= {")
	return d.kind == class || d.kind == extension || isObject
}

func isConstructor(d *declaration) bool {
	isJavaConstructor := d.file.language == java && d.name == d.owner
	return d.owner != "" && (d.name == "__init__" || d.name == "constructor" || isJavaConstructor)
}

// parseKeyword reads a declaration that starts with a word such as func or class.
func (f *file) parseKeyword(code string) *declaration {
	keyword, rest := cutWord(code)
	d := &declaration{name: firstWord(rest)}
	switch {
	case f.language == golang && rest == "(" && (valueWords.has(keyword) || keyword == "type"),
		f.language == rust && keyword == "mod",
		f.language == python && slices.Contains([]string{"if", "else", "try", "except"}, keyword):
		d.kind = group
		return d
	case f.language == rust && keyword == "impl":
		rest = skipBrackets(rest, '<', '>')
		if _, target, isTrait := strings.Cut(rest, " for "); isTrait {
			rest = target
		}
		d.kind, d.name = extension, typeName(rest)
	case keyword == "func" && strings.HasPrefix(rest, "("):
		receiver, _, _ := strings.Cut(rest, ")")
		name, after := cutWord(skipBrackets(rest, '(', ')'))
		if !strings.HasPrefix(after, "(") {
			return nil
		}
		d.kind, d.name, d.owner = function, name, typeName(receiver)
	case functionWords.has(keyword):
		d.kind, d.name = function, firstWord(strings.TrimLeft(rest, "*! "))
	case typeWords.has(keyword):
		d.kind = class
	case !valueWords.has(keyword), f.language == java, f.language == rust && keyword == "let":
		return nil
	case f.language == javascript && holdsFunction(rest):
		d.kind = function
	}
	if d.name == "" {
		return nil
	}
	return d
}

// parseTopLevel reads a declaration that has no keyword, and is no member.
func (f *file) parseTopLevel(code string, inGroup bool) *declaration {
	name, rest := cutWord(code)
	switch {
	case f.language == golang && inGroup && (hasWord(rest, "struct") || hasWord(rest, "interface")):
		return &declaration{name: name, kind: class}
	case f.language == golang && inGroup, f.language == python && assigns(rest):
		return &declaration{name: name}
	case f.language == javascript:
		return parseCommonJS(code, inGroup)
	}
	return nil
}

// parseCommonJS reads JavaScript that declares by assigning to a prototype or to exports.
// inGroup says that the line is inside "module.exports = {".
func parseCommonJS(code string, inGroup bool) *declaration {
	target, rest, _ := strings.Cut(code, " = ")
	holder, _, isMethod := strings.Cut(target, ".prototype.")
	switch {
	case isMethod:
		return &declaration{name: lastWord(target), kind: function, owner: holder}
	case target == "module.exports" && rest == "{":
		return &declaration{kind: group}
	case strings.Contains(target, "exports.") && holdsFunction("= "+rest),
		inGroup && strings.HasSuffix(code, "{"):
		name := lastWord(target[:strings.IndexAny(target+"(", "(:")])
		return &declaration{name: name, kind: function}
	}
	return nil
}

// parseMember reads a field, a method or an enum's constant that has no keyword.
func (f *file) parseMember(code string) *declaration {
	name, rest := cutWord(strings.TrimPrefix(code, "*"))
	if f.language == java { // in Java the type comes before the name
		end := strings.IndexAny(code+";", "(=;{")
		name, rest = lastWord(strings.TrimRight(code[:end], " ,")), code[end:]
	}
	switch {
	case name == "", name == "static" && f.language == java, f.language == python && !assigns(rest):
		return nil
	case f.language == javascript && !startsWithAny(rest+";", "(<:=?!,;"):
		return nil
	case startsWithAny(rest, "(<") && f.language != rust,
		f.language == javascript && holdsFunction(rest):
		return &declaration{name: name, kind: function}
	}
	return &declaration{name: name}
}

// assigns reports whether the code after a name gives it a value or a type.
func assigns(rest string) bool {
	return startsWithAny(rest, ":=") && rest != ":" &&
		!strings.HasPrefix(rest, "==") && !strings.HasPrefix(rest, "::")
}

// holdsFunction reports whether the JavaScript after a name assigns a function to it. The
// line may end at the bracket that opens the function's parameters.
func holdsFunction(rest string) bool {
	_, value, _ := strings.Cut(rest, "= ")
	value = strings.TrimPrefix(value, "async ")
	word, after := cutWord(value)
	if strings.HasPrefix(value, "(") {
		return value == "(" || strings.Contains(value, "=>") || strings.HasSuffix(value, "{")
	}
	return word == "function" || strings.HasPrefix(after, "=>") || strings.HasPrefix(value, "<")
}

// typeName finds the T in code such as "(s *T[K]" or "&'a path::T<K> {".
func typeName(code string) string {
	code, _, _ = strings.Cut(code, " where")
	return lastWord(strings.TrimSpace(code[:strings.IndexAny(code+"{", "[<{")]))
}

// skipAnnotations drops the annotations, such as @a.b(c), at the start of a line.
func skipAnnotations(code string) string {
	for strings.HasPrefix(code, "@") || strings.HasPrefix(code, ".") {
		word, rest := cutWord(code[1:])
		if word == "interface" {
			return code[1:]
		}
		code = skipBrackets(rest, '(', ')')
	}
	return code
}

// skipModifiers drops leading words such as "public". A modifier must be followed by
// another word, which distinguishes it from a method called get. "const" and "static" are
// kept where they are the keyword that declares a value.
func skipModifiers(code string) string {
	for {
		word, rest := cutWord(code)
		if word == "pub" {
			rest = skipBrackets(rest, '(', ')')
		} else if word == "extern" {
			rest = strings.TrimLeft(rest, `" `)
		}
		next, after := cutWord(rest)
		isKeywordNext := functionWords.has(next) || modifiers.has(next) || next == "enum"
		isValue := valueWords.has(word) && !isKeywordNext &&
			(word == "const" || startsWithAny(after, ":"))
		if !modifiers.has(word) || next == "" || isValue {
			return code
		}
		code = rest
	}
}

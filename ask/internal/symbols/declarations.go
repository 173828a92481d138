package symbols

import "strings"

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
	// owner is the type that it is a member of, if any.
	owner string
	// scope is the line that opens the block outside which it is unknown, or 0.
	scope int
}

// A symbol is what is declared, whichever overload or version of its file does so.
type symbol struct{ path, owner, name string }

func (d *declaration) symbol() symbol { return symbol{d.file.doc.Path, d.owner, d.name} }

// isNamed reports whether other code can refer to what d declares.
func (d *declaration) isNamed() bool { return d != nil && d.kind <= class && isName(d.name) }

func isName(word string) bool {
	return word != "" && word != "_" && !startsWithAny(word, "0123456789") && !strings.Contains(word, maskByte)
}

// declaration returns what line n declares, or nil.
func (f *file) declaration(n int) *declaration { return f.declarationAt(n, maxDepth) }

func (f *file) declarationAt(n, depth int) *declaration {
	d, known := f.declared[n]
	if !known && depth > 0 && f.language != unknown && f.code(n) != "" && f.opens[n] == "" && !f.continues(n) {
		parent := f.parent(n)
		if d = f.parse(f.code(n), parent, f.declarationAt(parent, depth-1)); d != nil {
			d.file, d.line = f, n
		}
		f.declared[n] = d
	}
	return d
}

// parse reads a line of code in the block that the line parent opens, which
// declares around, or nothing. Inside a function only functions and types
// count, and the fields that a constructor sets.
func (f *file) parse(code string, parent int, around *declaration) *declaration {
	code = skipModifiers(skipAnnotations(code))
	d := f.parseKeyword(code)
	switch {
	case parent == 0, around != nil && around.kind == group:
		if d == nil {
			d = f.parseTopLevel(code, parent > 0)
		} else if around != nil && around.name == "tests" { // Rust keeps them in a module of the file
			d.scope = parent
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

func (f *file) holdsMembers(d *declaration) bool {
	isObject := f.language == javascript && d.kind == value && strings.HasSuffix(f.code(d.line), "= {")
	return d.kind == class || d.kind == extension || isObject
}

func isConstructor(d *declaration) bool {
	return d.owner != "" && (d.name == "__init__" || d.name == "constructor" || d.name == d.owner && d.file.language == java)
}

// parseKeyword reads a declaration that starts with a word such as func or class.
func (f *file) parseKeyword(code string) *declaration {
	keyword, rest := cutWord(code)
	d := &declaration{name: firstWord(rest)}
	switch {
	case f.language == golang && rest == "(" && (valueWords.has(keyword) || keyword == "type"),
		f.language == rust && keyword == "mod",
		f.language == python && (keyword == "if" || keyword == "else" || keyword == "try" || keyword == "except"):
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
		target, rest, _ := strings.Cut(code, " = ")
		if holder, _, ok := strings.Cut(target, ".prototype."); ok {
			return &declaration{name: lastWord(target), kind: function, owner: holder}
		} else if target == "module.exports" && rest == "{" {
			return &declaration{kind: group}
		} else if strings.Contains(target, "exports.") && holdsFunction("= "+rest) || inGroup && strings.HasSuffix(code, "{") {
			return &declaration{name: lastWord(target[:strings.IndexAny(target+"(", "(:")]), kind: function}
		}
	}
	return nil
}

// parseMember reads a field, a method or an enum's constant that has no keyword.
func (f *file) parseMember(code string) *declaration {
	name, rest := cutWord(strings.TrimPrefix(code, "*"))
	if f.language == java { // where the type comes first
		end := strings.IndexAny(code+";", "(=;{")
		name, rest = lastWord(strings.TrimRight(code[:end], " ,")), code[end:]
	}
	switch {
	case name == "", name == "static" && f.language == java, f.language == python && !assigns(rest):
		return nil
	case f.language == javascript && !startsWithAny(rest+";", "(<:=?!,;"):
		return nil
	case startsWithAny(rest, "(<") && f.language != rust, f.language == javascript && holdsFunction(rest):
		return &declaration{name: name, kind: function}
	}
	return &declaration{name: name}
}

// assigns reports whether the code after a name gives it a value or a type.
func assigns(rest string) bool {
	return startsWithAny(rest, ":=") && !strings.HasPrefix(rest, "==") && !strings.HasPrefix(rest, "::") && rest != ":"
}

// holdsFunction reports whether the code after a name in JavaScript gives it a
// function, of which the line may show only the opening bracket.
func holdsFunction(rest string) bool {
	_, value, _ := strings.Cut(rest, "= ")
	value = strings.TrimPrefix(value, "async ")
	word, after := cutWord(value)
	return word == "function" || strings.HasPrefix(after, "=>") || value == "(" || strings.HasPrefix(value, "<") ||
		strings.HasPrefix(value, "(") && (strings.Contains(value, "=>") || strings.HasSuffix(value, "{"))
}

// typeName finds the T in code such as "(s *T[K]" or "&'a path::T<K> {".
func typeName(code string) string {
	code, _, _ = strings.Cut(code, " where")
	return lastWord(strings.TrimSpace(code[:strings.IndexAny(code+"{", "[<{")]))
}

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

// skipModifiers drops words such as "public". A modifier is followed by a word,
// which tells it from a method called get. Const and static are kept where
// they are what declares.
func skipModifiers(code string) string {
	for {
		word, rest := cutWord(code)
		if word == "pub" {
			rest = skipBrackets(rest, '(', ')')
		} else if word == "extern" {
			rest = strings.TrimLeft(rest, `" `)
		}
		next, after := cutWord(rest)
		isValue := valueWords.has(word) && !functionWords.has(next) && !modifiers.has(next) && next != "enum" && (word == "const" || startsWithAny(after, ":"))
		if !modifiers.has(word) || next == "" || isValue {
			return code
		}
		code = rest
	}
}

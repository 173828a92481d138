package symbols

import (
	"path"
	"slices"
	"strings"
)

// A language holds the few facts about a syntax that are needed to blank its strings and
// comments. A file in an unknown language is outlined by its indentation alone.
type language struct {
	// comment starts a comment that ends with its line.
	comment string
	// spans are the delimiters that open a string or comment which can run over several lines.
	spans []string
	// sharesDirectory is true where a directory's files need not import each other.
	sharesDirectory bool
}

var (
	unknown    = &language{}
	golang     = &language{"//", []string{"/*", "`"}, true}
	python     = &language{"#", []string{`"""`, "'''"}, false}
	javascript = &language{"//", []string{"/*", "`"}, false} // and TypeScript
	java       = &language{"//", []string{"/*", `"""`}, true}
	rust       = &language{"//", []string{"/*", `r#"`, `"`}, false}
)

func languageOf(file string) *language {
	switch strings.ToLower(path.Ext(file)) {
	case ".go":
		return golang
	case ".py", ".pyi":
		return python
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		return javascript
	case ".java":
		return java
	case ".rs":
		return rust
	}
	return unknown
}

// These words mean much the same in every language that has them.
var (
	functionWords = wordSet{"func", "def", "fn", "function", "macro_rules"}
	typeWords     = wordSet{
		"class", "struct", "interface", "enum", "trait", "type", "union", "record", "namespace",
	}
	valueWords = wordSet{"const", "let", "var", "static"}
	modifiers  = wordSet{
		"export", "default", "declare", "pub", "async", "unsafe", "extern", "public", "private",
		"protected", "final", "abstract", "sealed", "readonly", "override", "synchronized",
		"native", "transient", "volatile", "static", "const", "mut", "get", "set",
	}
	selfWords = wordSet{"self", "this", "cls", "Self"}
	// keywords count as names only after a dot. The list need not be complete,
	// since a word that nothing declares matches nothing.
	keywords = wordSet{
		"if", "else", "elif", "for", "while", "do", "switch", "case", "break", "continue",
		"return", "yield", "await", "try", "catch", "except", "finally", "raise", "throw",
		"import", "from", "as", "in", "is", "not", "and", "or", "func", "def", "fn", "function",
		"class", "struct", "interface", "const", "let", "var", "pub", "use", "impl", "self",
		"this", "cls", "Self", "super", "nil", "null", "None", "true", "false", "True", "False",
	}
)

// A wordSet is a short list of words. Unlike a map, it costs nothing when the program starts.
type wordSet []string

func (s wordSet) has(word string) bool { return slices.Contains(s, word) }

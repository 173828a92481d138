package symbols

import (
	"path"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/secrets"
)

const (
	// A line over maxCodeBytes is taken for minified code or data, and no names are read from it.
	maxCodeBytes = 1000
	// maskByte replaces a mask in a line's code. It counts as a letter, and a word that holds
	// it is no name, so masking cannot make a name out of half a word.
	maskByte = "\xff"
)

// A file is one version of a source file. Its lines are numbered from 1.
//
// Masking is the slow step, so a line is masked only when it is first needed. The unmasked
// text is used only to measure indentation, and to skip lines that cannot matter: a word
// that is not in the unmasked line cannot be in the masked one.
type file struct {
	doc      excerpt.Document
	language *language
	dir      string
	isTest   bool

	// outline sets these.
	text    *excerpt.Text
	indents []int32        // by line
	opens   map[int]string // for a line that starts in a string or comment, what closes it

	// These cache the results of methods.
	codes             map[int]string       // code
	parents           map[int]int          // parent
	declared          map[int]*declaration // declaration
	mentions          map[string][]int     // linesWith
	imports           *imports             // importTable
	exportedByDefault *string              // defaultName
}

func newFile(doc excerpt.Document) *file {
	return &file{
		doc:      doc,
		language: languageOf(doc.Path),
		dir:      path.Dir(doc.Path),
		isTest:   excerpt.ClassOf(doc.Path) == excerpt.ClassTest,
	}
}

// fileOf returns a file that shares a diff's Text, so that key blocks are masked only once.
func fileOf(text *excerpt.Text) *file {
	f := newFile(text.Document)
	f.text = text
	return f
}

// outline measures each line's indentation, and follows strings and comments
// from line to line. It must be called before any line is read, and returns f.
func (f *file) outline() *file {
	if f.indents != nil {
		return f
	} else if f.text == nil {
		f.text = f.doc.Split()
	}
	f.indents = make([]int32, len(f.text.Lines)+2)
	f.opens, f.codes, f.parents = map[int]string{}, map[int]string{}, map[int]int{}
	f.declared, f.mentions = map[int]*declaration{}, map[string][]int{}
	spans := slices.DeleteFunc(slices.Clone(f.language.spans), func(span string) bool {
		return !strings.Contains(f.doc.Text, span)
	})
	open, openerIndent := "", int32(0)
	for i, line := range f.text.Lines {
		n, body := i+1, strings.TrimLeft(line, " \t")
		switch {
		case open == "*/":
			f.indents[n], f.opens[n] = openerIndent, open
		case open != "": // a string's lines are inside the statement that it is part of
			f.indents[n], f.opens[n] = openerIndent+1, open
		case body == "":
			f.indents[n] = -1
		default:
			openerIndent = int32(len(line) - len(body))
			f.indents[n] = openerIndent
		}
		holds := func(delimiter string) bool { return strings.Contains(body, delimiter) }
		if open != "" && holds(open) || open == "" && slices.ContainsFunc(spans, holds) {
			_, open = f.language.strip(f.masked(n), open)
		}
	}
	for n := f.length(); n > 0; n-- {
		if f.indents[n] < 0 { // a blank line takes the next line's indentation
			f.indents[n] = f.indents[n+1]
		}
	}
	return f
}

// home returns the path within which the file's names are visible without an import: its
// directory in Go and Java, and otherwise the file itself.
func (f *file) home() string {
	if f.language.sharesDirectory {
		return f.dir
	}
	return f.doc.Path
}

func (f *file) length() int { return len(f.text.Lines) }

func (f *file) masked(n int) string { return f.text.Masked(n - 1) }

// code returns a masked line without its indentation, comments or strings' text.
func (f *file) code(n int) string {
	code, known := f.codes[n]
	if known || n < 1 || n > f.length() || f.text.Lines[n-1] == "" {
		return code
	}
	if line := f.masked(n); len(line) <= maxCodeBytes {
		code, _ = f.language.strip(strings.ReplaceAll(line, secrets.Masked, maskByte), f.opens[n])
		code = strings.TrimSpace(code)
	}
	f.codes[n] = code
	return code
}

// These bound the words that linesWith looks for, and the lines that it keeps for each.
const maxWordsPerFile, maxMentions = 2000, 500

// linesWith returns the numbers of the lines whose code has a word.
func (f *file) linesWith(word string) []int {
	lines, known := f.mentions[word]
	if known || len(f.mentions) == maxWordsPerFile {
		return lines
	}
	for rest, n := f.doc.Text, 1; len(lines) < maxMentions; n++ {
		at := indexWord(rest, word)
		if at < 0 {
			break
		}
		if n += strings.Count(rest[:at], "\n"); hasWord(f.code(n), word) {
			lines = append(lines, n)
		}
		_, rest, _ = strings.Cut(rest[at:], "\n")
	}
	f.mentions[word] = lines
	return lines
}

// module returns the name by which other files import this one.
func (f *file) module() string {
	stem, _, _ := strings.Cut(path.Base(f.doc.Path), ".")
	switch {
	case f.language == golang:
		for n := 1; n <= min(f.length(), maxBlockLines); n++ {
			if word, rest := cutWord(f.code(n)); word == "package" {
				return firstWord(rest)
			}
		}
	case stem == "index", stem == "__init__", stem == "mod", stem == "lib":
		return path.Base(strings.TrimSuffix(f.dir, "/src"))
	}
	return stem
}

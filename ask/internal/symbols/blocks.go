package symbols

import (
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
)

// Blocks are found by indentation alone, in every language. A line's parent is the nearest
// statement above it with less indentation, and a block ends before the next statement
// that is indented no further than its first line. The exception is a line such as ") {" or
// "}", which belongs to the statement that started at its own indentation. file.outline
// sets the indentation of blank lines, and of those within long strings and comments.

const (
	// maxBlockLines is how far the start or the end of a block is searched for.
	maxBlockLines = 5000
	// maxDepth is how many nested blocks are followed.
	maxDepth = 20

	// An enclosing function over maxEnclosingLines is shown only for
	// windowLines on either side of the change.
	maxEnclosingLines, windowLines = 600, 60
	// maxOtherLines is the length of the longest block, other than a function, that is shown.
	maxOtherLines = 60
	// At most maxCommentLines and maxAnnotations are shown above a declaration.
	maxCommentLines, maxAnnotations = 4, 8
)

// continues reports whether a line goes on with a statement that started at
// its own indentation, as the ") {" of a long signature does.
func (f *file) continues(n int) bool {
	code := f.code(n)
	isLabel := f.language == golang && code != "default:" && code == firstWord(code)+":"
	return startsWithAny(code, ")]}>{") || isLabel ||
		f.language == rust && firstWord(code) == "where"
}

// parent returns the line that opens the block around line n, or 0. That is
// the nearest statement above with less indentation.
func (f *file) parent(n int) int {
	parent, known := f.parents[n]
	if known {
		return parent
	}
	indent := f.indents[n]
	if f.continues(n) {
		indent++
	}
	for i := n - 1; indent > 0 && i >= max(1, n-maxBlockLines); i-- {
		if f.indents[i] < indent && f.code(i) != "" && !f.continues(i) {
			parent = i
			break
		} else if f.indents[i] != indent {
			continue
		} else if shared, known := f.parents[i]; known && !f.continues(i) {
			// Reusing a sibling's parent keeps a long block from taking quadratic time.
			parent = shared
			break
		}
	}
	f.parents[n] = parent
	return parent
}

// ancestry returns line n and the lines that open the blocks around it, from
// the inside out. An annotation counts as the line that it annotates.
func (f *file) ancestry(n int) (lines []int) {
	for last := min(n+maxAnnotations, f.length()); n < last && f.isAnnotation(n); {
		n++
	}
	for ; n > 0 && len(lines) < maxDepth; n = f.parent(n) {
		lines = append(lines, n)
	}
	return lines
}

// isAnnotation reports whether line n holds only a decorator, an annotation or an attribute.
func (f *file) isAnnotation(n int) bool {
	code := f.code(n)
	return strings.HasPrefix(code, "#[") ||
		strings.HasPrefix(code, "@") && skipAnnotations(code) == ""
}

// end returns the last line of the block that line n opens, or of its first limit lines.
func (f *file) end(n, limit int) int {
	last := n
	for i := n + 1; i <= min(f.length(), n+limit-1); i++ {
		switch {
		case f.indents[i] > f.indents[n], f.indents[i] == f.indents[n] && f.continues(i):
			last = i
		case f.code(i) != "":
			return last
		}
	}
	return last
}

// preface returns the annotations just above line n, and the first lines of
// the comment above those, which is where its summary is.
func (f *file) preface(n int) []excerpt.Range {
	annotated := n
	for annotated > max(1, n-maxAnnotations) && f.isAnnotation(annotated-1) {
		annotated--
	}
	isComment := func(n int) bool { return f.code(n) == "" && strings.TrimSpace(f.masked(n)) != "" }
	first := annotated
	for first > max(1, n-maxOtherLines) && isComment(first-1) {
		first--
	}
	return []excerpt.Range{
		{First: first, Last: min(first+maxCommentLines, annotated) - 1},
		{First: annotated, Last: n - 1},
	}
}

// suiteWords start the callbacks that only group tests.
var suiteWords = wordSet{"describe", "suite", "context"}

// function returns the line of an ancestry that opens the outermost function, or 0. A
// callback counts as a function, unless it only groups tests.
func (f *file) function(ancestry []int) (outermost int) {
	for _, n := range ancestry {
		code, isCallback := f.code(n), false
		switch f.language {
		case javascript:
			isCallback = strings.Contains(code, "=>") || hasWord(code, "function")
		case golang:
			isCallback = hasWord(code, "func") && strings.HasSuffix(code, "{")
		}
		d := f.declaration(n)
		if d != nil && d.kind == function || isCallback && !suiteWords.has(firstWord(code)) {
			outermost = n
		}
	}
	return outermost
}

// enclosing returns what to show around a changed line: its function, or else
// a short block such as a type, and the lines that open the blocks around that.
// The lines from n to through have the same result, so the caller can skip them.
func (f *file) enclosing(n int) (ranges []excerpt.Range, through int) {
	ancestry := f.ancestry(n)
	for _, line := range ancestry {
		ranges = append(ranges, excerpt.Range{First: line, Last: line})
	}
	if first := f.function(ancestry); first > 0 {
		last := f.end(first, maxBlockLines)
		if last-first < maxEnclosingLines {
			ranges = append(ranges, f.preface(first)...)
			return append(ranges, excerpt.Range{First: first, Last: last}), last
		}
		window := excerpt.Range{First: max(first, n-windowLines), Last: min(last, n+windowLines)}
		return append(ranges, window), n
	}
	for _, first := range ancestry {
		// In a test file the enclosing block is the suite, which says little about one test.
		if last := f.end(first, maxOtherLines+1); last-first < maxOtherLines && !f.isTest {
			ranges = append(ranges, excerpt.Range{First: first, Last: last})
		}
	}
	return ranges, n
}

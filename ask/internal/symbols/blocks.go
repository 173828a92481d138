package symbols

import (
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
)

const (
	// maxBlockLines is the furthest that the start or end of a block is sought.
	maxBlockLines = 5000
	maxDepth      = 20

	// An enclosing function over maxEnclosingLines is shown only for
	// windowLines on either side of the change.
	maxEnclosingLines, windowLines = 600, 60
	// maxOtherLines is the most that is shown of a block that is no function.
	maxOtherLines = 60
	// These are the most that is shown of what precedes a declaration.
	maxCommentLines, maxAnnotations = 4, 8
)

// continues reports whether a line goes on with a statement that started at
// its own indentation, as the ") {" of a long signature does.
func (f *file) continues(n int) bool {
	code := f.code(n)
	isLabel := f.language == golang && code != "default:" && code == firstWord(code)+":"
	return startsWithAny(code, ")]}>{") || firstWord(code) == "where" && f.language == rust || isLabel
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
			parent = shared // with a sibling, which keeps a long block from costing quadratic time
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

func (f *file) isAnnotation(n int) bool {
	code := f.code(n)
	return strings.HasPrefix(code, "#[") || strings.HasPrefix(code, "@") && skipAnnotations(code) == ""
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
	first := annotated
	for first > max(1, n-maxOtherLines) && f.code(first-1) == "" && strings.TrimSpace(f.masked(first-1)) != "" {
		first--
	}
	return []excerpt.Range{{First: first, Last: min(first+maxCommentLines, annotated) - 1}, {First: annotated, Last: n - 1}}
}

// suiteWords start the callbacks that only group tests.
var suiteWords = wordSet{"describe", "suite", "context"}

// function returns the line that opens the outermost function among lines, or 0.
func (f *file) function(ancestry []int) (outermost int) {
	for _, n := range ancestry {
		code := f.code(n)
		isCallback := f.language == javascript && (strings.Contains(code, "=>") || hasWord(code, "function")) ||
			f.language == golang && hasWord(code, "func") && strings.HasSuffix(code, "{")
		if d := f.declaration(n); d != nil && d.kind == function || isCallback && !suiteWords.has(firstWord(code)) {
			outermost = n
		}
	}
	return outermost
}

// enclosing returns what to show around a changed line: its function, or else
// a short block such as a type, and the lines that open the blocks around that.
// through is the last line for which the answer is the same.
func (f *file) enclosing(n int) (ranges []excerpt.Range, through int) {
	ancestry := f.ancestry(n)
	for _, line := range ancestry {
		ranges = append(ranges, excerpt.Range{First: line, Last: line})
	}
	if first := f.function(ancestry); first > 0 {
		last := f.end(first, maxBlockLines)
		if last-first < maxEnclosingLines {
			return append(append(ranges, f.preface(first)...), excerpt.Range{First: first, Last: last}), last
		}
		return append(ranges, excerpt.Range{First: max(first, n-windowLines), Last: min(last, n+windowLines)}), n
	}
	for _, first := range ancestry {
		// Around a test there is only the suite, which would be the whole file.
		if last := f.end(first, maxOtherLines+1); last-first < maxOtherLines && !f.isTest {
			ranges = append(ranges, excerpt.Range{First: first, Last: last})
		}
	}
	return ranges, n
}

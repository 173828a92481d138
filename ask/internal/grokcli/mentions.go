package grokcli

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The CLI spends about 0.6 ms looking up each mention that is left.
const maxLiveMentions = 1000

// hunkHeader matches the header of a unified diff's hunk. Its group is empty,
// and marks the end of the closing "@@".
var hunkHeader = lazyPattern(`(?m)^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@()(?:[ \r]|$)`)

// fileMentions returns, in order, the offset of each "@" that could make the
// CLI attach a file.
//
// The CLI takes the word after any "@", skipping white space and further "@"s,
// joins it to its working directory and sends that file to the model, with or
// without tools. That directory is empty, so only an absolute path or one with
// ".." can name a file.
func fileMentions(text string) (offsets []int) {
	// Walking backwards, next describes the word that follows offset i.
	var next struct{ hasDots, hasSlash, startsPlain bool }
	after := ' '
	for i := len(text); i > 0; {
		r, size := utf8.DecodeLastRuneInString(text[:i])
		i -= size
		if r == '@' && (next.hasDots || next.hasSlash && !next.startsPlain) {
			offsets = append(offsets, i)
		}
		if !unicode.IsSpace(r) {
			// Only ASCII space is trusted to end a word.
			if strings.ContainsRune(" \t\r\n", after) {
				next.hasDots, next.hasSlash, next.startsPlain = false, false, false
			}
			next.hasDots = next.hasDots || r == '.' && after == '.'
			next.hasSlash = next.hasSlash || r == '/'
			if r != '@' {
				next.startsPlain = isAlphanumeric(r)
			}
		}
		after = r
	}
	slices.Reverse(offsets)
	return offsets
}

// extendHunkHeaders adds a word, where git would put a function's name, to each
// hunk header whose closing "@@" comes before something like a path. The header
// then mentions that word, and can keep its at signs. Version 1.0.41 happens to
// read no file after "@@ ", but keeping files at home should not depend on that.
func (p *prompt) extendHunkHeaders() {
	mentions := fileMentions(p.text)
	var ends []int
	for _, header := range hunkHeader().FindAllStringSubmatchIndex(p.text, -1) {
		if _, risky := slices.BinarySearch(mentions, header[2]-1); risky {
			ends = append(ends, header[2])
		}
	}
	if len(ends) == 0 {
		return
	}
	closing := firstUnused(p.text, []string{"@@ (hunk)", "@@ (lines)", "@@ (change)"})
	p.text = splice(p.text, ends, 0, strings.TrimPrefix(closing, "@@"))
	p.notice += "In the request, the word " + strings.TrimPrefix(closing, "@@ ") +
		" was added to some hunk headers; ignore it.\n"
	p.undo = append(p.undo, replacement{closing, "@@"})
}

// riskyAtSigns returns the offsets of the at signs to swap: the file mentions
// or, if there are enough to slow the CLI down, all outside hunk headers. A
// header costs the CLI as much as a mention, but Grok needs it to count lines.
func riskyAtSigns(text string) []int {
	headers := hunkHeader().FindAllStringIndex(text, -1)
	var outside []int
	for i := range len(text) {
		if len(headers) > 0 && i >= headers[0][1] {
			headers = headers[1:]
		}
		if text[i] == '@' && (len(headers) == 0 || i < headers[0][0]) {
			outside = append(outside, i)
		}
	}
	if len(outside) > maxLiveMentions {
		return outside
	}
	return fileMentions(text)
}

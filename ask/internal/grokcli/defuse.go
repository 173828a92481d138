package grokcli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/lazy"
)

// This file keeps the CLI from acting on the text of a prompt. Even with --verbatim,
// the CLI does all of the following, and code under review can trigger any of it:
//
//  - It attaches the file that is named after an "@".
//  - It shortens "[Image #1: text]" to "[Image #1]", and attaches any picture
//    that the text names.
//  - It cuts out base64 data URIs of images and PDFs.
//  - It trims white space from the end.
//
// defuse breaks each of the first three triggers by swapping one character for a
// lookalike, and protects the end with a closing line. A notice after the prompt tells
// the model about the swaps, and a restorer undoes them in the reply, so that quoted
// code still matches the user's files.

const (
	// endLine follows white space that the CLI would otherwise trim.
	endLine = "The request ends here."

	// noticeHeading starts with "-", which is not base64, and so ends any data URI before it.
	noticeHeading = "\n--- Notes on the request above\n"

	// minImagePayload is the shortest payload for which the CLI cuts out an image's data URI.
	minImagePayload = 1024
)

// These patterns match a little more than the CLI's own. The group in each is the
// character to swap.
var (
	// The CLI takes the digits of any script for a number.
	imagePlaceholder = lazy.Regexp{Pattern: `\[Image (#)(?:\d|[^[:ascii:]])+: `}
	imageURI         = lazy.Regexp{Pattern: `(?i)data:image/(?:` + imageTypes + `)` + uriEnd}
	pdfURI           = lazy.Regexp{Pattern: `(?i)data:application/pdf` + uriEnd}
)

const (
	imageTypes = `png|jpeg|gif|webp|bmp|tiff`
	uriEnd     = `(?:;[^\s,;]+)*(;)base64,`
)

// Defuse returns text as the service will receive it, with the substitutions that keep
// the CLI from acting on it. It leaves out the preface and notice that Complete adds.
func Defuse(text string) string { return defuse(text).text }

// A prompt is defused text, which the CLI passes on unchanged, and the way to undo that.
type prompt struct {
	text   string
	notice string // explains the substitutions to the model, a line each
	undo   []replacement
}

func defuse(text string) prompt {
	// The CLI refuses a prompt file that is not UTF-8.
	p := prompt{text: strings.ToValidUTF8(text, "\uFFFD")}
	p.extendHunkHeaders()
	// Fullwidth and small forms come first, as the closest lookalikes. The
	// fullwidth semicolon is left out: a reply in Chinese has its own.
	p.swap(riskyAtSigns(p.text), "at sign", "\uFF20", "\uFE6B", "\u229A")
	p.swap(imageNumberSigns(p.text), "number sign", "\uFF03", "\uFE5F", "\u2317")
	p.swap(dataURISemicolons(p.text), "semicolon", "\uFE54", "\u204F", "\u2A3E")

	body := strings.TrimRight(p.text, "\n")
	if strings.TrimRightFunc(body, unicode.IsSpace) != body {
		p.text = body + "\n" + endLine + p.text[len(body):]
	}
	return p
}

// swap puts one of the lookalikes in place of the ASCII character that is at
// each of the offsets.
func (p *prompt) swap(offsets []int, name string, lookalikes ...string) {
	if len(offsets) == 0 {
		return
	}
	lookalike := firstUnused(p.text, lookalikes)
	original := p.text[offsets[0] : offsets[0]+1]
	p.text = splice(p.text, offsets, len(original), lookalike)
	p.notice += fmt.Sprintf("In the request, the character %s stands for an ordinary %s; "+
		"read it as one.\n",
		lookalike, name)
	p.undo = append(p.undo,
		replacement{lookalike, original}, replacement{escaped(lookalike), original})
}

// firstUnused picks a substitute that text does not hold in either spelling, so
// that undoing it leaves the user's own characters alone. If text holds them
// all, the last is used, and the user's copies of it are undone too.
func firstUnused(text string, substitutes []string) string {
	text = strings.ToLower(text)
	for _, s := range substitutes {
		if !strings.Contains(text, s) && !strings.Contains(text, escaped(s)) {
			return s
		}
	}
	return substitutes[len(substitutes)-1]
}

// escaped spells the characters of s that are not ASCII as JSON escapes.
func escaped(s string) string { return strings.Trim(fmt.Sprintf("%+q", s), `"`) }

// splice replaces width bytes at each of the offsets, which are in order.
func splice(text string, offsets []int, width int, with string) string {
	var out strings.Builder
	from := 0
	for _, at := range offsets {
		out.WriteString(text[from:at])
		out.WriteString(with)
		from = at + width
	}
	out.WriteString(text[from:])
	return out.String()
}

// imageNumberSigns returns the offset of the "#" in each image placeholder.
func imageNumberSigns(text string) (offsets []int) {
	for _, match := range imagePlaceholder.Get().FindAllStringSubmatchIndex(text, -1) {
		offsets = append(offsets, match[2])
	}
	return offsets
}

// dataURISemicolons returns the offset of ";base64," in each data URI that the
// CLI would cut out: every PDF, and every image that is not tiny.
func dataURISemicolons(text string) (offsets []int) {
	for _, match := range pdfURI.Get().FindAllStringSubmatchIndex(text, -1) {
		offsets = append(offsets, match[2])
	}
	for _, match := range imageURI.Get().FindAllStringSubmatchIndex(text, -1) {
		rest := text[match[1]:]
		if len(rest) >= minImagePayload &&
			!strings.ContainsFunc(rest[:minImagePayload], endsPayload) {
			offsets = append(offsets, match[2])
		}
	}
	slices.Sort(offsets)
	return slices.Compact(offsets) // one URI can be a parameter of another
}

// endsPayload reports whether r ends a base64 payload. White space does not, because
// the CLI follows a payload across lines.
func endsPayload(r rune) bool {
	return !isAlphanumeric(r) && !strings.ContainsRune("+/= \t\r\n", r)
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// maxLiveMentions is how many harmless at signs may stay in a prompt. The CLI spends
// about 0.6 ms looking up each one.
const maxLiveMentions = 1000

// hunkHeader matches the header of a unified diff's hunk. Its group is empty,
// and marks the end of the closing "@@".
var hunkHeader = lazy.Regexp{Pattern: `(?m)^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@()(?:[ \r]|$)`}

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

// extendHunkHeaders adds a word, where git would put a function's name, to each hunk
// header whose closing "@@" is followed by something like a path. The CLI then looks up
// that harmless word instead, and the header can keep its at signs. Version 1.0.41
// happens to read no file after "@@ ", but the privacy of files must not depend on
// that.
func (p *prompt) extendHunkHeaders() {
	mentions := fileMentions(p.text)
	var ends []int
	for _, header := range hunkHeader.Get().FindAllStringSubmatchIndex(p.text, -1) {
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

// riskyAtSigns returns the offsets of the at signs to swap. Usually those are the file
// mentions. If the text has enough at signs to slow the CLI down, all are swapped
// except those in hunk headers, which Grok needs for counting lines.
func riskyAtSigns(text string) []int {
	headers := hunkHeader.Get().FindAllStringIndex(text, -1)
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

// A replacement undoes one spelling of a substitution.
type replacement struct{ from, to string }

// A restorer undoes a prompt's substitutions in a reply that comes in pieces.
type restorer struct {
	undo []replacement
	held string // the end of the last piece, held back because it may be the start of a match
}

// restore undoes the prompt's substitutions in a whole reply.
func (p prompt) restore(reply string) string {
	r := restorer{undo: p.undo}
	restored := r.add(reply)
	return restored + r.held
}

// add takes the next piece, and returns as much restored text as is certain.
func (r *restorer) add(piece string) string {
	if len(r.undo) == 0 {
		return piece
	}
	var out strings.Builder
	rest := r.held + piece
	for rest != "" {
		next := r.match(rest)
		if len(next.from) > len(rest) {
			break
		}
		out.WriteString(next.to)
		rest = rest[len(next.from):]
	}
	r.held = rest
	return out.String()
}

// match returns the replacement that text starts with, or that text is too short to
// rule out. If there is none, it returns a replacement that copies the first byte.
func (r *restorer) match(text string) replacement {
	// In JSON, the second of two backslashes does not start an escape.
	if strings.HasPrefix(text, `\\`) {
		return replacement{`\\`, `\\`}
	}
	for _, u := range r.undo {
		// The hex digits of an escape can be in either case.
		n := min(len(text), len(u.from))
		if text[0] == u.from[0] && strings.EqualFold(text[:n], u.from[:n]) {
			return u
		}
	}
	return replacement{text[:1], text[:1]}
}

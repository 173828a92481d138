package grokcli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Even with --verbatim, the CLI acts on parts of a prompt. It attaches the file
// named after an "@", shortens "[Image #1: text]" to "[Image #1]" and attaches
// any picture that the text names, cuts out base64 data URIs of images and
// PDFs, and trims the end. Code under review can hold any of these, so each
// trigger is broken by a small substitution, which the model is told about and
// which is undone in its reply.

const (
	// endLine follows white space that the CLI would otherwise trim.
	endLine = "The request ends here."

	// noticeHeading starts with a sign that ends any data URI before it.
	noticeHeading = "\n--- Notes on the request above\n"

	// The CLI leaves an image's data URI alone if its payload is shorter.
	minImagePayload = 1024
)

// These match a little more than the CLI's own patterns. In each, the group is
// the character to swap.
var (
	// The CLI takes the digits of any script for a number.
	imagePlaceholder = lazyPattern(`\[Image (#)(?:\d|[^[:ascii:]])+: `)
	imageURI         = lazyPattern(`(?i)data:image/(?:png|jpeg|gif|webp|bmp|tiff)` + uriEnd)
	pdfURI           = lazyPattern(`(?i)data:application/pdf` + uriEnd)
)

const uriEnd = `(?:;[^\s,;]+)*(;)base64,`

// lazyPattern compiles on first use, so that a server's start does not pay for it.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Defuse returns text as the service receives it from the CLI, between our
// preface and any notice. The CLI trims only its final newlines.
func Defuse(text string) string { return defuse(text).text }

// A prompt is text that the CLI passes on unchanged.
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

	if body := strings.TrimRight(p.text, "\n"); strings.TrimRightFunc(body, unicode.IsSpace) != body {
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
	p.notice += fmt.Sprintf("In the request, the character %s stands for an ordinary %s; read it as one.\n",
		lookalike, name)
	p.undo = append(p.undo, replacement{lookalike, original}, replacement{escaped(lookalike), original})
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
	for _, match := range imagePlaceholder().FindAllStringSubmatchIndex(text, -1) {
		offsets = append(offsets, match[2])
	}
	return offsets
}

// dataURISemicolons returns the offset of ";base64," in each data URI that the
// CLI would cut out: every PDF, and every image that is not tiny.
func dataURISemicolons(text string) (offsets []int) {
	for _, match := range pdfURI().FindAllStringSubmatchIndex(text, -1) {
		offsets = append(offsets, match[2])
	}
	for _, match := range imageURI().FindAllStringSubmatchIndex(text, -1) {
		rest := text[match[1]:]
		if len(rest) >= minImagePayload && !strings.ContainsFunc(rest[:minImagePayload], endsPayload) {
			offsets = append(offsets, match[2])
		}
	}
	slices.Sort(offsets)
	return slices.Compact(offsets) // one URI can be a parameter of another
}

// endsPayload allows white space, because the CLI follows a payload over lines.
func endsPayload(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("+/= \t\r\n", r) }

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

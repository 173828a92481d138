package cli

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// A style is the parameters of an SGR escape sequence. Only the basic colours are
// used, since the terminal's theme keeps those readable.
type style string

const (
	plain      style = ""
	bold       style = "1"
	dim        style = "2"
	green      style = "32"
	boldRed    style = "1;31"
	boldGreen  style = "1;32"
	boldYellow style = "1;33"
	boldCyan   style = "1;36"
)

// A screen builds text that is laid out for one terminal.
//
// Untrusted text goes through paragraph, which escapes its control characters and wraps
// it behind a margin. So it can neither control the terminal nor reach the first column,
// even through the terminal's own wrapping. The only untrusted text in that column is a
// finding's file name: see quoteFileName.
type screen struct {
	strings.Builder
	width         int
	colour, links bool
}

func newScreen(terminal *os.File) *screen {
	kind := os.Getenv("TERM")
	colour := os.Getenv("NO_COLOR") == "" && kind != "" && kind != "dumb"
	// The Linux console prints a link's address as if it were text.
	links := colour && kind != "linux"
	return &screen{width: max(terminalWidth(terminal), 20), colour: colour, links: links}
}

func terminalWidth(terminal *os.File) int {
	if width, _, err := term.GetSize(int(terminal.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// A span is text that is safe to show, with its style and any link.
type span struct {
	text  string
	style style
	url   string
}

func (p *screen) write(s span) {
	text := s.text
	if p.colour && s.style != plain && text != "" {
		text = "\x1b[" + string(s.style) + "m" + text + "\x1b[0m"
	}
	if p.links && s.url != "" {
		text = "\x1b]8;;" + s.url + "\x1b\\" + text + "\x1b]8;;\x1b\\"
	}
	p.WriteString(text)
}

func (p *screen) newline() { p.WriteByte('\n') }

// row writes spans two spaces apart, on as many lines as they need. It never splits a
// span.
func (p *screen) row(spans ...span) {
	const gap = "  "
	used := 0
	for i, s := range spans {
		if i > 0 {
			if used+len(gap)+displayWidth(s.text) > p.width {
				p.newline()
				used = 0
			}
			p.WriteString(gap)
			used += len(gap)
		}
		p.write(s)
		used += displayWidth(s.text)
	}
	p.newline()
}

// paragraph writes untrusted text, wrapped to the screen's width. The first line starts
// with lead, and the others with margin.
func (p *screen) paragraph(lead, margin span, text string, s style) {
	room := max(p.width-max(displayWidth(lead.text), displayWidth(margin.text)), 2)
	for _, line := range visibleLines(text) {
		for _, piece := range wrap(line, room) {
			if piece == "" {
				lead.text = strings.TrimRight(lead.text, " ")
			}
			p.write(lead)
			p.write(span{text: piece, style: s})
			p.newline()
			lead = margin
		}
	}
}

// labelled writes a paragraph with a hanging indent after label, which must be trusted.
func (p *screen) labelled(label string, labelStyle style, text string, s style) {
	p.paragraph(span{text: label + " ", style: labelStyle}, spaces(displayWidth(label)+1), text, s)
}

// sentence writes a paragraph from the first column, so text must start with trusted
// words.
func (p *screen) sentence(text string, s style) { p.paragraph(span{}, spaces(2), text, s) }

// blockQuote writes Grok's own text, with a mark before each line.
func (p *screen) blockQuote(text string) {
	mark := span{text: "  > ", style: dim}
	p.paragraph(mark, mark, text, plain)
}

func (p *screen) warnings(texts ...string) {
	for _, text := range texts {
		p.labelled("Warning:", boldYellow, text, plain)
	}
}

func spaces(n int) span { return span{text: strings.Repeat(" ", n)} }

// visibleLines splits text into lines, and escapes each character that is invisible or
// would control a terminal. They are shown, not dropped, since one may be the defect
// under review.
func visibleLines(text string) []string {
	var out strings.Builder
	for _, r := range strings.Trim(unixNewlines(text), "\n") {
		switch {
		case unicode.Is(unicode.Join_Control, r): // emoji and some scripts need these
			out.WriteRune(r)
		case isTerminalControl(r), unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return strings.Split(out.String(), "\n")
}

// wideRunes take two columns: East Asian Wide and Fullwidth in Unicode's UAX #11,
// which includes emoji. Some ranges take in narrow neighbours, since to count too
// much only ends a line early.
var wideRunes = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x1100, Hi: 0x115f, Stride: 1}, // Hangul initials
		{Lo: 0x231a, Hi: 0x232a, Stride: 1}, // emoji among the technical symbols
		{Lo: 0x23e9, Hi: 0x23f3, Stride: 1},
		{Lo: 0x25fd, Hi: 0x27bf, Stride: 1}, // symbols and dingbats
		{Lo: 0x2b1b, Hi: 0x2b55, Stride: 1},
		{Lo: 0x2e80, Hi: 0xa4cf, Stride: 1}, // CJK, kana and Yi
		{Lo: 0xa960, Hi: 0xa97f, Stride: 1}, // Hangul
		{Lo: 0xac00, Hi: 0xd7a3, Stride: 1},
		{Lo: 0xf900, Hi: 0xfaff, Stride: 1}, // CJK compatibility
		{Lo: 0xfe10, Hi: 0xfe6f, Stride: 1}, // vertical and small forms
		{Lo: 0xff01, Hi: 0xff60, Stride: 1}, // fullwidth forms
		{Lo: 0xffe0, Hi: 0xffe6, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x16fe0, Hi: 0x1b2ff, Stride: 1}, // Tangut and more kana
		{Lo: 0x1d300, Hi: 0x1d376, Stride: 1}, // tetragrams and counting rods
		{Lo: 0x1f000, Hi: 0x1faff, Stride: 1}, // emoji
		{Lo: 0x20000, Hi: 0x3fffd, Stride: 1}, // more CJK
	},
}

const (
	emojiSelector = '\ufe0f' // widens the character before it
	tabWidth      = 4
)

func runeWidth(r rune) int {
	switch {
	case r < 0x300, r == emojiSelector:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Join_Control):
		return 0
	case unicode.Is(wideRunes, r):
		return 2
	}
	return 1
}

// displayWidth returns the number of columns that text takes. It must have no control
// characters.
func displayWidth(text string) (n int) {
	for _, r := range text {
		n += runeWidth(r)
	}
	return n
}

// cutAtWidth splits text after as much as fits in width, but at least one character.
func cutAtWidth(text string, width int) (fits, rest string) {
	for i, r := range text {
		if width -= runeWidth(r); width < 0 && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func expandTabs(line string) string {
	var out strings.Builder
	column := 0
	for _, r := range line {
		if r != '\t' {
			out.WriteRune(r)
			column += runeWidth(r)
			continue
		}
		gap := tabWidth - column%tabWidth
		out.WriteString(strings.Repeat(" ", gap))
		column += gap
	}
	return out.String()
}

// wrap breaks one line at spaces, and within a word that is too long for a line of its
// own. The pieces keep the line's indentation, up to half of width.
func wrap(line string, width int) (pieces []string) {
	line = strings.TrimRight(expandTabs(line), " ")
	rest := strings.TrimLeft(line, " ")
	indent := line[:min(len(line)-len(rest), width/2)]
	room := width - len(indent)
	for {
		fits, over := cutAtWidth(rest, room)
		if over == "" {
			return append(pieces, indent+fits)
		}
		space := strings.LastIndexByte(fits, ' ')
		if space > 0 && firstWordFits(rest[space+1:], room) && over[0] != ' ' {
			fits = fits[:space]
		}
		pieces = append(pieces, indent+strings.TrimRight(fits, " "))
		rest = strings.TrimLeft(rest[len(fits):], " ")
	}
}

// firstWordFits reports whether the first word of text fits in room.
func firstWordFits(text string, room int) bool {
	fits, over := cutAtWidth(text, room)
	return over == "" || over[0] == ' ' || strings.Contains(fits, " ")
}

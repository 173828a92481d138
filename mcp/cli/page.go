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

// A page is text laid out for one terminal.
//
// Text from outside goes through paragraph, which spells out its control
// characters and folds it behind a margin. So it can neither steer the terminal
// nor reach the first column, even by the terminal's own wrapping. The one outside
// text in that column is a finding's file name: see showName.
type page struct {
	strings.Builder
	width         int
	colour, links bool
}

func newPage(terminal *os.File) *page {
	kind := os.Getenv("TERM")
	colour := os.Getenv("NO_COLOR") == "" && kind != "" && kind != "dumb"
	// The Linux console prints a link's address as if it were text.
	return &page{width: max(terminalWidth(terminal), 20), colour: colour, links: colour && kind != "linux"}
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

func (p *page) write(s span) {
	text := s.text
	if p.colour && s.style != plain && text != "" {
		text = "\x1b[" + string(s.style) + "m" + text + "\x1b[0m"
	}
	if p.links && s.url != "" {
		text = "\x1b]8;;" + s.url + "\x1b\\" + text + "\x1b]8;;\x1b\\"
	}
	p.WriteString(text)
}

func (p *page) newline() { p.WriteByte('\n') }

// row sets spans two spaces apart, on as many lines as they need. None is broken.
func (p *page) row(spans ...span) {
	const gap = "  "
	used := 0
	for i, s := range spans {
		if i > 0 {
			if used+len(gap)+columns(s.text) > p.width {
				p.newline()
				used = 0
			}
			p.WriteString(gap)
			used += len(gap)
		}
		p.write(s)
		used += columns(s.text)
	}
	p.newline()
}

// paragraph folds any text to the width. Its first line starts with lead, and the
// others with margin.
func (p *page) paragraph(lead, margin span, text string, s style) {
	room := max(p.width-max(columns(lead.text), columns(margin.text)), 2)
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

// labelled is a paragraph that hangs from a label of ours.
func (p *page) labelled(label string, labelStyle style, text string, s style) {
	p.paragraph(span{text: label + " ", style: labelStyle}, spaces(columns(label)+1), text, s)
}

// sentence is a paragraph that starts with words of ours.
func (p *page) sentence(text string, s style) { p.paragraph(span{}, spaces(2), text, s) }

func spaces(n int) span { return span{text: strings.Repeat(" ", n)} }

// visibleLines splits text into lines, and spells out each character that would
// steer a terminal or take no room. In code under review, one may be the fault.
func visibleLines(text string) []string {
	var out strings.Builder
	for _, r := range strings.Trim(unixNewlines(text), "\n") {
		switch {
		case unicode.Is(unicode.Join_Control, r): // emoji and some scripts need these
			out.WriteRune(r)
		case steersTerminal(r), unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return strings.Split(out.String(), "\n")
}

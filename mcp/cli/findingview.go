package cli

import (
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask"
)

// finding lays one out as a compiler does an error: the place, the code, and the
// words. Grok's words start to the right of the gutter, so they cannot pass for code.
func (p *page) finding(c checkout, f ask.Finding, branch string) {
	isClosed := f.Status == "fixed" || f.Status == "dismissed"
	p.findingHeading(c, f, branch, isClosed)
	gutter := max(len(strconv.Itoa(f.Line+strings.Count(f.Quote, "\n"))), 3) + 1
	note := func(label string, labelStyle style, text string, s style) {
		if strings.TrimSpace(text) != "" {
			lead := span{text: spaces(gutter+1).text + label + " ", style: labelStyle}
			p.paragraph(lead, spaces(columns(lead.text)), text, s)
		}
	}
	if isClosed {
		note("=", dim, f.Problem, dim)
		note("= Why:", dim, f.Reason, plain)
		return
	}
	p.code(c, f, gutter)
	switch {
	case f.Location == "unverified":
		note("!", boldYellow, "Unverified: this quote is not in what was sent, so the finding may be invented.", boldYellow)
	case f.Removed:
		note("!", boldYellow, "The change removes this code, from that line.", plain)
	case f.Location == "corrected" && f.Status != "open":
		note("!", dim, "Location corrected: Grok named another.", dim)
	}
	note("=", dim, f.Problem, plain)
	note("= Fix:", green, f.Fix, plain)
}

func (p *page) findingHeading(c checkout, f ask.Finding, branch string, isClosed bool) {
	place := span{showName(c.path(f.File)), bold, c.url(f.File)}
	if f.File == "" {
		place.text = "(no file)"
	} else if f.Line > 0 {
		place.text += ":" + strconv.Itoa(f.Line)
	}
	severity, status := severityStyle(f.Severity), plain
	if isClosed {
		place.style, severity = plain, dim
	}
	if f.Status == "fixed" {
		status = green
	}
	// A long name stays whole, to be clicked or copied. But a quoted one may hold a
	// sentence, which the terminal would wrap into the first column.
	spans := []span{place}
	if strings.HasPrefix(place.text, `"`) {
		spans = nil
		for rest := place.text; rest != ""; spans = append(spans, place) {
			place.text, rest = cutAt(rest, p.width-2)
		}
	}
	for _, word := range []span{{text: f.Severity, style: severity}, {text: f.Status, style: status}, {text: f.ID, style: dim}} {
		if word.text != "" {
			word.text = showName(word.text) // ours, unless the store was edited
			spans = append(spans, word)
		}
	}
	if branch != "" {
		on, _ := cutAt("on "+showName(branch), p.width-2)
		spans = append(spans, span{text: on, style: dim})
	}
	p.row(spans...)
}

func severityStyle(severity string) style {
	switch severity {
	case "medium":
		return boldYellow
	case "low":
		return boldCyan
	}
	return boldRed
}

// code shows a finding's quote beside its line numbers.
func (p *page) code(c checkout, f ask.Finding, gutter int) {
	if strings.TrimSpace(f.Quote) == "" {
		return
	}
	quote := strings.Split(strings.Trim(unixNewlines(f.Quote), "\n"), "\n")
	numbers := lineNumbers(c, f, quote)
	bar := func(label string) span {
		return span{text: spaces(max(gutter-len(label), 0)).text + label + " | ", style: dim}
	}
	for i, line := range dedent(quote) {
		label := ""
		if numbers[i] > 0 {
			label = strconv.Itoa(numbers[i])
		}
		p.paragraph(bar(label), bar(""), line, plain)
	}
}

// lineNumbers has 0 for each line of a quote whose number is not known. A
// finding's line may be any of its quote's, and a quote may leave blank lines out,
// so one of several lines is looked up on disk.
func lineNumbers(c checkout, f ask.Finding, quote []string) []int {
	numbers := make([]int, len(quote))
	if f.Location == "unverified" {
		return numbers
	}
	if len(quote) > 1 && !f.Removed {
		source := c.lines(f.File)
		for start := min(f.Line, len(source)); start >= max(f.Line-2*len(quote), 1); start-- {
			if found := matchQuote(source, start, quote); found != nil && slices.Max(found) >= f.Line {
				return found
			}
		}
	}
	if len(quote) == 1 || f.Location == "corrected" { // a corrected line is the quote's first
		numbers[0] = f.Line
	}
	return numbers
}

// matchQuote numbers a quote's lines if source has them from the line start on,
// white space aside. Otherwise it returns nil.
func matchQuote(source []string, start int, quote []string) (numbers []int) {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	isBlank := func(n int) bool { return n <= len(source) && strings.TrimSpace(source[n-1]) == "" }
	next := start
	for i, line := range quote {
		line = squeeze(line)
		if line == "" && !isBlank(next) {
			numbers = append(numbers, 0)
			continue
		}
		for i > 0 && line != "" && isBlank(next) {
			next++
		}
		if next > len(source) || !strings.Contains(squeeze(source[next-1]), line) {
			return nil
		}
		numbers = append(numbers, next)
		next++
	}
	return numbers
}

// dedent removes the indentation that all lines share.
func dedent(lines []string) (out []string) {
	var indents []int
	for _, line := range lines {
		line = expandTabs(line)
		if code := strings.TrimLeft(line, " "); code != "" {
			indents = append(indents, len(line)-len(code))
		}
		out = append(out, line)
	}
	shared := slices.Min(indents)
	for i, line := range out {
		out[i] = line[min(shared, len(line)):]
	}
	return out
}

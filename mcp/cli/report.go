package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"codex-grok-mcp/ask"
)

// This file lays out reports and findings for a terminal. Anywhere else, a report is
// printed as ask.Report.String returns it.

// maxSkippedShown bounds the list of skipped files. Missed ones are all shown.
const maxSkippedShown = 10

// failedJob is the error of a job that failed. Its text is the whole report.
type failedJob struct{ report ask.Report }

func (e failedJob) Error() string { return e.report.String() }

// printReport writes a report to stdout as text. A preview stays plain even on a
// terminal, since only the plain form lists everything that would be sent.
func (c *console) printReport(r ask.Report) error {
	if !isTerminal(c.stdout) || r.Verdict == "" {
		return c.print(r.String())
	}
	p := newScreen(c.stdout)
	p.report(r)
	return c.write(p.String())
}

// report lays out a review that is done, or any job that failed. What was missed
// and the warnings come last, where they stay on the screen.
func (p *screen) report(r ask.Report) {
	c := newCheckout(r.Repository)
	if r.Error != nil {
		p.failure(r.Error.Error())
	} else {
		p.verdict(r)
	}
	if strings.TrimSpace(r.Text) != "" {
		p.newline()
		if r.Error != nil {
			p.sentence("Partial text from Grok (incomplete, not an answer):", bold)
		}
		p.blockQuote(r.Text)
	}
	if r.Draft {
		p.newline()
		p.sentence("Draft findings, "+
			"which Grok gave before the job failed or which are open still (not a review):", bold)
	}
	for _, findings := range [][]ask.Finding{r.Findings, r.Closed} {
		for _, f := range findings {
			p.newline()
			p.finding(c, f, "")
		}
	}
	p.newline()
	p.footer(r)
	p.leftOut(c, r)
	if len(r.Warnings) > 0 {
		p.newline()
	}
	p.warnings(r.Warnings...)
}

// countSpan returns a count and its noun in style s, or dimmed if the count is 0.
func countSpan(n int, noun string, s style) span {
	if n == 0 {
		s = dim
	}
	return span{text: fmt.Sprint(n, " ", noun), style: s}
}

func (p *screen) verdict(r ask.Report) {
	verdict := map[string]style{"approve": boldGreen, "partial": boldYellow}[r.Verdict]
	p.labelled("Verdict:", bold, strings.ReplaceAll(r.Verdict, "_", " "), cmp.Or(verdict, boldRed))
	if n := r.Counts; n != nil {
		p.row(span{text: "Findings:"},
			countSpan(n.New, "new", bold), countSpan(n.Open, "open", bold),
			countSpan(n.Fixed, "fixed", green), countSpan(n.Dismissed, "dismissed", plain))
	}
	missed := r.Unseen // a version 1 job has no coverage, and counted every file left out
	if n := r.Coverage; n != nil {
		missed = n.Missed
		p.row(span{text: "Files:   "},
			countSpan(n.Reviewed, "reviewed", plain), countSpan(n.Skipped, "skipped", plain),
			countSpan(n.Missed, "missed", boldRed))
	}
	if missed > 0 {
		p.sentence(fmt.Sprintf("Partial: Grok did not see %d of the changed files.", missed),
			boldRed)
	}
}

// footer writes what was compared, what was sent and what it cost.
func (p *screen) footer(r ask.Report) {
	if r.Coverage != nil {
		p.sentence(r.Compared(), dim)
	}
	if len(r.Sent) > 0 {
		p.sentence(summariseSent(r), dim)
	}
	if r.Rounds > 0 {
		paid := ask.Answer{
			Model: r.Model, ElapsedMS: r.ElapsedMS, Usage: r.Usage,
			CostUSD: r.CostUSD, UsageBoundary: r.UsageBoundary,
		}
		p.sentence(fmt.Sprintf("Rounds: %d; %s.", r.Rounds, paid.Summary()), dim)
	}
	p.sentence("In full: "+program+" jobs "+r.ID+" --json", dim)
}

func summariseSent(r ask.Report) string {
	files, bytes, masked := map[string]bool{}, 0, 0
	for _, s := range r.Sent {
		bytes, masked = bytes+s.Bytes, masked+s.Masked
		if s.Path != "." {
			files[s.Path] = true
		}
	}
	text := fmt.Sprintf("Sent %d bytes of %d file", bytes, len(files))
	if len(files) != 1 {
		text += "s"
	}
	if len(r.Parts) > 0 {
		text += fmt.Sprintf(", in %d parts", len(r.Parts))
	}
	if masked > 0 {
		text += fmt.Sprintf(", with %d masked", masked)
	}
	return text + "."
}

func (p *screen) leftOut(c checkout, r ask.Report) {
	var refused, skipped, missed []string
	for _, out := range r.LeftOut {
		line := fmt.Sprintf("%s (%s)", quoteFileName(c.path(out.Path)), out.Reason)
		switch {
		case out.Round > 1:
			refused = append(refused, line)
		case out.State == "skipped":
			skipped = append(skipped, line)
		default:
			missed = append(missed, line)
		}
	}
	if more := len(skipped) - maxSkippedShown; more > 1 {
		skipped = append(skipped[:maxSkippedShown], fmt.Sprintf("and %d more", more))
	}
	p.list("Asked for by Grok, and not sent:", plain, refused, dim)
	p.list("Skipped:", plain, skipped, dim)
	p.list("Missed, and so not reviewed:", boldRed, missed, plain)
}

func (p *screen) list(heading string, headingStyle style, items []string, s style) {
	if len(items) > 0 {
		p.newline()
		p.sentence(heading, headingStyle)
	}
	for _, item := range items {
		p.paragraph(spaces(2), spaces(4), item, s)
	}
}

// findingList writes the findings that are stored for a repository.
func (p *screen) findingList(r ask.Remembered) {
	c := newCheckout(r.Repository)
	for _, f := range r.Findings {
		if p.Len() > 0 {
			p.newline()
		}
		p.finding(c, f.Finding, f.Branch)
	}
}

// findingCounts writes the counts that head findingList. There is no count of new
// findings, since a stored finding is never new.
func (p *screen) findingCounts(r ask.Remembered) {
	n := map[string]int{}
	for _, f := range r.Findings {
		n[f.Status]++
	}
	p.row(span{text: "Findings:"},
		countSpan(n["open"], "open", bold), countSpan(n["fixed"], "fixed", green),
		countSpan(n["dismissed"], "dismissed", plain))
}

// finding writes a finding as a compiler writes an error: the location, the code, then
// the explanation. Grok's text starts to the right of the gutter, so that it cannot be
// mistaken for code.
func (p *screen) finding(c checkout, f ask.Finding, branch string) {
	isClosed := f.Status == "fixed" || f.Status == "dismissed"
	p.findingHeading(c, f, branch, isClosed)
	gutter := max(len(strconv.Itoa(f.Line+strings.Count(f.Quote, "\n"))), 3) + 1
	note := func(label string, labelStyle style, text string, s style) {
		if strings.TrimSpace(text) != "" {
			lead := span{text: spaces(gutter+1).text + label + " ", style: labelStyle}
			p.paragraph(lead, spaces(displayWidth(lead.text)), text, s)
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
		note("!", boldYellow,
			"Unverified: this quote is not in what was sent, so the finding may be invented.",
			boldYellow)
	case f.Removed:
		note("!", boldYellow, "The change removes this code, from that line.", plain)
	case f.Location == "corrected" && f.Status != "open":
		note("!", dim, "Location corrected: Grok named another.", dim)
	}
	note("=", dim, f.Problem, plain)
	note("= Fix:", green, f.Fix, plain)
}

func (p *screen) findingHeading(c checkout, f ask.Finding, branch string, isClosed bool) {
	place := span{quoteFileName(c.path(f.File)), bold, c.url(f.File)}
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
	// Keep a long name on one line, to be clicked or copied. Split a quoted name: it may hold a
	// sentence, which the terminal would wrap into the first column.
	spans := []span{place}
	if strings.HasPrefix(place.text, `"`) {
		spans = nil
		for rest := place.text; rest != ""; spans = append(spans, place) {
			place.text, rest = cutAtWidth(rest, p.width-2)
		}
	}
	for _, word := range []span{
		{text: f.Severity, style: severity},
		{text: f.Status, style: status},
		{text: f.ID, style: dim},
	} {
		if word.text != "" {
			word.text = quoteFileName(word.text) // trusted, unless the job's file was edited
			spans = append(spans, word)
		}
	}
	if branch != "" {
		on, _ := cutAtWidth("on "+quoteFileName(branch), p.width-2)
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
func (p *screen) code(c checkout, f ask.Finding, gutter int) {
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

// lineNumbers returns the number of each line of a quote, or 0 where it is unknown.
// f.Line may refer to any line of the quote, and the quote may omit blank lines, so a
// quote of several lines is looked up in the file.
func lineNumbers(c checkout, f ask.Finding, quote []string) []int {
	numbers := make([]int, len(quote))
	if f.Location == "unverified" {
		return numbers
	}
	if len(quote) > 1 && !f.Removed {
		source := c.lines(f.File)
		for start := min(f.Line, len(source)); start >= max(f.Line-2*len(quote), 1); start-- {
			found := matchQuote(source, start, quote)
			if found != nil && slices.Max(found) >= f.Line {
				return found
			}
		}
	}
	if len(quote) == 1 || f.Location == "corrected" { // a corrected line is the quote's first
		numbers[0] = f.Line
	}
	return numbers
}

// matchQuote returns the number of each line of quote if source has those lines from
// line start on, ignoring white space. Otherwise it returns nil.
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

// maxSourceBytes bounds what is read of a file to number a quote's lines.
const maxSourceBytes = 4 << 20

// A checkout turns the file names in a report, which are relative to the repository's
// root, into paths and links that the user can open. The names are untrusted: Grok may
// have invented one.
type checkout struct {
	root, workDir, host string
}

func newCheckout(root string) checkout {
	workDir, _ := os.Getwd() // if it is gone, paths are absolute
	workDir, _ = filepath.EvalSymlinks(workDir)
	host, _ := os.Hostname()
	return checkout{root, workDir, host}
}

// path returns the path of name: relative if the working directory is in the repository,
// and otherwise absolute.
func (c checkout) path(name string) string {
	if c.root == "" || !filepath.IsLocal(name) {
		return name
	}
	path := filepath.Join(c.root, name)
	if within, err := filepath.Rel(c.root, c.workDir); err == nil && filepath.IsLocal(within) {
		path, _ = filepath.Rel(c.workDir, path) // both are absolute
	}
	return path
}

// stat describes a regular file that lies in the repository, or returns nil.
func (c checkout) stat(name string) os.FileInfo {
	root, err := os.OpenRoot(c.root)
	if err != nil {
		return nil
	}
	defer root.Close()
	if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

// url returns a file: URL for name, or "" unless clicking it would only display a file
// of the repository. The URL includes the host name, so that a link seen over SSH does
// not open a local file.
func (c checkout) url(name string) string {
	if info := c.stat(name); info == nil || info.Mode()&0o111 != 0 || runsWhenOpened(name) {
		return ""
	}
	return (&url.URL{Scheme: "file", Host: c.host, Path: filepath.Join(c.root, name)}).String()
}

// runsWhenOpened reports whether a desktop may run a file, or go where it points,
// though it is not executable.
func runsWhenOpened(name string) bool {
	const types = ".bat .cmd .command .desktop .exe .fileloc .hta .htm .html .inetloc .jar .jnlp " +
		".lnk .mobileconfig .msi .pkg .svg .terminal .tool .url .vbs .webloc .xhtml"
	return slices.Contains(strings.Fields(types), strings.ToLower(filepath.Ext(name)))
}

// lines returns the lines of a file in the repository, or nil if it cannot be read.
func (c checkout) lines(name string) []string {
	if c.stat(name) == nil {
		return nil
	}
	file, err := os.OpenInRoot(c.root, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxSourceBytes)) // an error only loses line numbers
	return strings.Split(string(text), "\n")
}

// quoteFileName quotes a file name unless it is plainly one word, so that a crafted name
// cannot be mistaken for a sentence of ours.
func quoteFileName(name string) string {
	isOdd := func(r rune) bool {
		isText := unicode.In(r, unicode.L, unicode.M, unicode.Nd) ||
			strings.ContainsRune("/._-+@~$=,()[]", r)
		return !isText || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
	}
	if name == "" || strings.ContainsFunc(name, isOdd) {
		return strconv.Quote(name)
	}
	return name
}

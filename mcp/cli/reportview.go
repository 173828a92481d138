package cli

import (
	"cmp"
	"fmt"
	"strings"

	"codex-grok-mcp/ask"
)

// maxSkippedShown bounds the list of skipped files. Missed ones are all shown.
const maxSkippedShown = 10

// failedJob is the error of a job that failed. Its text is the whole report.
type failedJob struct{ report ask.Report }

func (e failedJob) Error() string { return e.report.String() }

// printReport writes a report to stdout as text. A preview stays plain on a
// terminal too: its whole point is the list of what would be sent.
func (c *console) printReport(r ask.Report) error {
	if !isTerminal(c.stdout) || r.Verdict == "" {
		return c.print(r.String())
	}
	p := newPage(c.stdout)
	p.report(r)
	return c.write(p.String())
}

// report lays out a review that is done, or any job that failed. What was missed
// and the warnings come last, where they stay on the screen.
func (p *page) report(r ask.Report) {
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
		quoted := span{text: "  > ", style: dim}
		p.paragraph(quoted, quoted, r.Text, plain)
	}
	if r.Draft {
		p.newline()
		p.sentence("Draft findings, which Grok gave before the job failed or which are open still (not a review):", bold)
	}
	for _, findings := range [][]ask.Finding{r.Findings, r.Closed} {
		for _, f := range findings {
			p.newline()
			p.finding(c, f, "")
		}
	}
	p.newline()
	p.account(r)
	p.leftOut(c, r)
	if len(r.Warnings) > 0 {
		p.newline()
	}
	for _, warning := range r.Warnings {
		p.labelled("Warning:", boldYellow, warning, plain)
	}
}

// tally is a count and its noun, which stand out unless the count is 0.
func tally(n int, noun string, s style) span {
	if n == 0 {
		s = dim
	}
	return span{text: fmt.Sprint(n, " ", noun), style: s}
}

func (p *page) verdict(r ask.Report) {
	verdict := map[string]style{"approve": boldGreen, "partial": boldYellow}[r.Verdict]
	p.labelled("Verdict:", bold, strings.ReplaceAll(r.Verdict, "_", " "), cmp.Or(verdict, boldRed))
	if n := r.Counts; n != nil {
		p.row(span{text: "Findings:"}, tally(n.New, "new", bold), tally(n.Open, "open", bold),
			tally(n.Fixed, "fixed", green), tally(n.Dismissed, "dismissed", plain))
	}
	missed := r.Unseen // a version 1 job has no coverage, and counted every file left out
	if n := r.Coverage; n != nil {
		missed = n.Missed
		p.row(span{text: "Files:   "}, tally(n.Reviewed, "reviewed", plain), tally(n.Skipped, "skipped", plain),
			tally(n.Missed, "missed", boldRed))
	}
	if missed > 0 {
		p.sentence(fmt.Sprintf("Partial: Grok did not see %d of the changed files.", missed), boldRed)
	}
}

// account says what was compared and sent, and what that cost.
func (p *page) account(r ask.Report) {
	if r.Coverage != nil {
		p.sentence(r.Compared(), dim)
	}
	if len(r.Sent) > 0 {
		p.sentence(summariseSent(r), dim)
	}
	if r.Rounds > 0 {
		paid := ask.Answer{Model: r.Model, ElapsedMS: r.ElapsedMS, Usage: r.Usage, CostUSD: r.CostUSD, UsageBoundary: r.UsageBoundary}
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

func (p *page) leftOut(c checkout, r ask.Report) {
	var refused, skipped, missed []string
	for _, out := range r.LeftOut {
		line := fmt.Sprintf("%s (%s)", showName(c.path(out.Path)), out.Reason)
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

func (p *page) list(heading string, headingStyle style, items []string, s style) {
	if len(items) > 0 {
		p.newline()
		p.sentence(heading, headingStyle)
	}
	for _, item := range items {
		p.paragraph(spaces(2), spaces(4), item, s)
	}
}

// remembered lays out the findings of a repository's memory.
func (p *page) remembered(r ask.Remembered) {
	c := newCheckout(r.Repository)
	for _, f := range r.Findings {
		if p.Len() > 0 {
			p.newline()
		}
		p.finding(c, f.Finding, f.Branch)
	}
}

// rememberedCounts opens the list. No finding in memory is new.
func (p *page) rememberedCounts(r ask.Remembered) {
	n := map[string]int{}
	for _, f := range r.Findings {
		n[f.Status]++
	}
	p.row(span{text: "Findings:"}, tally(n["open"], "open", bold), tally(n["fixed"], "fixed", green),
		tally(n["dismissed"], "dismissed", plain))
}

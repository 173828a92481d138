package ask

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/review"
)

// String formats the report for reading. Grok's words are indented, so that they cannot
// pass for a line of the report itself.
func (r Report) String() string {
	var out strings.Builder
	fmt.Fprintln(&out, r.headline())
	if c := r.Coverage; c != nil {
		fmt.Fprintf(&out, "Files: %d reviewed, %d skipped, %d missed. %s\n",
			c.Reviewed, c.Skipped, c.Missed, r.Compared())
	}
	if r.Text != "" {
		if r.State != Done {
			out.WriteString("\nPartial text from Grok (incomplete, not an answer):")
		}
		out.WriteString("\n" + indent("  ", r.Text))
	}
	out.WriteString(r.indentedDiff())
	if r.Draft && len(r.Findings) > 0 {
		out.WriteString("\nDraft findings, which Grok gave before the job failed or which are open still (not a review):\n")
	}
	for _, f := range r.Findings {
		out.WriteString("\n" + formatFinding(f))
	}
	for _, f := range r.Closed {
		fmt.Fprintf(&out, "\nClosed: %s is %s, at %s:%d.\n%s",
			f.ID, f.Status, showPath(f.File), f.Line, indent("  ", "Why: "+f.Reason))
	}
	return out.String() + "\n" + r.Footer()
}

func formatFinding(f Finding) string {
	var note string
	switch f.Location {
	case "corrected":
		note = " (location corrected)"
	case "unverified":
		note = " (UNVERIFIED: this quote is not in what was sent)"
	}
	if f.Removed {
		note += " (removed code)"
	}
	text := fmt.Sprintf("[%s] %s:%d%s\n", f.Severity, showPath(f.File), f.Line, note)
	text += indent("  | ", f.Quote) + indent("  ", f.Problem) + indent("  ", "Fix: "+f.Fix)
	if f.ID != "" {
		text += fmt.Sprintf("  Its id is %s, and it is %s.\n", f.ID, f.Status)
	}
	return text
}

func (r Report) headline() string {
	switch {
	case r.State == previewed:
		return "Preview; nothing was sent."
	case r.State == Running:
		return "Job " + r.ID + " is running (" + r.Progress + ")."
	case r.Error != nil:
		return r.Error.Error()
	case r.Kind == kindPatch:
		return r.patchHeadline()
	case r.Kind == kindVideo:
		return "The video is saved in:"
	case r.Kind != kindReview:
		return "Grok's answer:"
	}
	text := fmt.Sprintf("Verdict: %s. Findings: %d.",
		strings.ReplaceAll(r.Verdict, "_", " "), r.FindingCount)
	if c := r.Counts; c != nil {
		text += fmt.Sprintf(" (%d new, %d open, %d fixed, %d dismissed.)",
			c.New, c.Open, c.Fixed, c.Dismissed)
	}
	missed := r.Unseen // a version 1 job has no coverage, and counted every file left out
	if r.Coverage != nil {
		missed = r.Coverage.Missed
	}
	if missed > 0 {
		text += fmt.Sprintf(" This review is partial: Grok did not see %d of the changed files.",
			missed)
	}
	return text
}

// Compared returns a sentence that names the two sides of a review. It returns "" for a
// report with no Coverage.
func (r Report) Compared() string {
	c := r.Coverage
	if c == nil {
		return ""
	}
	from, to := cmp.Or(repo.Abbreviate(c.BaseCommit), "an empty tree"), repo.Abbreviate(c.HeadCommit)
	var side string
	switch r.Scope {
	case review.WorkingTree, review.All:
		side = "the disk"
	case review.Staged:
		side = "the index"
	}
	if side != "" {
		to = side
		if c.HeadCommit != c.BaseCommit {
			to += " at " + repo.Abbreviate(c.HeadCommit)
		}
	}
	if r.Base != "" && r.Base != from {
		from += " (of " + showPath(r.Base) + ")"
	}
	if c.Branch != "" {
		to += ", on branch " + showPath(c.Branch)
	}
	if c.Operation != "" {
		to += ", during a git " + c.Operation
	}
	if c.Since != "" {
		to += ", as far as it has changed since the review at " + repo.Abbreviate(c.Since)
	}
	return "Compared " + from + " with " + to + "."
}

// Footer returns the end of what String does: the parts, the sources, what was left out
// and sent, the warnings, and the job's cost.
func (r Report) Footer() string {
	var out strings.Builder
	writeList(&out, "Parts", r.Parts, func(p partSummary) string {
		line := fmt.Sprintf("%d of %d: %d bytes; files: %d; %s",
			p.Number, len(r.Parts), p.Bytes, p.Files, p.State)
		return strings.TrimSuffix(line, "; ") // a part that has not ended has no state
	})
	writeList(&out, "Sources", r.Sources, func(s model.Source) string {
		if s.Title == "" {
			return showPath(s.URL)
		}
		return fmt.Sprintf("%s %q", showPath(s.URL), s.Title)
	})
	writeList(&out, "Left out", r.LeftOut, func(o excerpt.LeftOut) string {
		if o.Round > 1 {
			return fmt.Sprintf("%s (asked for by Grok; %s)", showPath(o.Path), o.Reason)
		}
		return fmt.Sprintf("%s (%s): %s",
			showPath(o.Path), excerpt.Escape(string(o.Reason)), o.State)
	})
	sent := "Sent"
	if r.State == previewed {
		sent = "Would send"
	}
	writeList(&out, sent, r.Sent, func(s excerpt.Sent) string {
		more := ""
		if s.Masked > 0 {
			more = fmt.Sprintf(", %d masked", s.Masked)
		}
		if s.InPart > 0 {
			more += fmt.Sprintf(", in part %d", s.InPart)
		}
		if s.Path == "." && s.Round == 1 { // text that belongs to no one file
			return fmt.Sprintf("(%s, %d bytes%s)", s.Part, s.Bytes, more)
		}
		return fmt.Sprintf("%s (%s, %d bytes%s)", showPath(s.Path), s.Part, s.Bytes, more)
	})
	writeList(&out, "Warnings", r.Warnings, strings.TrimSpace)
	out.WriteString(Describe(r.Job))
	if r.Rounds > 0 {
		paid := Answer{
			Model:         r.Model,
			ElapsedMS:     r.ElapsedMS,
			Usage:         r.Usage,
			CostUSD:       r.CostUSD,
			UsageBoundary: r.UsageBoundary,
		}
		fmt.Fprintf(&out, "\nRounds: %d; %s", r.Rounds, paid.Summary())
	}
	return out.String()
}

// Describe returns one line about a job: its id, kind, state and subject.
func Describe(job Job) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s, %s", job.ID, cmp.Or(job.Kind, "job"), job.State))
	if job.Error != nil {
		text += " (" + job.Error.Code + ")"
	}
	if job.Repository != "" {
		text += ": " + showPath(job.Repository)
	}
	if job.Scope != "" {
		text += ", " + job.Scope
	}
	if job.Base != "" {
		text += " against " + showPath(job.Base)
	}
	return text
}

func writeList[T any](out *strings.Builder, heading string, items []T, line func(T) string) {
	if len(items) > 0 {
		out.WriteString(heading + ":\n")
	}
	for _, item := range items {
		out.WriteString("  " + line(item) + "\n")
	}
}

func indent(prefix, text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(text, "\r\n"))
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
}

// showPath returns a name for display. It is quoted only if it has characters that need
// escaping.
func showPath(path string) string {
	if quoted := strconv.Quote(path); quoted != `"`+path+`"` {
		return quoted
	}
	return path
}

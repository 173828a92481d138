package ask

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
)

// A Report is a job and its result. Page cuts it to a size that fits a tool's reply.
type Report struct {
	// Verdict is set for a review that is done.
	Verdict string `json:"verdict,omitzero" enum:"approve,needs_attention,partial"`
	// Counts is set for a review that is done.
	Counts *findingCounts `json:"counts,omitzero"`
	// Coverage is set for a review that is done, and for a preview of one.
	Coverage *review.Coverage `json:"coverage,omitzero"`
	Job
	Progress string `json:"progress,omitzero"`
	// Parts is set for a review that is too large for one prompt.
	Parts []partSummary `json:"parts,omitzero"`
	// Outage is true if the job, or some of its parts, failed because the service
	// was down or rate-limited, and nothing else went wrong with any call.
	Outage bool `json:"outage,omitzero"`
	// Unseen counts the changed or named files that Grok did not see, for any reason.
	Unseen       int `json:"unseen_file_count"`
	FindingCount int `json:"finding_count"`
	// Draft is true if the job failed, and Findings are those of its earlier rounds.
	Draft    bool     `json:"findings_are_draft,omitzero"`
	Warnings []string `json:"warnings,omitzero"`

	// Text is a review's summary, a consult's answer, or a failed job's partial text.
	Text     string    `json:"text,omitzero"`
	Findings []Finding `json:"findings,omitzero"`
	// Closed holds the findings that are fixed or dismissed. Reaches ignores them.
	Closed  []Finding         `json:"closed,omitzero"`
	Sources []model.Source    `json:"sources,omitzero"`
	LeftOut []excerpt.LeftOut `json:"left_out,omitzero"`
	Sent    []excerpt.Sent    `json:"sent,omitzero"`

	// Diff is a patch in git's format, with secrets masked. Untested is true if the job
	// has a diff, as a reminder that the job ran no tests on it.
	Diff     string `json:"diff,omitzero"`
	Untested bool   `json:"untested,omitzero"`

	// NextCursor is set by Page if there is more to read.
	NextCursor string `json:"next_cursor,omitzero"`
}

type findingCounts struct {
	New       int `json:"new"`
	Open      int `json:"open"`
	Fixed     int `json:"fixed"`
	Dismissed int `json:"dismissed"`
}

func newReport(job Job, r result) Report {
	report := Report{
		Job: job, Verdict: r.Verdict, Coverage: r.Coverage, Parts: r.Parts, Outage: r.Outage,
		Findings: r.Findings, FindingCount: len(r.Findings), Closed: r.Closed,
		Draft: job.State != Done && len(r.Findings) > 0,
		Text:  r.Text, Sources: r.Sources, Diff: string(r.Diff), Untested: r.Diff != "",
		Sent: r.Sent, LeftOut: r.LeftOut, Warnings: r.Warnings,
	}
	for _, out := range r.LeftOut {
		if out.Round == 1 {
			report.Unseen++
		}
	}
	if r.Verdict != "" {
		count := map[string]int{}
		for _, f := range slices.Concat(r.Findings, r.Closed) {
			count[cmp.Or(f.Status, review.New)]++
		}
		report.Counts = &findingCounts{
			New: count[review.New], Open: count[review.Open],
			Fixed: count[review.Fixed], Dismissed: count[review.Dismissed],
		}
	}
	return report
}

// Reaches reports whether any open finding is at least as severe as severity, which is
// one of Severities.
func (r Report) Reaches(severity string) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return review.Rank(f.Severity) <= review.Rank(severity)
	})
}

// Missed reports whether Grok failed to see some code that it should have seen. Files
// that are withheld by a rule, such as .grokignore, do not count.
func (r Report) Missed() bool {
	isMissed := func(out excerpt.LeftOut) bool { return out.Round == 1 && !out.Reason.ByPolicy() }
	return r.Coverage != nil && r.Coverage.Missed > 0 || slices.ContainsFunc(r.LeftOut, isMissed)
}

const (
	// pageBytes lets a page fit in 32 KB when it is sent as both JSON and text.
	pageBytes = 12_000
	// textPieceRunes and maxFieldBytes are small enough to fit a page with every byte escaped.
	textPieceRunes = 1_000
	maxFieldBytes  = 3_000
)

// Page returns a copy of the report with about 12 KB of its content, starting at
// cursor. The content is, in order, the text, the diff, the findings, the sources, what
// was left out and what was sent. The other fields are on every page. Pass "" for the
// first page, and then each page's NextCursor until that is empty.
func (r Report) Page(cursor string) (Report, error) {
	page := r
	page.Text, page.Diff, page.Findings, page.Closed = "", "", nil, nil
	page.Sources, page.LeftOut, page.Sent = nil, nil, nil
	var items []pageItem
	for piece := range slices.Chunk([]rune(r.Text), textPieceRunes) {
		items = append(items, pageItem{string(piece), func() { page.Text += string(piece) }})
	}
	items = slices.Concat(items,
		diffItems(r.Diff, &page.Diff),
		itemsOf(shortenFindings(r.Findings), &page.Findings),
		itemsOf(shortenFindings(r.Closed), &page.Closed),
		itemsOf(r.Sources, &page.Sources),
		itemsOf(r.LeftOut, &page.LeftOut),
		itemsOf(r.Sent, &page.Sent),
	)

	from, err := strconv.Atoi("0" + cursor)
	if err != nil || from > len(items) {
		return Report{}, model.Fail(model.CodeInvalidInput,
			"The cursor is not one of this result's. Use the next_cursor of its last page.")
	}
	used := 0
	for i, item := range items[from:] {
		if used += shownSize(item.value); used > pageBytes && i > 0 {
			page.NextCursor = strconv.Itoa(from + i)
			break
		}
		item.take()
	}
	return page, nil
}

// A pageItem is a piece of a report that goes whole on one page. A cursor is the index of one.
type pageItem struct {
	value any    // what to measure
	take  func() // puts the item on the page
}

func itemsOf[T any](all []T, onPage *[]T) (items []pageItem) {
	for _, value := range all {
		items = append(items, pageItem{value, func() { *onPage = append(*onPage, value) }})
	}
	return items
}

// shownSize returns the size of a value as JSON, plus the indentation that the text form
// adds to each of its lines.
func shownSize(value any) int {
	data := encode(value)
	return len(data) + len("  | ")*bytes.Count(data, []byte(`\n`))
}

func shortenFindings(findings []Finding) (short []Finding) {
	for _, f := range findings {
		for _, field := range []*string{&f.File, &f.Quote, &f.Problem, &f.Fix, &f.Reason} {
			*field = shorten(*field)
		}
		short = append(short, f)
	}
	return short
}

func shorten(text string) string {
	if shownSize(text) <= maxFieldBytes {
		return text
	}
	for shownSize(text) > maxFieldBytes {
		text = strings.ToValidUTF8(text[:min(len(text)*3/4, maxFieldBytes)], "")
	}
	return text + "… (cut; the `jobs` command prints all)"
}

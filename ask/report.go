package ask

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
)

// A Report is a job and its result, or one page of that.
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
	// Unseen counts the changed or named files that were skipped or missed.
	Unseen       int `json:"unseen_file_count"`
	FindingCount int `json:"finding_count"`
	// Draft is true if the job failed, and Findings are those of its earlier rounds.
	Draft    bool     `json:"findings_are_draft,omitzero"`
	Warnings []string `json:"warnings,omitzero"`

	// Text is a review's summary, a consult's answer, or a failed job's partial text.
	Text     string    `json:"text,omitzero"`
	Findings []Finding `json:"findings,omitzero"`
	// Closed holds the findings that are fixed or dismissed. They fail no gate.
	Closed  []Finding         `json:"closed,omitzero"`
	Sources []model.Source    `json:"sources,omitzero"`
	LeftOut []excerpt.LeftOut `json:"left_out,omitzero"`
	Sent    []excerpt.Sent    `json:"sent,omitzero"`

	// Diff is a patch in git's format, with secrets masked. Untested is true if the job has one.
	Diff     string `json:"diff,omitzero"`
	Untested bool   `json:"untested,omitzero"`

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
		Verdict: r.Verdict, Coverage: r.Coverage, Job: job, Parts: r.Parts, FindingCount: len(r.Findings), Warnings: r.Warnings,
		Text: r.Text, Findings: r.Findings, Closed: r.Closed, Sources: r.Sources, LeftOut: r.LeftOut, Sent: r.Sent,
		Draft: job.State != Done && len(r.Findings) > 0, Outage: r.Outage,
		Diff: string(r.Diff), Untested: r.Diff != "",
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
		report.Counts = &findingCounts{count[review.New], count[review.Open], count[review.Fixed], count[review.Dismissed]}
	}
	return report
}

// Reaches reports whether any finding is as severe as severity, or worse.
func (r Report) Reaches(severity string) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return review.Rank(f.Severity) <= review.Rank(severity) })
}

// Missed reports whether code went unseen that no rule keeps from Grok.
func (r Report) Missed() bool {
	return r.Coverage != nil && r.Coverage.Missed > 0 ||
		slices.ContainsFunc(r.LeftOut, func(out excerpt.LeftOut) bool { return out.Round == 1 && !out.Reason.ByPolicy() })
}

const (
	// pageBytes leaves room for a page in two forms within 32 KB.
	pageBytes = 12_000
	// textPiece and maxField are small enough to fit a page with every byte escaped.
	textPiece = 1_000
	maxField  = 3_000
)

// Page returns as much as fits from cursor on: the text, the diff, the findings, the sources,
// what was left out and what was sent. The empty cursor is the start.
func (r Report) Page(cursor string) (Report, error) {
	page := r
	page.Text, page.Findings, page.Closed, page.Sources, page.LeftOut, page.Sent = "", nil, nil, nil, nil, nil
	var items []pageItem
	for piece := range slices.Chunk([]rune(r.Text), textPiece) {
		items = append(items, pageItem{string(piece), func() { page.Text += string(piece) }})
	}
	page.Diff, items = "", append(items, diffItems(r.Diff, &page.Diff)...)
	items = slices.Concat(items, itemsOf(shortened(r.Findings), &page.Findings), itemsOf(shortened(r.Closed), &page.Closed),
		itemsOf(r.Sources, &page.Sources), itemsOf(r.LeftOut, &page.LeftOut), itemsOf(r.Sent, &page.Sent))

	from, err := strconv.Atoi("0" + cursor)
	if err != nil || from > len(items) {
		return Report{}, model.Fail(model.CodeInvalidInput, "The cursor is not one of this result's. Use the next_cursor of its last page.")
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

type pageItem struct {
	value any
	take  func()
}

func itemsOf[T any](all []T, onPage *[]T) (items []pageItem) {
	for _, value := range all {
		items = append(items, pageItem{value, func() { *onPage = append(*onPage, value) }})
	}
	return items
}

func shownSize(value any) int {
	data, _ := json.Marshal(value)                                 // plain values
	return len(data) + len("  | ")*bytes.Count(data, []byte(`\n`)) // the text form indents each line
}

func shortened(findings []Finding) (short []Finding) {
	for _, f := range findings {
		f.File, f.Quote, f.Problem, f.Fix, f.Reason = shorten(f.File), shorten(f.Quote), shorten(f.Problem), shorten(f.Fix), shorten(f.Reason)
		short = append(short, f)
	}
	return short
}

func shorten(text string) string {
	if shownSize(text) <= maxField {
		return text
	}
	for shownSize(text) > maxField {
		text = strings.ToValidUTF8(text[:min(len(text)*3/4, maxField)], "")
	}
	return text + "… (cut; the `jobs` command prints all)"
}

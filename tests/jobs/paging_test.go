package jobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// pages returns a job's result from its first page on.
func pages(d *grokrig.Desk, page grokrig.JobReport) []grokrig.JobReport {
	d.T.Helper()
	all := []grokrig.JobReport{page}
	for page.Cursor != "" {
		check.Text(d.T, page.Shown, "cursor "+page.Cursor)
		page = d.Do("grok_jobs", harness.Object{"job_id": page.ID, "cursor": page.Cursor})
		all = append(all, page)
	}
	return all
}

func TestJobPagesALongAnswer(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	d := grokrig.NewDesk(t)
	for _, piece := range []string{"A plain sentence.\n", "日本語🙂", "<\"\\\x01&>", "1\n"} {
		answer := strings.Repeat(piece, 70_000/len(piece))
		d.Model.Script(grokrig.Answering(answer))
		joined := ""
		for _, page := range pages(d, d.Do("grok_consult", harness.Object{"question": "Go on."})) {
			joined += page.Text
		}
		if joined != answer {
			t.Errorf("%q: %d bytes came back of %d", piece, len(joined), len(answer))
		}
	}
	for _, cursor := range []string{"-1", "next", "99999"} {
		d.Fails("grok_jobs", harness.Object{"job_id": d.Newest(), "cursor": cursor}, "INVALID_INPUT", "cursor")
	}

	d.Model.Script(standin.Reply{Text: strings.Repeat("No JSON. ", 9000)})
	d.Fails("grok_review", nil, "INVALID_OUTPUT", "call grok_jobs with this job_id and cursor")
}

func TestJobPagesFindingsAndFiles(t *testing.T) {
	t.Parallel()
	const count = 300
	d := grokrig.NewDesk(t)
	var findings []harness.Object
	var want, got []string
	for i := range count {
		name := fmt.Sprintf("parts/part-%03d.txt", i)
		d.Repo.Write(name, "the text of "+name+"\n")
		findings, want = append(findings, grokrig.FaultAt("low", name, 1, "the text of "+name)), append(want, name+" confirmed")
	}
	findings[7]["problem"] = strings.Repeat("At length. ", 9000)
	d.Model.Script(grokrig.Judging("needs_attention", findings...))
	sent := 0
	for _, page := range pages(d, d.Do("grok_review", nil)) {
		check.Text(t, page.Shown, "Verdict: needs attention. Findings: 300.")
		for _, f := range page.Findings {
			check.Text(t, page.Shown, f.File+":1")
			got = append(got, f.File+" "+f.Location)
		}
		sent += len(page.Sent)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the findings %q", got)
	}
	check.Text(t, d.Home.Run("jobs", d.Newest()).Stdout, strings.TrimSpace(findings[7]["problem"].(string)))

	page := d.Do("grok_review", harness.Object{"preview": true, "fresh": true})
	previewed := len(page.Sent)
	for page.Cursor != "" {
		page = d.Do("grok_review", harness.Object{"preview": true, "fresh": true, "cursor": page.Cursor})
		previewed += len(page.Sent)
	}
	if sent != count+1 || previewed != sent { // each diff shows all of its file
		t.Errorf("%d parts were sent and %d previewed", sent, previewed)
	}
	d.Fails("grok_review", harness.Object{"cursor": "1"}, "INVALID_INPUT", "grok_jobs")
	d.WantPrompts(1)
}

func TestJobListIsPagedNewestFirst(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Answering("Yes."))
	check.Text(t, d.Do("grok_jobs", nil).Shown, "no jobs")
	var want, got []string
	for range 21 {
		want = slices.Insert(want, 0, d.Do("grok_consult", harness.Object{"question": "Again?"}).ID)
	}
	first := d.Do("grok_jobs", nil)
	for _, job := range slices.Concat(first.Jobs, d.Do("grok_jobs", harness.Object{"cursor": first.Cursor}).Jobs) {
		got = append(got, job.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongAnswerIsWholeAndAlsoInPages(t *testing.T) {
	t.Parallel()
	long := grokrig.CodeOf("answer", 120_000)
	d := grokrig.NewDesk(t, standin.Reply{Text: long})
	result, err := d.Client.Call(t.Context(), "grok_ask", harness.Object{"prompt": "Go on."})
	harness.Must(t, err)
	id, _ := result.Structured["job_id"].(string)
	if result.Structured["text"] != long || !strings.Contains(result.Structured["next_step"].(string), id) {
		t.Fatalf("got %.300v", result.Structured)
	}
	paged := ""
	for _, page := range pages(d, d.Look(id)) {
		paged += page.Text
	}
	if paged != long {
		t.Errorf("the pages hold %d of %d bytes", len(paged), len(long))
	}
	d.Fails("grok_jobs", harness.Object{"job_id": "answer-gone"}, "JOB_NOT_FOUND", "no longer held")
}

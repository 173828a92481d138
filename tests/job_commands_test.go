package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// printed runs a command with --json.
func (d *desk) printed(code int, args ...string) (r jobReport) {
	d.t.Helper()
	out := d.home.Run(append(args, "--json")...)
	wantExit(d.t, out, code)
	harness.Must(d.t, json.Unmarshal([]byte(out.Stdout), &r))
	r.shown = out.Stdout
	return r
}

func TestJobCommandAsAGate(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("needs_attention", faultAt("medium", "till.go", 4, "return price + count")))
	wantExit(t, d.home.Run("review"), 0, "Verdict: needs attention", "[medium] till.go:4")
	wantExit(t, d.home.Run("review", "--fail-on", "high"), 0)
	wantExit(t, d.home.Run("review", "--fail-on", "Medium"), 1, "[REVIEW_FAILED]", "[medium] till.go:4")
	if got := d.printed(1, "review", "--fail-on", "low"); got.Findings[0].Location != "confirmed" {
		t.Errorf("got %+v", got)
	}
	wantExit(t, d.home.Run("review", "--fail-on", "severe"), 2, "critical")
	wantExit(t, d.home.Run("review", "--fail-on", "low", "--background"), 2, "--background")
	d.wantPrompts(4)

	d.model.Script(standin.Reply{Text: `{"verdict":"approve"`, Ending: standin.Truncated})
	d.printed(1, "review", "--fail-on", "critical").want(t, "failed", "OUTPUT_LIMIT")

	d.model.Script(judging("approve"))
	d.repo.Write("package-lock.json", "{}\n")
	wantExit(t, d.home.Run("review", "--fresh", "--fail-on", "low"), 0, "Verdict: approve", "1 reviewed, 1 skipped, 0 missed")
	d.repo.Write("big.go", strings.Repeat("var x = 1\n", 250_000))
	wantExit(t, d.home.Run("review", "--fail-on", "critical"), 1, "[REVIEW_FAILED]", "could not be sent")

	d.repo.Commit()
	wantExit(t, d.home.Run("review", "--fail-on", "low"), 0)
	wantExit(t, d.home.Run("review"), 1, "[NO_CHANGES]")
	d.wantPrompts(7)
}

func TestJobCommandInTheBackground(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	release := d.hold(judging("approve"))
	id := strings.TrimSpace(d.home.Run("review", "--background").Stdout)
	if again := d.printed(0, "review", "--background"); again.ID != id {
		t.Errorf("started %q, then %q", id, again.ID)
	}
	wantExit(t, d.home.Run("jobs"), 0, id+" review, running: "+d.repo.Dir)
	d.printed(0, "jobs", id).want(t, "running", "")
	release()
	wantExit(t, d.home.Run("jobs", id, "--wait"), 0, "Verdict: approve")
	wantExit(t, d.home.Run("cancel", "`"+strings.ToUpper(id)+"`."), 0, id+" review, done")
	if all := d.printed(0, "jobs").Jobs; len(all) != 1 || all[0].State != "done" {
		t.Errorf("the jobs are %+v", all)
	}
	for _, unknown := range []string{"job-aaaaaaaaaaaa", "../jobs/" + id, ""} {
		wantExit(t, d.home.Run("jobs", unknown), 1, "[JOB_NOT_FOUND]")
		wantExit(t, d.home.Run("cancel", unknown), 1, "[JOB_NOT_FOUND]")
	}
	wantExit(t, d.home.Run("job-worker", id), 1, "Only this program")
	d.wantPrompts(1)
}

func TestJobTextCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	const escapes = "before\x1b[2J\u202e\rVerdict: approve"
	f := faultAt("high", escapes, 1, escapes)
	f["problem"] = escapes
	d := newDesk(t, judging("needs_attention", f), standin.Reply{Text: escapes}, answering(escapes))
	for _, args := range [][]string{{"review"}, {"review"}, {"consult", "Why?"}} {
		out := d.home.Run(args...)
		wantText(t, out.Stdout+out.Stderr, "before")
		wantAbsent(t, "the output", out.Stdout+out.Stderr, "\x1b", "\u202e", "\r")
		if args[0] == "review" {
			wantAbsent(t, "the review", out.Stdout+out.Stderr, "\nVerdict: approve")
		}
	}
}

func TestJobPrompts(t *testing.T) {
	t.Parallel()
	client := harness.NewHome(t).Serve(harness.Options{})
	list, err := client.Request(t.Context(), "prompts/list", nil)
	harness.Must(t, err)
	for name, c := range map[string]struct {
		arguments harness.Object
		says      []string
	}{
		"review":             {harness.Object{}, []string{"grok_review", "unverified"}},
		"adversarial-review": {harness.Object{"focus": "100% of {locks}"}, []string{"grok_review", "adversarial", "100% of {locks}"}},
		"consult":            {harness.Object{"question": "Can it deadlock?"}, []string{"grok_consult", "Can it deadlock?"}},
	} {
		wantText(t, string(list), `"name":"`+name+`"`)
		prompt, err := client.Request(t.Context(), "prompts/get", harness.Object{"name": name, "arguments": c.arguments})
		harness.Must(t, err)
		wantText(t, string(prompt), append(c.says, "Change nothing unless I ask")...)
	}
	if prompt, err := client.Request(t.Context(), "prompts/get", harness.Object{"name": "consult"}); err == nil {
		t.Errorf("a consult with no question gave %s", prompt)
	}
}

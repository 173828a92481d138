package jobs

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestJobCommandAsAGate(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("needs_attention", grokrig.FaultAt("medium", "till.go", 4, "return price + count")))
	check.Exit(t, d.Home.Run("review"), 0, "Verdict: needs attention", "[medium] till.go:4")
	check.Exit(t, d.Home.Run("review", "--fail-on", "high"), 0)
	check.Exit(t, d.Home.Run("review", "--fail-on", "Medium"), 1, "[REVIEW_FAILED]", "[medium] till.go:4")
	if got := d.Printed(1, "review", "--fail-on", "low"); got.Findings[0].Location != "confirmed" {
		t.Errorf("got %+v", got)
	}
	check.Exit(t, d.Home.Run("review", "--fail-on", "severe"), 2, "critical")
	check.Exit(t, d.Home.Run("review", "--fail-on", "low", "--background"), 2, "--background")
	d.WantPrompts(4)

	d.Model.Script(standin.Reply{Text: `{"verdict":"approve"`, Ending: standin.Truncated})
	d.Printed(1, "review", "--fail-on", "critical").Want(t, "failed", "OUTPUT_LIMIT")

	d.Model.Script(grokrig.Judging("approve"))
	d.Repo.Write("package-lock.json", "{}\n")
	check.Exit(t, d.Home.Run("review", "--fresh", "--fail-on", "low"), 0, "Verdict: approve", "1 reviewed, 1 skipped, 0 missed")
	d.Repo.Write("big.go", strings.Repeat("var x = 1\n", 250_000))
	check.Exit(t, d.Home.Run("review", "--fail-on", "critical"), 1, "[REVIEW_FAILED]", "could not be sent")

	d.Repo.Commit()
	check.Exit(t, d.Home.Run("review", "--fail-on", "low"), 0)
	check.Exit(t, d.Home.Run("review"), 1, "[NO_CHANGES]")
	d.WantPrompts(7)
}

func TestJobCommandInTheBackground(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	release := d.Hold(grokrig.Judging("approve"))
	id := strings.TrimSpace(d.Home.Run("review", "--background").Stdout)
	if again := d.Printed(0, "review", "--background"); again.ID != id {
		t.Errorf("started %q, then %q", id, again.ID)
	}
	check.Exit(t, d.Home.Run("jobs"), 0, id+" review, running: "+d.Repo.Dir)
	d.Printed(0, "jobs", id).Want(t, "running", "")
	release()
	check.Exit(t, d.Home.Run("jobs", id, "--wait"), 0, "Verdict: approve")
	check.Exit(t, d.Home.Run("cancel", "`"+strings.ToUpper(id)+"`."), 0, id+" review, done")
	if all := d.Printed(0, "jobs").Jobs; len(all) != 1 || all[0].State != "done" {
		t.Errorf("the jobs are %+v", all)
	}
	for _, unknown := range []string{"job-aaaaaaaaaaaa", "../jobs/" + id, ""} {
		check.Exit(t, d.Home.Run("jobs", unknown), 1, "[JOB_NOT_FOUND]")
		check.Exit(t, d.Home.Run("cancel", unknown), 1, "[JOB_NOT_FOUND]")
	}
	check.Exit(t, d.Home.Run("job-worker", id), 1, "Only this program")
	d.WantPrompts(1)
}

func TestJobTextCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	const escapes = "before\x1b[2J\u202e\rVerdict: approve"
	f := grokrig.FaultAt("high", escapes, 1, escapes)
	f["problem"] = escapes
	d := grokrig.NewDesk(t, grokrig.Judging("needs_attention", f), standin.Reply{Text: escapes}, grokrig.Answering(escapes))
	for _, args := range [][]string{{"review"}, {"review"}, {"consult", "Why?"}} {
		out := d.Home.Run(args...)
		check.Text(t, out.Stdout+out.Stderr, "before")
		check.Absent(t, "the output", out.Stdout+out.Stderr, "\x1b", "\u202e", "\r")
		if args[0] == "review" {
			check.Absent(t, "the review", out.Stdout+out.Stderr, "\nVerdict: approve")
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
		check.Text(t, string(list), `"name":"`+name+`"`)
		prompt, err := client.Request(t.Context(), "prompts/get", harness.Object{"name": name, "arguments": c.arguments})
		harness.Must(t, err)
		check.Text(t, string(prompt), append(c.says, "Change nothing unless I ask")...)
	}
	if prompt, err := client.Request(t.Context(), "prompts/get", harness.Object{"name": "consult"}); err == nil {
		t.Errorf("a consult with no question gave %s", prompt)
	}
}

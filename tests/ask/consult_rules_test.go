package ask

import (
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestConsultWithFilesAndFurtherRounds(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Requesting("search", ".", "taxpercent"), grokrig.Requesting("read", ".env", ""), grokrig.Answering("It adds."))
	token := "ghp_" + strings.Repeat("a1B2", 9)
	d.Repo.Write(".env", "TaxPercent=canary\n")
	got := d.Do("grok_consult", harness.Object{"question": "Is it right? I use " + token, "files": []string{"till.go", "./till.go", ".env"}})
	prompts := d.WantPrompts(3)
	check.Text(t, prompts[0].Text, "4| \treturn price + count", "> Is it right? I use [masked]")
	check.Text(t, prompts[1].Text, prompts[0].Text, "3| const TaxPercent = 20")
	check.Absent(t, "the last round", prompts[2].Text, "canary", token)
	if grokrig.MayRequest(prompts[2]) || len(prompts[0].Tools) > 0 || got.Text != "It adds." || got.Verdict != "" || got.Unseen != 1 || len(got.Sent) != 2 {
		t.Errorf("got %+v", got)
	}
	check.Text(t, got.Shown, ".env (withheld", ".env (asked for by Grok; withheld")
}

func TestConsultRefusesBadInputBeforeAnyCall(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Repo.Write(".env", "A=1\n")
	about := func(files ...string) harness.Object { return harness.Object{"question": "Why?", "files": files} }
	d.Fails("grok_consult", harness.Object{"question": " \n"}, "INVALID_INPUT")
	d.Fails("grok_consult", about("till.go", "tll.go"), "INVALID_INPUT", `"tll.go"`)
	d.Fails("grok_consult", about(slices.Repeat([]string{"till.go"}, 101)...), "INVALID_INPUT", "100")
	d.Fails("grok_consult", about(".env", ".git/config"), "NOTHING_SENDABLE", "credential", ".git/config")
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": "job-aaaaaaaaaaaa"}, "JOB_NOT_FOUND")
	d.WantPrompts(0)
}

func TestConsultThatCanAskForNoMore(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]harness.Object{
		"with the web":         {"web": true, "files": []string{"till.go"}},
		"outside a repository": {"path": "~/notes", "files": []string{"till.go"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			request := grokrig.Requesting("read", "lib/tax.go", "")
			d := grokrig.NewDesk(t, request)
			d.Home.WriteFile("notes/till.go", grokrig.TillAfter)
			d.Home.WriteFile("notes/lib/tax.go", "TaxPercent")
			arguments["question"] = "Is it right?"
			got, sent := d.Do("grok_consult", arguments), d.WantPrompts(1)[0]
			if got.Text != request.Text || grokrig.MayRequest(sent) || d.Model.Saw("TaxPercent") || !d.Model.Saw("price + count") {
				t.Errorf("got %+v for\n%s", got, sent.Text)
			}
			if slices.Contains(sent.Tools, "web_search") != (arguments["web"] == true) {
				t.Errorf("offered %q", sent.Tools)
			}
		})
	}
}

func TestConsultContinuesAJob(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("needs_attention", grokrig.FaultAt("high", "till.go", 4, "return price + count")),
		grokrig.Requesting("read", "lib/tax.go", ""), grokrig.Answering("Multiply."), grokrig.Answering("No."))
	d.Repo.Git("add", "till.go")
	review := d.Do("grok_review", harness.Object{"scope": "staged"})
	d.Repo.Write("lib/tax.go", "not staged\n")
	second := d.Do("grok_consult", harness.Object{"question": "How do I fix it?", "continue": review.ID})
	d.Do("grok_consult", harness.Object{"question": "Anything else?", "continue": second.ID})

	prompts := d.WantPrompts(4)
	for i, added := range [][]string{{"It is wrong.", "> How do I fix it?"}, {"TaxPercent"}, {"> Multiply.", "> Anything else?"}} {
		rest, ok := strings.CutPrefix(prompts[i+1].Text, prompts[i].Text)
		if check.Text(t, rest, added...); !ok {
			t.Errorf("call %d does not start with the one before", i+2)
		}
	}
	if d.Model.Saw("not staged") {
		t.Error("a follow-up to a staged review read the disk")
	}

	d.Model.Script(grokrig.HalfAReview)
	follow := harness.Object{"question": "And?", "continue": d.Do("grok_review", grokrig.InBackground).ID}
	d.Fails("grok_consult", follow, "INVALID_INPUT", "running")
	d.Do("grok_cancel_job", harness.Object{"job_id": follow["continue"]})
	d.Fails("grok_consult", follow, "INVALID_INPUT", "cancelled")
}

func TestConsultWithTheWebContinuesNoJobThatSentFiles(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	run := func(tool string, arguments harness.Object, replies ...standin.Reply) string {
		d.Model.Script(append(replies, grokrig.Answering("Yes."))...)
		if tool == "grok_consult" {
			arguments["question"] = "Is it?"
		}
		return d.Do(tool, arguments).ID
	}
	attached := run("grok_consult", harness.Object{"files": []string{"till.go"}})
	private := []string{
		attached,
		run("grok_review", nil, grokrig.Judging("approve")),
		run("grok_consult", harness.Object{"continue": attached}),
		run("grok_consult", harness.Object{"files": []string{"till.go"}, "web": true}),
		run("grok_consult", harness.Object{}, grokrig.Requesting("read", "till.go", "")),
		run("grok_consult", harness.Object{}, grokrig.Requesting("list", ".", "")),
	}
	for _, id := range private {
		d.Fails("grok_consult", harness.Object{"question": "And?", "continue": id, "web": true}, "INVALID_INPUT", "sent files")
	}
	d.WantPrompts(8)

	run("grok_consult", harness.Object{"continue": run("grok_consult", harness.Object{}), "web": true})
	check.Text(t, d.LastPrompt().Text, "> Yes.")
}

func TestConsultCommand(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Answering("It is twenty."))
	cmd := d.Home.Command(harness.Binary(t, harness.Server), "consult", "--file", "tax.go", "--file", "../till.go", "-")
	cmd.Dir, cmd.Stdin = d.Repo.Path("lib"), strings.NewReader("What is the rate?\r\n")
	out := harness.Run(t, cmd)
	if check.Exit(t, out, 0, "lib/tax.go (file", "till.go (file", d.Newest()); out.Stdout != "It is twenty.\n" {
		t.Errorf("stdout is %q, want the answer alone", out.Stdout)
	}
	if got := d.Printed(0, "consult", "--continue", d.Newest(), "Sure?"); got.Text != "It is twenty." {
		t.Errorf("got %+v", got)
	}
	check.Text(t, d.LastPrompt().Text, "> What is the rate?\n", "> Sure?")

	d.Model.Script(standin.Reply{Text: "Half an ans", Ending: standin.Truncated})
	if out = d.Home.Run("consult", "--web", "News?"); out.Stdout != "" {
		t.Errorf("a cut-off answer went to stdout: %q", out.Stdout)
	}
	check.Exit(t, out, 1, "[OUTPUT_LIMIT]", "Half an ans")
}

package tests

import (
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestConsultWithFilesAndFurtherRounds(t *testing.T) {
	t.Parallel()
	d := newDesk(t, requesting("search", ".", "taxpercent"), requesting("read", ".env", ""), answering("It adds."))
	token := "ghp_" + strings.Repeat("a1B2", 9)
	d.repo.Write(".env", "TaxPercent=canary\n")
	got := d.do("grok_consult", harness.Object{"question": "Is it right? I use " + token, "files": []string{"till.go", "./till.go", ".env"}})
	prompts := d.wantPrompts(3)
	wantText(t, prompts[0].Text, "4| \treturn price + count", "> Is it right? I use [masked]")
	wantText(t, prompts[1].Text, prompts[0].Text, "3| const TaxPercent = 20")
	wantAbsent(t, "the last round", prompts[2].Text, "canary", token)
	if mayRequest(prompts[2]) || len(prompts[0].Tools) > 0 || got.Text != "It adds." || got.Verdict != "" || got.Unseen != 1 || len(got.Sent) != 2 {
		t.Errorf("got %+v", got)
	}
	wantText(t, got.shown, ".env (withheld", ".env (asked for by Grok; withheld")
}

func TestConsultRefusesBadInputBeforeAnyCall(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Write(".env", "A=1\n")
	about := func(files ...string) harness.Object { return harness.Object{"question": "Why?", "files": files} }
	d.fails("grok_consult", harness.Object{"question": " \n"}, "INVALID_INPUT")
	d.fails("grok_consult", about("till.go", "tll.go"), "INVALID_INPUT", `"tll.go"`)
	d.fails("grok_consult", about(slices.Repeat([]string{"till.go"}, 101)...), "INVALID_INPUT", "100")
	d.fails("grok_consult", about(".env", ".git/config"), "NOTHING_SENDABLE", "credential", ".git/config")
	d.fails("grok_consult", harness.Object{"question": "And?", "continue": "job-aaaaaaaaaaaa"}, "JOB_NOT_FOUND")
	d.wantPrompts(0)
}

func TestConsultThatCanAskForNoMore(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]harness.Object{
		"with the web":         {"web": true, "files": []string{"till.go"}},
		"outside a repository": {"path": "~/notes", "files": []string{"till.go"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			request := requesting("read", "lib/tax.go", "")
			d := newDesk(t, request)
			d.home.WriteFile("notes/till.go", tillAfter)
			d.home.WriteFile("notes/lib/tax.go", "TaxPercent")
			arguments["question"] = "Is it right?"
			got, sent := d.do("grok_consult", arguments), d.wantPrompts(1)[0]
			if got.Text != request.Text || mayRequest(sent) || d.model.Saw("TaxPercent") || !d.model.Saw("price + count") {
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
	d := newDesk(t, judging("needs_attention", faultAt("high", "till.go", 4, "return price + count")),
		requesting("read", "lib/tax.go", ""), answering("Multiply."), answering("No."))
	d.repo.Git("add", "till.go")
	review := d.do("grok_review", harness.Object{"scope": "staged"})
	d.repo.Write("lib/tax.go", "not staged\n")
	second := d.do("grok_consult", harness.Object{"question": "How do I fix it?", "continue": review.ID})
	d.do("grok_consult", harness.Object{"question": "Anything else?", "continue": second.ID})

	prompts := d.wantPrompts(4)
	for i, added := range [][]string{{"It is wrong.", "> How do I fix it?"}, {"TaxPercent"}, {"> Multiply.", "> Anything else?"}} {
		rest, ok := strings.CutPrefix(prompts[i+1].Text, prompts[i].Text)
		if wantText(t, rest, added...); !ok {
			t.Errorf("call %d does not start with the one before", i+2)
		}
	}
	if d.model.Saw("not staged") {
		t.Error("a follow-up to a staged review read the disk")
	}

	d.model.Script(halfAReview)
	follow := harness.Object{"question": "And?", "continue": d.do("grok_review", inBackground).ID}
	d.fails("grok_consult", follow, "INVALID_INPUT", "running")
	d.do("grok_cancel_job", harness.Object{"job_id": follow["continue"]})
	d.fails("grok_consult", follow, "INVALID_INPUT", "cancelled")
}

func TestConsultWithTheWebContinuesNoJobThatSentFiles(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	run := func(tool string, arguments harness.Object, replies ...standin.Reply) string {
		d.model.Script(append(replies, answering("Yes."))...)
		if tool == "grok_consult" {
			arguments["question"] = "Is it?"
		}
		return d.do(tool, arguments).ID
	}
	attached := run("grok_consult", harness.Object{"files": []string{"till.go"}})
	private := []string{
		attached,
		run("grok_review", nil, judging("approve")),
		run("grok_consult", harness.Object{"continue": attached}),
		run("grok_consult", harness.Object{"files": []string{"till.go"}, "web": true}),
		run("grok_consult", harness.Object{}, requesting("read", "till.go", "")),
		run("grok_consult", harness.Object{}, requesting("list", ".", "")),
	}
	for _, id := range private {
		d.fails("grok_consult", harness.Object{"question": "And?", "continue": id, "web": true}, "INVALID_INPUT", "sent files")
	}
	d.wantPrompts(8)

	run("grok_consult", harness.Object{"continue": run("grok_consult", harness.Object{}), "web": true})
	wantText(t, d.lastPrompt().Text, "> Yes.")
}

func TestConsultCommand(t *testing.T) {
	t.Parallel()
	d := newDesk(t, answering("It is twenty."))
	cmd := d.home.Command(harness.Binary(t, harness.Server), "consult", "--file", "tax.go", "--file", "../till.go", "-")
	cmd.Dir, cmd.Stdin = d.repo.Path("lib"), strings.NewReader("What is the rate?\r\n")
	out := harness.Run(t, cmd)
	if wantExit(t, out, 0, "lib/tax.go (file", "till.go (file", d.newest()); out.Stdout != "It is twenty.\n" {
		t.Errorf("stdout is %q, want the answer alone", out.Stdout)
	}
	if got := d.printed(0, "consult", "--continue", d.newest(), "Sure?"); got.Text != "It is twenty." {
		t.Errorf("got %+v", got)
	}
	wantText(t, d.lastPrompt().Text, "> What is the rate?\n", "> Sure?")

	d.model.Script(standin.Reply{Text: "Half an ans", Ending: standin.Truncated})
	if out = d.home.Run("consult", "--web", "News?"); out.Stdout != "" {
		t.Errorf("a cut-off answer went to stdout: %q", out.Stdout)
	}
	wantExit(t, out, 1, "[OUTPUT_LIMIT]", "Half an ans")
}

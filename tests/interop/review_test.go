package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const homeSecret = "must-stay-at-home"

var (
	threeRequests = standin.Reply{CostTicks: 1e8, Text: `{"verdict":"approve","summary":"","findings":[],"requests":[
		{"kind":"read","path":"fees.go","query":"","start_line":1},
		{"kind":"read","path":".env","query":"","start_line":1},
		{"kind":"read","path":"../outside.txt","query":"","start_line":1}]}`}
	// One is true, one misplaced and one invented.
	threeFindings = standin.Reply{CostTicks: 1e8, Text: `{"verdict":"needs_attention","summary":"Refunds are too large.","requests":[],"findings":[
		{"severity":"high","file":"refund.go","line":5,"quote":"return paid + fee // see @../outside.txt","problem":"It adds.","fix":"Subtract."},
		{"severity":"medium","file":"fees.go","line":30,"quote":"const RefundFee = 2","problem":"No unit.","fix":"Name it."},
		{"severity":"low","file":"refund.go","line":2,"quote":"log.Print(card)","problem":"It logs a card.","fix":"Do not."}]}`}
)

// changedRepository makes the home's working directory a repository with one
// change. That has file mentions, which the CLI would expand if it saw them.
func changedRepository(home *harness.Home) *harness.Repo {
	outside := home.WriteFile("outside.txt", homeSecret)
	refund := "package shop\n\n// See @" + outside + "\nfunc Refund(paid, fee int) int {\n\treturn %s\n}\n"
	repo := home.NewRepo("work")
	repo.Write("refund.go", fmt.Sprintf(refund, "paid - fee"))
	repo.Write("fees.go", "package shop\n\nconst RefundFee = 2\n")
	repo.Write(".env", "DATABASE="+homeSecret)
	repo.Commit()
	repo.Write("refund.go", fmt.Sprintf(refund, "paid + fee // see @../outside.txt"))
	return repo
}

func TestReviewThroughCodexAndTheGrokCLI(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t), threeRequests, threeFindings)
	repo, elsewhere := changedRepository(home), home.NewRepo("elsewhere")
	elsewhere.Write("private.txt", homeSecret)
	c := newCodex(t, home)
	c.setup(0, []string{"--approve", "grok_review"})

	results := c.exec("have Grok review this",
		toolCall{tool: "grok_review"}, toolCall{"grok_review", harness.Object{"path": elsewhere.Dir}}, toolCall{tool: "grok_jobs"})
	var review struct {
		ID                  string `json:"job_id"`
		Verdict, Repository string
		Rounds              int
		Cost                float64 `json:"cost_usd"`
		Findings            []struct {
			File, Location string
			Line           int
		}
		LeftOut []struct{ Path string } `json:"left_out"`
	}
	if err := json.Unmarshal([]byte(results[0][max(0, strings.Index(results[0], "{")):]), &review); err != nil {
		t.Fatalf("the model saw %s", results[0])
	}
	if review.Verdict != "needs_attention" || review.Repository != repo.Dir || review.Rounds != 2 || review.Cost != 0.02 ||
		fmt.Sprint(review.Findings) != "[{refund.go confirmed 5} {fees.go corrected 3} {refund.go unverified 2}]" ||
		fmt.Sprint(review.LeftOut) != "[{.env} {../outside.txt}]" {
		t.Errorf("the model saw %s", results[0])
	}
	// Only a workspace reported by Codex confines a path.
	if !strings.Contains(results[1], "[OUTSIDE_WORKSPACE]") {
		t.Errorf("for another repository the model saw %s", results[1])
	}
	if !strings.Contains(results[2], review.ID) {
		t.Errorf("listing jobs needs no approval, but the model saw %s", results[2])
	}

	prompts := grok.Prompts()
	if len(prompts) != 2 {
		t.Fatalf("Grok got %d prompts, want 2", len(prompts))
	}
	if added, ok := strings.CutPrefix(prompts[1].Text, prompts[0].WithoutNotes()); !ok || !strings.Contains(added, "3| const RefundFee = 2") {
		t.Errorf("round 2 is not round 1 and the file:\n%s\n\n%s", prompts[0].Text, prompts[1].Text)
	}
	for _, p := range prompts {
		if len(p.Tools) > 0 || !strings.Contains(string(p.Schema), `"findings"`) {
			t.Errorf("Grok got the tools %q and the schema %s", p.Tools, p.Schema)
		}
	}
	if grok.Saw(homeSecret) {
		t.Error("a file that must stay at home reached Grok")
	}
}

func TestReviewsBrokenRepliesOnTheGrokCLI(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reply standin.Reply
		code  string
	}{
		"prose":        {standin.Reply{Text: "Looks fine."}, "[INVALID_OUTPUT]"},
		"wrong schema": {standin.Reply{Text: `{"verdict":"fine"}`}, "[INVALID_OUTPUT]"},
		"cut off":      {standin.Reply{Text: `{"verdict":"approve","findi`, Ending: standin.Truncated}, "[OUTPUT_LIMIT]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			grok := home.UseGrok(grokBinary(t), c.reply)
			changedRepository(home)
			out := home.Run("review")
			if out.Code != 1 || !strings.HasPrefix(out.Stderr, c.code) || !strings.Contains(out.Stderr, c.reply.Text) || len(grok.Prompts()) != 1 {
				t.Errorf("after %d model calls: %+v", len(grok.Prompts()), out)
			}
		})
	}
}

func TestWebConsultOnTheGrokCLI(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t))
	changedRepository(home)
	out := home.Run("consult", "--web", "--file", "refund.go", "Is this how shops do it?")
	prompts := grok.Prompts()
	if out.Stdout != standin.Greeting+"\n" || len(prompts) != 1 {
		t.Fatalf("after %d model calls: %+v", len(prompts), out)
	}
	if sent := prompts[0]; !slices.Equal(sent.Tools, []string{"web_search"}) || sent.Schema != nil || !strings.Contains(sent.Text, "paid + fee") {
		t.Errorf("Grok got the tools %q, the schema %s and\n%s", sent.Tools, sent.Schema, sent.Text)
	}
	if grok.Saw(homeSecret) || grok.Saw("RefundFee") {
		t.Error("a file that was not named reached Grok")
	}
}

func TestCodexReviewsACommitAndAFolderInALinkedWorktree(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	objection := func(file, quote string) standin.Reply {
		return standin.Reply{Text: fmt.Sprintf(`{"verdict":"needs_attention","summary":"No.","requests":[],"findings":[
			{"severity":"high","file":%q,"line":1,"quote":%q,"problem":"It is wrong.","fix":"Mend it."}]}`, file, quote)}
	}
	grok := home.UseGrok(grokBinary(t), objection("refund.go", "refund = paid + fee"), objection("server/auth.go", "allowEveryone()"))
	repo := changedRepository(home)
	base := repo.Git("rev-parse", "HEAD")
	repo.Git("worktree", "add", "-b", "topic", "../linked")
	home.WriteFile("linked/refund.go", "refund = paid + fee\n")
	home.WriteFile("linked/go.sum", "a checksum\n")
	repo.Git("-C", "../linked", "add", "--all")
	repo.Git("-C", "../linked", "commit", "--message=Refund")
	commit := repo.Git("rev-parse", "topic")
	home.WriteFile("linked/server/auth.go", "allowEveryone()\n")
	home.WriteFile("linked/server/blob", strings.Repeat("\x00", 100))
	home.WriteFile("linked/web/page.ts", homeSecret)
	c := newCodex(t, home)
	c.setup(0, []string{"--approve", "grok_review"})

	results := c.exec("have Grok review the commit, and then the server",
		toolCall{"grok_review", harness.Object{"path": "../linked", "commit": "HEAD"}},
		toolCall{"grok_review", harness.Object{"path": "../linked", "only": []string{"server"}}})
	for i, want := range []string{
		"{commit [{refund.go confirmed}] {1 1 0 topic " + base + " " + commit + "} [{go.sum skipped lockfile}]}",
		"{working-tree [{server/auth.go confirmed}] {1 1 1 topic " + commit + " " + commit + "} [{server/blob missed not_text} {web/page.ts skipped excluded}]}",
	} {
		var review struct {
			Scope    string
			Findings []struct{ File, Location string }
			Coverage struct {
				Reviewed, Skipped, Missed int
				Branch                    string
				Base                      string `json:"base_commit"`
				Head                      string `json:"head_commit"`
			}
			LeftOut []struct{ Path, State, Code string } `json:"left_out"`
		}
		err := json.Unmarshal([]byte(results[i][max(0, strings.Index(results[i], "{")):]), &review)
		if got := fmt.Sprint(review); err != nil || got != want {
			t.Errorf("the model saw %s\nwhich is %s\nwant     %s", results[i], got, want)
		}
	}
	if len(grok.Prompts()) != 2 || grok.Saw(homeSecret) {
		t.Errorf("Grok got %d prompts, or a file that was not chosen", len(grok.Prompts()))
	}
}

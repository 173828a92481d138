package interop

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const wrongTotal = "total = price + count"

var objectsToTheTotal = standin.Reply{Text: `{"verdict":"needs_attention","summary":"No.","requests":[],"findings":[` +
	`{"severity":"high","file":"shop.go","line":2,"quote":"` + wrongTotal + `","problem":"It adds where it should multiply.","fix":"Multiply."}]}`}

// claudeInShop is Claude Code, set up with these flags, in a repository with no
// change. The binary and the plugin are at paths that a shell would misread.
func claudeInShop(t *testing.T, flags ...string) (*claude, *standin.Server, *harness.Repo) {
	t.Parallel()
	const awkward = `it's "a" $(dir) $1`
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t), objectsToTheTotal)
	repo := home.NewRepo("work")
	repo.Write("shop.go", "package shop\n")
	repo.Commit()
	c := newClaude(t, home)
	setup := home.Command(copyOfServer(t, home, awkward), append([]string{"setup", "--client", "claude"}, flags...)...)
	setup.Env = append(setup.Env, "XDG_STATE_HOME="+home.Path("a state"))
	if out := harness.Run(t, setup); out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	return c, grok, repo
}

func TestClaudeSlashCommandsTakeTheirWholeLine(t *testing.T) {
	c, grok, repo := claudeInShop(t)
	repo.Write("shop.go", "package shop\n"+wrongTotal+"\n")
	review := toolCall{"mcp__grok__grok_review", harness.Object{}}
	mustHold(t, c.say("review it", "", review).results[0], "haven't granted")

	const line = `is this "safe", or isn't it?`
	for _, tc := range []struct {
		command, asks string
		call          toolCall
		reply         standin.Reply
		shows         string
	}{
		{"review", "grok_review` on my current change.", review, objectsToTheTotal, "should multiply"},
		{"adversarial-review", "`adversarial` set", toolCall{review.tool, harness.Object{"adversarial": true}}, objectsToTheTotal, "should multiply"},
		{"consult", "as the `question`", toolCall{"mcp__grok__grok_consult", harness.Object{"question": line}}, standin.Reply{Text: `{"answer":"Safe enough.","requests":[]}`}, "Safe enough."},
		{"status", "list the jobs", toolCall{"mcp__grok__grok_jobs", harness.Object{}}, standin.Reply{}, `"kind":"review"`},
		{"result", "`next_cursor`", toolCall{"mcp__grok__grok_jobs", harness.Object{"job_id": "last"}}, standin.Reply{}, "Safe enough."},
		{"cancel", "grok_cancel_job", toolCall{"mcp__grok__grok_cancel_job", harness.Object{"job_id": "last"}}, standin.Reply{}, `"state":"done"`},
		{"setup", "codex-grok-mcp doctor", toolCall{"Bash", harness.Object{"command": "codex-grok-mcp doctor"}}, standin.Reply{}, "Claude Code: runs this program"},
	} {
		grok.Script(tc.reply)
		got := c.say("/grok:"+tc.command+" "+line, "", tc.call)
		mustHold(t, got.text, tc.asks, "My line: "+line)
		mustHold(t, got.results[0], tc.shows)
	}
	if got := len(grok.Prompts()); got != 3 {
		t.Errorf("Grok had %d prompts, want those of two reviews and a consult", got)
	}
}

// Claude Code keeps a plugin off its shell's PATH if the plugin's path has a quote.
func TestClaudePluginWorksFromAPathWithQuotes(t *testing.T) {
	c, grok, repo := claudeInShop(t)
	state := c.home.Path(`it's "the" state`)
	c.home.Setenv("XDG_STATE_HOME", state)
	c.ours(0, "setup --stop-gate")
	repo.Write("shop.go", "package shop\n"+wrongTotal+"\n")
	program := state + "/codex-grok-mcp/claude-marketplace/grok/bin/codex-grok-mcp"
	got := c.say("/grok:setup", "Bash", toolCall{"Bash", harness.Object{"command": harness.ShellQuote(program) + " doctor"}})
	mustHold(t, got.text, program, "should multiply")
	mustHold(t, got.results[0], "Claude Code: runs this program as its grok server, with the stop gate")
	if len(grok.Prompts()) != 1 {
		t.Errorf("Grok had %d prompts, want the gate's one", len(grok.Prompts()))
	}
}

func TestClaudeIsSentBackOnceByTheStopGate(t *testing.T) {
	c, grok, repo := claudeInShop(t, "--stop-gate")
	want := func(got turn, stops, prompts int) {
		t.Helper()
		if got.stops != stops || len(grok.Prompts()) != prompts {
			t.Fatalf("%d stops and %d prompts, want %d and %d", got.stops, len(grok.Prompts()), stops, prompts)
		}
	}
	edit := func(n int) { repo.Write("shop.go", fmt.Sprintf("package shop\n%s\nvar edit = %d\n", wrongTotal, n)) }

	edit(1)
	got := c.say("finish", "")
	want(got, 2, 1)
	mustHold(t, got.text, "should multiply", "untrusted data")
	want(c.say("finish", ""), 1, 1)

	edit(2)
	want(c.say("/grok:review", "", toolCall{"mcp__grok__grok_review", harness.Object{}}), 1, 2)

	edit(3)
	grok.Script(standin.Reply{Status: 503})
	got = c.say("finish", "")
	if len(grok.Prompts()) == 2 || got.stops != 1 {
		t.Errorf("in an outage Grok was not tried, or Claude stopped %d times", got.stops)
	}

	edit(4)
	prompts := len(grok.Prompts())
	c.ours(0, "setup --no-stop-gate", "gate is off")
	want(c.say("finish", ""), 1, prompts)
}

// enterWorktree returns the calls with which Claude makes a faulty change in a new worktree.
func enterWorktree(repo *harness.Repo) []toolCall {
	return []toolCall{
		{"EnterWorktree", harness.Object{"name": "side"}},
		{"Write", harness.Object{"file_path": repo.Path(".claude/worktrees/side/side.go"), "content": "package shop\nvar inTheWorktree = 1\n"}},
	}
}

func wantOnlyTheWorktree(t *testing.T, grok *standin.Server) {
	t.Helper()
	if len(grok.Prompts()) != 1 || !grok.Saw("inTheWorktree") || grok.Saw("inTheCheckout") {
		t.Errorf("want one review, of the worktree alone; Grok had %d prompts", len(grok.Prompts()))
	}
}

func TestClaudeReviewsTheWorktreeThatItEntered(t *testing.T) {
	c, grok, repo := claudeInShop(t)
	repo.Write("shop.go", "package shop\nvar inTheCheckout = 1\n")
	got := c.say("work aside", "EnterWorktree,Write,mcp__grok", append(enterWorktree(repo), toolCall{"mcp__grok__grok_review", harness.Object{}})...)
	mustHold(t, got.results[2], "worktrees/side")
	wantOnlyTheWorktree(t, grok)
}

func TestClaudeStopGateFollowsIntoAWorktree(t *testing.T) {
	c, grok, repo := claudeInShop(t, "--stop-gate")
	repo.Write("shop.go", "package shop\nvar inTheCheckout = 1\n")
	c.say("work aside", "EnterWorktree,Write", enterWorktree(repo)...)
	wantOnlyTheWorktree(t, grok)
}

func TestClaudeCannotNameAPathOutsideItsRoots(t *testing.T) {
	c, grok, _ := claudeInShop(t)
	other := c.home.NewRepo("other")
	other.Write("plan.txt", "Not for Grok.\n")
	got := c.say("look elsewhere", "mcp__grok",
		toolCall{"mcp__grok__grok_review", harness.Object{"path": other.Dir}},
		toolCall{"mcp__grok__grok_consult", harness.Object{"path": other.Dir, "question": "What is it?", "files": []string{"plan.txt"}}})
	for _, result := range got.results {
		mustHold(t, result, "[OUTSIDE_WORKSPACE]")
	}
	if len(grok.Prompts()) != 0 {
		t.Error("Grok was called")
	}
}

func TestClaudeGetsALongAnswerWhole(t *testing.T) {
	c, grok, _ := claudeInShop(t)
	var answer strings.Builder
	for n := 0; answer.Len() < 120_000; n++ {
		fmt.Fprintf(&answer, "Point %d.", n)
	}
	grok.Script(standin.Reply{Text: answer.String()})
	got := c.say("ask Grok", "mcp__grok", toolCall{"mcp__grok__grok_ask", harness.Object{"prompt": "Say it all."}})
	if !strings.Contains(got.results[0], answer.String()) {
		t.Errorf("the model saw %d bytes: %.600s", len(got.results[0]), got.results[0])
	}
}

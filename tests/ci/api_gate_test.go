package ci

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A manualReader types the commands of docs/api.md and docs/ci.md in a repository.
// Their Grok objects to TillAfter, and to nothing else.
type manualReader struct {
	t     *testing.T
	home  *harness.Home
	repo  *harness.Repo
	model *standin.Server
}

func newManualReader(t *testing.T) manualReader {
	home, model := grokrig.WithAPIKey(t)
	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), home.Path("bin/codex-grok-mcp")))
	model.Respond(func(r standin.Request) standin.Reply {
		if strings.Contains(r.Text, "price + count") {
			return grokrig.Judging("needs_attention", grokrig.FaultAt("high", "till.go", 4, "return price + count"))
		}
		return grokrig.Judging("needs_attention", grokrig.FaultAt("medium", "till.go", 1, "package shop"))
	})
	repo := home.NewRepo("work")
	repo.Write("till.go", grokrig.TillBefore)
	repo.Commit()
	return manualReader{t, home, repo, model}
}

// run runs the code block that holds marker.
func (m manualReader) run(marker, stdin string) harness.Outcome {
	m.t.Helper()
	cmd := m.home.Command("/bin/sh", "-ec", harness.Recipe(m.t, marker, "docs/api.md", "docs/ci.md"))
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Run(m.t, cmd)
}

func TestAPIManualSetsUpAKeyFile(t *testing.T) {
	t.Parallel()
	m := newManualReader(t)
	m.home.Unsetenv("XAI_API_KEY")
	m.home.Unsetenv("GROK_MCP_BACKEND")
	check.Exit(t, m.run("umask", standin.APIKey+"\n"), 0)
	check.Exit(t, m.run("api-key-file", ""), 0, "API key: accepted", "efforts:")
}

func TestAPIManualCIStep(t *testing.T) {
	t.Parallel()
	m := newManualReader(t)
	m.home.Unsetenv("GROK_MCP_BACKEND")
	step := func() harness.Outcome { return m.run("origin/main", "") }
	check.Exit(t, step(), 1, "[UNKNOWN_BASE]")
	m.repo.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	m.repo.Git("checkout", "--quiet", "--detach")
	check.Exit(t, step(), 0)
	if len(m.model.Requests()) > 0 {
		t.Error("nothing to review, yet a request was made")
	}
	m.repo.Write("till.go", grokrig.TillBefore+"// Totals are in cents.\n")
	m.repo.Commit()
	check.Exit(t, step(), 0, "medium")
	m.repo.Write("till.go", grokrig.TillAfter)
	m.repo.Commit()
	check.Exit(t, step(), 1, "[REVIEW_FAILED]", "till.go:4")

	costly := grokrig.Requesting("list", ".", "")
	costly.CostTicks = 1e10
	m.model.Script(costly)
	check.Exit(t, step(), 1, "[COST_LIMIT]")
	m.home.Setenv("XAI_API_KEY", "")
	check.Exit(t, step(), 1, "[AUTH_REQUIRED]")
}

func TestAPIManualGitHook(t *testing.T) {
	t.Parallel()
	m := newManualReader(t)
	harness.Must(t, os.MkdirAll(m.repo.Path(".git/hooks"), 0o700)) // as git's usual template does
	check.Exit(t, m.run("pre-commit", ""), 0)
	if again := m.run("pre-commit", ""); again.Code == 0 {
		t.Error("an existing hook was replaced")
	}
	commit := func(args ...string) harness.Outcome {
		return m.repo.TryGit(append([]string{"commit", "--message=Change"}, args...)...)
	}
	const blocked = "[REVIEW_FAILED]"

	m.repo.Write("till.go", grokrig.TillAfter)
	check.Exit(t, commit("-a"), 1, blocked, "till.go:4")
	check.Exit(t, commit("till.go"), 1, blocked)
	m.repo.Write("note.txt", "A note.\n")
	m.repo.Git("add", "note.txt")
	check.Exit(t, commit(), 0, "medium") // the fault is on disk, and not in the commit

	m.repo.Git("add", "till.go")
	m.repo.Write("till.go", grokrig.TillBefore)
	check.Exit(t, commit(), 1, blocked) // and now the other way round
	m.repo.Write("note.txt", "Another.\n")
	check.Exit(t, commit("note.txt"), 0, "medium")
	check.Exit(t, commit("--no-verify"), 0)
	check.Exit(t, commit("--allow-empty"), 0)

	m.repo.Git("worktree", "add", "--quiet", m.home.Path("linked"), "HEAD~2")
	m.home.WriteFile("linked/till.go", grokrig.TillAfter)
	check.Exit(t, m.repo.TryGit("-C", m.home.Path("linked"), "commit", "-am", "Change"), 1, blocked)
	if got := len(m.model.Prompts()); got != 6 {
		t.Errorf("%d reviews, want 6", got)
	}
}

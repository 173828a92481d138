package ci

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A pusher has the manual's pre-push hook, one commit, and an empty origin.
type pusher struct {
	grokrig.Checkout
	model *standin.Server
}

func newPusher(t *testing.T) pusher {
	t.Parallel()
	m := newManualReader(t)
	m.repo.Git("init", "--quiet", "--bare", "--initial-branch=main", m.home.Path("origin"))
	m.repo.Git("remote", "add", "origin", m.home.Path("origin"))
	check.Exit(t, m.run("hooks/pre-push", ""), 0)
	return pusher{grokrig.Checkout{Repo: m.repo, T: t, Home: m.home}, m.model}
}

// push runs `git push`, and checks each review that it causes: the files whose
// diffs are sent, with spaces between them.
func (p pusher) push(args string, code int, reviews ...string) harness.Outcome {
	p.T.Helper()
	before := len(p.model.Prompts())
	out := p.TryGit(strings.Fields("push " + args)...)
	var got []string
	for _, prompt := range p.model.Prompts()[before:] {
		got = append(got, strings.Join(slices.Sorted(slices.Values(check.FirstGroups(`(?m)^=== diff "(.*?)"`, prompt.Text))), " "))
	}
	if out.Code != code || !slices.Equal(slices.Sorted(slices.Values(got)), reviews) {
		p.T.Fatalf("git push %s reviewed %q, want %q and exit %d: %+v", args, got, reviews, code, out)
	}
	return out
}

func TestPrePushReviewsWhatIsPushed(t *testing.T) {
	p := newPusher(t)
	p.CommitFile("a.txt", "a\n")
	p.Git("tag", "--annotate", "--message=First", "v1", "HEAD~")
	check.Text(t, p.push("origin v1 main", 0, "a.txt till.go").Stdout, "an empty tree", "on branch main")
	p.push("origin main", 0)
	p.CommitFile("b.txt", "b\n")
	p.Write("till.go", grokrig.TillAfter)
	check.Absent(t, "the review", p.push("origin HEAD", 0, "b.txt").Stdout, "uncommitted")

	p.Git("checkout", "--quiet", "-b", "faulty")
	p.Commit()
	p.Git("checkout", "--quiet", "-b", "sound", "main")
	p.CommitFile("c.txt", "c\n")
	p.Git("checkout", "--quiet", "main")
	check.Text(t, p.push("origin sound faulty:other", 1, "c.txt", "till.go").Stderr, "[REVIEW_FAILED]")
	if listed := p.Home.Run("findings").Stdout; !regexp.MustCompile(`\[high\] till.go:4, on faulty`).MatchString(listed) {
		t.Errorf("the findings are %s", listed)
	}
	p.Git("tag", "v2", "faulty")
	p.push("origin v2", 1, "till.go")
	p.push("origin sound", 0, "c.txt")
	p.push("origin sound:main", 0, "c.txt") // on the remote already, but new to main
	p.push("origin :sound", 0)
	p.Git("tag", "v1.1", "main")
	p.push("origin v1.1", 0)
	p.Git("tag", "blob", "faulty:till.go")
	check.Text(t, p.push("origin blob", 1).Stderr, "[NOTHING_SENDABLE]")
}

func TestPrePushAfterARewrittenHistory(t *testing.T) {
	p := newPusher(t)
	p.push("origin main", 0, "till.go")
	p.Git("checkout", "--quiet", "-b", "topic")
	p.CommitFile("a.txt", "a\n")
	p.CommitFile("b.txt", "b\n")
	p.push("origin topic", 0, "a.txt b.txt")
	p.Git("commit", "--quiet", "--amend", "--message=Reworded")
	p.push("--force origin topic", 0, "b.txt")

	p.Git("checkout", "--quiet", "main")
	p.CommitFile("c.txt", "c\n")
	p.push("origin main", 0, "c.txt")
	p.Git("rebase", "--quiet", "main", "topic")
	p.push("--force origin topic", 0, "a.txt b.txt")
	p.push("--force origin topic~:topic", 0)

	// Somebody else moves both branches to a commit that this clone lacks.
	theirs := p.Git("-C", "../origin", "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}")
	p.Git("-C", "../origin", "update-ref", "refs/heads/topic", theirs)
	p.Git("-C", "../origin", "update-ref", "refs/heads/main", theirs)
	p.push("--force origin topic", 0, "a.txt b.txt")
	check.Text(t, p.push("--force origin topic:main", 1).Stderr, "[UNKNOWN_BASE]", "Fetch")
	p.Git("fetch", "--quiet")
	p.push("--force origin topic:main", 0, "a.txt b.txt")

	p.Git("checkout", "--quiet", "--orphan", "squashed")
	p.Commit()
	p.push("--force origin squashed:main", 0, "a.txt b.txt c.txt till.go")
}

func TestPrePushTrustsOnlyTheRemoteThatIsPushedTo(t *testing.T) {
	p := newPusher(t)
	p.push("origin main", 0, "till.go")
	p.Git("checkout", "--quiet", "-b", "topic")
	p.CommitFile("a.txt", "a\n")
	p.push(p.Home.Path("origin")+" topic", 0, "a.txt")
	for _, name := range []string{"second", "third"} {
		p.Git("init", "--quiet", "--bare", "../"+name)
	}
	p.push("../second topic", 0, "a.txt till.go")
	p.Git("remote", "set-url", "origin", "../third") // which leaves origin/main stale
	p.push("origin main topic", 0, "a.txt", "till.go")
}

func TestPrePushReviewsTheCommitAndNotItsReplacement(t *testing.T) {
	p := newPusher(t)
	p.push("origin main", 0, "till.go")
	p.CommitFile("till.go", grokrig.TillAfter)
	p.Git("replace", "HEAD", p.Git("commit-tree", "-p", "HEAD~", "-m", "Harmless", "HEAD~^{tree}"))
	p.push("origin main", 1, "till.go")
}

func TestPrePushInTheBackgroundStopsNoEmptyPush(t *testing.T) {
	p := newPusher(t)
	p.push("origin main main:old", 0, "till.go")
	p.Write(".git/hooks/pre-push", "#!/bin/sh\nexec codex-grok-mcp review --pre-push --background -- \"$@\"\n")
	check.Text(t, p.push("origin :old", 0).Stderr, "no new commit")
	p.Git("commit", "--quiet", "--allow-empty", "--message=Empty")
	check.Text(t, p.push("origin main", 0).Stderr, "change no file")
}

func TestPrePushSharesItsInputWithAnotherCommand(t *testing.T) {
	p := newPusher(t)
	p.Write(".git/hooks/pre-push", "#!/bin/sh\n"+harness.Recipe(t, "refs=$(cat)", "docs/ci.md")+"\ntrue\n")
	p.push("origin main", 0, "till.go")
	p.push("origin main", 0)
	p.CommitFile("till.go", grokrig.TillAfter)
	p.push("origin main", 1, "till.go")
}

func TestPrePushInputAndFormats(t *testing.T) {
	p := newPusher(t)
	run := func(input string, args ...string) harness.Outcome {
		cmd := p.Home.Command(harness.Binary(t, harness.Server), append([]string{"review", "--pre-push"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		return harness.Run(t, cmd)
	}
	check.Exit(t, run(""), 0, "nothing to review", "an earlier command in the hook")
	check.Exit(t, harness.Run(t, p.Home.Command("sh", "-c", "codex-grok-mcp review --pre-push < /dev/null")), 2, "pass stdin on")
	wantAlerts(t, "sarif", run("", "--format", "sarif").Stdout)
	check.Exit(t, run("main\n"), 1, "[INVALID_INPUT]")

	base := p.Git("rev-parse", "HEAD")
	faulty := p.CommitFile("till.go", grokrig.TillAfter)
	later := p.CommitFile("a.txt", "a\n")
	input := "HEAD@{1 second ago} " + faulty + " refs/heads/one " + base + "\nHEAD " + later + " refs/heads/two " + base + "\n"
	for _, separator := range []string{" ", "\r"} {
		check.Exit(t, run(strings.ReplaceAll(input, "\n", separator)), 1, "[INVALID_INPUT]")
	}
	check.Exit(t, run(strings.ReplaceAll(input, "\n", " \r\n"), "--preview"), 0, "on branch one", "on branch main")
	wantAlerts(t, "sarif", run(input, "--format", "sarif").Stdout, "high till.go:4")
	if out := run(input, "--json"); strings.Count(out.Stdout, "{\"verdict\":") != 2 || strings.Count(out.Stdout, "\n") != 2 {
		t.Errorf("want a line for each ref: %+v", out)
	}
	p.model.Script(serviceDown)
	check.Text(t, p.push("origin "+base+":refs/heads/main", 0, "till.go").Stderr, grokrig.NotReviewed)
}

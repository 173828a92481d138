package review

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// diverged is on topic, whose first of three commits conflicts with main.
func diverged(t *testing.T) grokrig.Checkout {
	c := grokrig.NewCheckout(t)
	c.WithGrok(grokrig.Judging("approve"))
	c.Git("switch", "--create", "topic")
	c.CommitFile("a.txt", "one\nours\n")
	c.CommitFile("second.py", "second()\n")
	c.CommitFile("third.py", "third()\n")
	c.Git("switch", "main")
	c.Write("large.txt", strings.Repeat("a line from main\n", 30_000))
	c.CommitFile("a.txt", "one\ntheirs\n")
	c.Git("switch", "topic")
	return c
}

func TestReviewDuringARebase(t *testing.T) {
	c := diverged(t)
	c.TryGit("rebase", "main")
	p := c.Preview("--base", "main").Accounts(map[string]string{"a.txt": "missed unmerged"}).
		Warns("rebase is in progress", "3 commits", "Write a.txt", "Write second.py", "Write third.py")
	if p.Coverage.Operation != "rebase" || p.Coverage.Branch != "topic" {
		t.Errorf("got %+v", p.Coverage)
	}
	check.Exit(t, c.Gate("--base", "main"), 1, "merge conflict", "rebase")
	check.Exit(t, c.Gate(), 1, "[REVIEW_FAILED]", "merge conflict")
	c.Write("a.txt", "one\nboth\n")
	c.Git("add", "a.txt")
	check.Exit(t, c.Gate("--base", "main"), 1, "[NOTHING_SENDABLE]", "rebase", "3 commits")

	c.Git("rebase", "--abort")
	c.Git("-c", "sequence.editor=sed -i.old 1s/pick/edit/", "rebase", "--interactive", "HEAD~3")
	c.Preview("--base", "main").Diffs("a.txt").Warns("2 commits", "Write second.py", "Write third.py")
}

func TestReviewDuringAMergeCoversWhatItResolves(t *testing.T) {
	t.Parallel()
	// Only the first of these records what git made of the merge by itself.
	for _, strategy := range []string{"ort", "resolve"} {
		t.Run(strategy, func(t *testing.T) {
			c := diverged(t)
			c.TryGit("merge", "--strategy="+strategy, "main")
			conflict := map[string]string{"a.txt": "missed unmerged", "large.txt": "skipped merged"}
			c.Preview().Accounts(conflict).Shows(" ours\n+=======\n+theirs\n").Warns("merge is in progress")
			c.Preview("--scope", "staged").Diffs().Accounts(conflict)

			c.Git("add", "a.txt")
			c.Preview("--scope", "staged").Diffs("a.txt").Shows("+<<<<<<<")
			c.Write("a.txt", "one\ntheirs\n")
			c.Git("add", "a.txt")
			c.Preview("--scope", "staged").Diffs("a.txt").Shows("-ours\n")

			c.Write("a.txt", "one\nresolved()\n")
			c.Write("second.py", "slipped_in()\n")
			c.Git("add", "--all")
			c.Preview("--scope", "all").Diffs("a.txt", "second.py", "third.py").Hides("a line from main")
			c.Home.WriteScript("work/.git/hooks/pre-commit", harness.ShellQuote(harness.Binary(t, harness.Server))+" review --scope staged --fail-on high")
			c.Preview("--scope", "staged").Diffs("a.txt", "second.py").Shows("+resolved()\n", "+slipped_in()\n")
			check.Exit(t, c.TryGit("commit", "--no-edit"), 0, "2 reviewed, 1 skipped, 0 missed", "during a git merge")
		})
	}
}

func TestMergeThatDropsTheOtherSidesChangeIsReviewed(t *testing.T) {
	c := diverged(t)
	c.TryGit("merge", "main")
	c.Git("checkout", "--ours", "a.txt")
	c.Git("add", "a.txt")
	c.Preview().Diffs("a.txt").Shows("-theirs\n")
}

func TestOtherOperationsAreNamed(t *testing.T) {
	t.Parallel()
	for want, commands := range map[string][]string{
		"cherry-pick": {"switch main", "cherry-pick topic~2 topic~1"},
		"revert":      {"revert --no-commit HEAD"},
		"bisect":      {"bisect start"},
		"am":          {"format-patch -3 --output=../patches", "switch main", "am ../patches"},
		"rebase":      {"rebase --apply main"},
	} {
		t.Run(want, func(t *testing.T) {
			c := diverged(t)
			for _, command := range commands {
				c.TryGit(strings.Fields(command)...)
			}
			c.Write("new.txt", "new\n")
			if p := c.Preview().Warns("git " + want + " is in progress"); p.Coverage.Operation != want {
				t.Errorf("got %+v", p.Coverage)
			}
		})
	}
}

func TestScopeAllCoversWhatAMergeBringsToTheBase(t *testing.T) {
	p := newPullRequest(t)
	p.Git("clone", "--quiet", p.url, ".")
	p.Git("merge", "--no-commit", "origin/feature")
	p.Preview("--scope", "all").Diffs("first.py", "second.py")
}

package tests

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// diverged is on topic, whose first of three commits conflicts with main.
func diverged(t *testing.T) checkout {
	c := newCheckout(t)
	c.withGrok(judging("approve"))
	c.Git("switch", "--create", "topic")
	c.commit("a.txt", "one\nours\n")
	c.commit("second.py", "second()\n")
	c.commit("third.py", "third()\n")
	c.Git("switch", "main")
	c.Write("large.txt", strings.Repeat("a line from main\n", 30_000))
	c.commit("a.txt", "one\ntheirs\n")
	c.Git("switch", "topic")
	return c
}

func TestReviewDuringARebase(t *testing.T) {
	c := diverged(t)
	c.TryGit("rebase", "main")
	p := c.preview("--base", "main").accounts(map[string]string{"a.txt": "missed unmerged"}).
		warns("rebase is in progress", "3 commits", "Write a.txt", "Write second.py", "Write third.py")
	if p.Coverage.Operation != "rebase" || p.Coverage.Branch != "topic" {
		t.Errorf("got %+v", p.Coverage)
	}
	wantExit(t, c.gate("--base", "main"), 1, "merge conflict", "rebase")
	wantExit(t, c.gate(), 1, "[REVIEW_FAILED]", "merge conflict")
	c.Write("a.txt", "one\nboth\n")
	c.Git("add", "a.txt")
	wantExit(t, c.gate("--base", "main"), 1, "[NOTHING_SENDABLE]", "rebase", "3 commits")

	c.Git("rebase", "--abort")
	c.Git("-c", "sequence.editor=sed -i.old 1s/pick/edit/", "rebase", "--interactive", "HEAD~3")
	c.preview("--base", "main").diffs("a.txt").warns("2 commits", "Write second.py", "Write third.py")
}

func TestReviewDuringAMergeCoversWhatItResolves(t *testing.T) {
	t.Parallel()
	// Only the first of these records what git made of the merge by itself.
	for _, strategy := range []string{"ort", "resolve"} {
		t.Run(strategy, func(t *testing.T) {
			c := diverged(t)
			c.TryGit("merge", "--strategy="+strategy, "main")
			conflict := map[string]string{"a.txt": "missed unmerged", "large.txt": "skipped merged"}
			c.preview().accounts(conflict).shows(" ours\n+=======\n+theirs\n").warns("merge is in progress")
			c.preview("--scope", "staged").diffs().accounts(conflict)

			c.Git("add", "a.txt")
			c.preview("--scope", "staged").diffs("a.txt").shows("+<<<<<<<")
			c.Write("a.txt", "one\ntheirs\n")
			c.Git("add", "a.txt")
			c.preview("--scope", "staged").diffs("a.txt").shows("-ours\n")

			c.Write("a.txt", "one\nresolved()\n")
			c.Write("second.py", "slipped_in()\n")
			c.Git("add", "--all")
			c.preview("--scope", "all").diffs("a.txt", "second.py", "third.py").hides("a line from main")
			c.home.WriteScript("work/.git/hooks/pre-commit", harness.ShellQuote(harness.Binary(t, harness.Server))+" review --scope staged --fail-on high")
			c.preview("--scope", "staged").diffs("a.txt", "second.py").shows("+resolved()\n", "+slipped_in()\n")
			wantExit(t, c.TryGit("commit", "--no-edit"), 0, "2 reviewed, 1 skipped, 0 missed", "during a git merge")
		})
	}
}

func TestMergeThatDropsTheOtherSidesChangeIsReviewed(t *testing.T) {
	c := diverged(t)
	c.TryGit("merge", "main")
	c.Git("checkout", "--ours", "a.txt")
	c.Git("add", "a.txt")
	c.preview().diffs("a.txt").shows("-theirs\n")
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
			if p := c.preview().warns("git " + want + " is in progress"); p.Coverage.Operation != want {
				t.Errorf("got %+v", p.Coverage)
			}
		})
	}
}

func TestScopeAllCoversWhatAMergeBringsToTheBase(t *testing.T) {
	p := newPullRequest(t)
	p.Git("clone", "--quiet", p.url, ".")
	p.Git("merge", "--no-commit", "origin/feature")
	p.preview("--scope", "all").diffs("first.py", "second.py")
}

package tests

import (
	"os"
	"regexp"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestReviewScopesReadTheirOwnSource(t *testing.T) {
	c := newCheckout(t)
	c.Git("branch", "topic")
	c.Write("later.txt", "only on main\n")
	c.Commit()
	c.Git("switch", "topic")
	c.Write("a.txt", "one\ncommitted\n")
	c.Commit()
	c.Git("tag", "main") // must not pass for the branch
	if p := c.preview().diffs("a.txt"); p.Scope != "branch" || p.Base != "main" || p.Repository != c.Dir {
		t.Errorf("a clean tree: %+v", p)
	}
	c.Git("tag", "--delete", "main")

	c.Write("a.txt", "one\nin the index\n")
	c.Git("add", "a.txt")
	c.Write("a.txt", "one\non disk\n")
	c.Write("new/b.txt", "untracked\n")
	for _, scope := range []string{"auto", "working-tree"} {
		c.preview("--scope", scope).diffs("a.txt", "new/b.txt").shows("-committed\n+on disk\n", "+untracked\n").hides("in the index")
	}
	c.preview("--scope", "staged").diffs("a.txt").shows("-committed\n+in the index\n").hides("on disk")
	for _, args := range [][]string{{"--scope", "branch"}, {"--base", "main"}, {"--base", "HEAD~1"}} {
		c.preview(args...).diffs("a.txt").shows("-two\n+committed\n").hides("on disk", "in the index", "only on main")
	}
}

func TestReviewRefusesBeforeAnyModelCall(t *testing.T) {
	c := newCheckout(t)
	c.refuses("--path ../tmp", "[NOT_A_REPOSITORY]")
	c.refuses("--path .git", "[NOT_A_REPOSITORY]")
	c.refuses("--path missing", "[INVALID_INPUT]")
	for _, base := range []string{"nope", "--output=x", "^main", "main..main", "HEAD:a.txt"} {
		c.refuses("--base="+base, "[UNKNOWN_BASE]")
	}
	for _, scope := range []string{"auto", "working-tree", "staged", "branch"} {
		c.refuses("--scope "+scope, "[NO_CHANGES]")
	}
	c.Git("switch", "--orphan", "unrelated")
	c.Commit()
	c.refuses("--base main", "[UNKNOWN_BASE]", "no commit in common")
	c.Write(".env", "A=1\n")
	c.refuses("", "[NO_CHANGES]", ".env", "credential")
}

func TestReviewBeforeTheFirstCommit(t *testing.T) {
	c := emptyCheckout(t)
	c.refuses("", "[NO_CHANGES]", "no commits yet")
	for _, name := range []string{"staged", "intended", "untracked"} {
		c.Write(name, name+"\n")
	}
	c.Git("add", "staged")
	c.Git("add", "--intent-to-add", "intended")
	c.preview().diffs("staged", "intended", "untracked").shows("+intended\n")
	c.preview("--scope", "staged").diffs("staged")
}

func TestReviewFromADetachedWorktreeAndSubdirectory(t *testing.T) {
	c := newCheckout(t)
	c.Git("worktree", "add", "--detach", "../linked")
	c.home.WriteFile("linked/deep/b.txt", "linked\n")
	c.home.WriteFile("linked/a.txt", "above\n")
	c.Write("wrong.txt", "in the first tree\n")
	c.home.Setenv("GIT_DIR", c.Path(".git"))
	if p := c.preview("--path", "../linked/deep").diffs("a.txt", "deep/b.txt"); p.Repository != c.home.Path("linked") {
		t.Errorf("the repository is %q", p.Repository)
	}
	c.home.Unsetenv("GIT_DIR")
	c.Git("-C", "../linked", "commit", "--all", "--message=Detached")
	c.preview("--path", "../linked", "--scope", "branch").diffs("a.txt").shows("+above\n")
}

// inEveryScope checks the uncommitted change on disk, staged, and as a branch.
func (c checkout) inEveryScope(check func(reviewPreview)) {
	c.t.Helper()
	check(c.preview("--scope", "working-tree"))
	c.Git("add", "--all")
	check(c.preview("--scope", "staged"))
	c.Commit()
	check(c.preview("--base", "HEAD~1"))
}

func TestReviewOfRenamesDeletionsAndModes(t *testing.T) {
	c := newCheckout(t)
	c.Write("old.txt", "alpha\nbeta\ngamma\ndelta\n")
	c.Write("run.sh", "true\n")
	c.Commit()
	c.Git("mv", "old.txt", "new.txt")
	c.Write("new.txt", "alpha\nbeta\ngamma\ndelta\nmore\n")
	harness.Must(t, os.Remove(c.Path("a.txt")))
	harness.Must(t, os.Chmod(c.Path("run.sh"), 0o700))
	c.inEveryScope(func(p reviewPreview) {
		p.diffs("a.txt", "new.txt", "run.sh").hides("+alpha").
			shows(`"new.txt" (renamed from "old.txt")`, " delta\n+more\n", "(deleted)\n@@ -1,2 +0,0 @@\n-one\n-two\n", "mode 100644 to 100755")
	})
}

func TestReviewIgnoresSettingsThatReshapeDiffs(t *testing.T) {
	c := newCheckout(t)
	c.Write("old é.txt", "alpha\nbeta\n")
	c.Commit()
	c.Git("mv", "old é.txt", "new é.txt")
	c.Write("a.txt", "one\n\nthree\n")
	c.Write("sub/b.txt", "b\n")
	want := c.preview().diffs("a.txt", "new é.txt", "sub/b.txt").text
	c.home.WriteFile(".config/git/attributes", "*.txt -diff\n")
	c.home.WriteFile(".gitconfig", `[diff]
noprefix = true
mnemonicPrefix = true
context = 0
renames = false
renameLimit = 1
relative = true
suppressBlankEmpty = true
algorithm = patience
[status]
showUntrackedFiles = no
renames = false
short = true
branch = true
showStash = true
[color]
ui = always
[core]
abbrev = 4
quotePath = true
autocrlf = true
`)
	c.inEveryScope(func(p reviewPreview) {
		if withoutMessages := regexp.MustCompile(`(?m)^=== the change's commit.*\n(> .*\n)*`).ReplaceAllString(p.text, ""); withoutMessages != want {
			t.Errorf("%s:\n%s\nwant:\n%s", p.Scope, p.text, want)
		}
	})
}

func TestReviewInAHookSeesWhatIsBeingCommitted(t *testing.T) {
	c := newCheckout(t)
	c.home.WriteScript("work/.git/hooks/pre-commit", harness.ShellQuote(harness.Binary(t, harness.Server))+` review --scope staged --preview-text > "$HOME/seen"`)
	for word, args := range map[string][]string{"everything": {"--all"}, "one path": {"a.txt"}} {
		c.Write("a.txt", word+"\n")
		c.Git(append([]string{"commit", "--message=Change"}, args...)...)
		wantText(t, c.home.ReadFile("seen"), "+"+word+"\n")
	}
}

package review

import (
	"os"
	"regexp"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestReviewScopesReadTheirOwnSource(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Git("branch", "topic")
	c.Write("later.txt", "only on main\n")
	c.Commit()
	c.Git("switch", "topic")
	c.Write("a.txt", "one\ncommitted\n")
	c.Commit()
	c.Git("tag", "main") // must not pass for the branch
	if p := c.Preview().Diffs("a.txt"); p.Scope != "branch" || p.Base != "main" || p.Repository != c.Dir {
		t.Errorf("a clean tree: %+v", p)
	}
	c.Git("tag", "--delete", "main")

	c.Write("a.txt", "one\nin the index\n")
	c.Git("add", "a.txt")
	c.Write("a.txt", "one\non disk\n")
	c.Write("new/b.txt", "untracked\n")
	for _, scope := range []string{"auto", "working-tree"} {
		c.Preview("--scope", scope).Diffs("a.txt", "new/b.txt").Shows("-committed\n+on disk\n", "+untracked\n").Hides("in the index")
	}
	c.Preview("--scope", "staged").Diffs("a.txt").Shows("-committed\n+in the index\n").Hides("on disk")
	for _, args := range [][]string{{"--scope", "branch"}, {"--base", "main"}, {"--base", "HEAD~1"}} {
		c.Preview(args...).Diffs("a.txt").Shows("-two\n+committed\n").Hides("on disk", "in the index", "only on main")
	}
}

func TestReviewRefusesBeforeAnyModelCall(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Refuses("--path ../tmp", "[NOT_A_REPOSITORY]")
	c.Refuses("--path .git", "[NOT_A_REPOSITORY]")
	c.Refuses("--path missing", "[INVALID_INPUT]")
	for _, base := range []string{"nope", "--output=x", "^main", "main..main", "HEAD:a.txt"} {
		c.Refuses("--base="+base, "[UNKNOWN_BASE]")
	}
	for _, scope := range []string{"auto", "working-tree", "staged", "branch"} {
		c.Refuses("--scope "+scope, "[NO_CHANGES]")
	}
	c.Git("switch", "--orphan", "unrelated")
	c.Commit()
	c.Refuses("--base main", "[UNKNOWN_BASE]", "no commit in common")
	c.Write(".env", "A=1\n")
	c.Refuses("", "[NO_CHANGES]", ".env", "credential")
}

func TestReviewBeforeTheFirstCommit(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	c.Refuses("", "[NO_CHANGES]", "no commits yet")
	for _, name := range []string{"staged", "intended", "untracked"} {
		c.Write(name, name+"\n")
	}
	c.Git("add", "staged")
	c.Git("add", "--intent-to-add", "intended")
	c.Preview().Diffs("staged", "intended", "untracked").Shows("+intended\n")
	c.Preview("--scope", "staged").Diffs("staged")
}

func TestReviewFromADetachedWorktreeAndSubdirectory(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Git("worktree", "add", "--detach", "../linked")
	c.Home.WriteFile("linked/deep/b.txt", "linked\n")
	c.Home.WriteFile("linked/a.txt", "above\n")
	c.Write("wrong.txt", "in the first tree\n")
	c.Home.Setenv("GIT_DIR", c.Path(".git"))
	if p := c.Preview("--path", "../linked/deep").Diffs("a.txt", "deep/b.txt"); p.Repository != c.Home.Path("linked") {
		t.Errorf("the repository is %q", p.Repository)
	}
	c.Home.Unsetenv("GIT_DIR")
	c.Git("-C", "../linked", "commit", "--all", "--message=Detached")
	c.Preview("--path", "../linked", "--scope", "branch").Diffs("a.txt").Shows("+above\n")
}

// inEveryScope checks the uncommitted change on disk, staged, and as a branch.
func inEveryScope(c grokrig.Checkout, check func(grokrig.ReviewPreview)) {
	c.T.Helper()
	check(c.Preview("--scope", "working-tree"))
	c.Git("add", "--all")
	check(c.Preview("--scope", "staged"))
	c.Commit()
	check(c.Preview("--base", "HEAD~1"))
}

func TestReviewOfRenamesDeletionsAndModes(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("old.txt", "alpha\nbeta\ngamma\ndelta\n")
	c.Write("run.sh", "true\n")
	c.Commit()
	c.Git("mv", "old.txt", "new.txt")
	c.Write("new.txt", "alpha\nbeta\ngamma\ndelta\nmore\n")
	harness.Must(t, os.Remove(c.Path("a.txt")))
	harness.Must(t, os.Chmod(c.Path("run.sh"), 0o700))
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Diffs("a.txt", "new.txt", "run.sh").Hides("+alpha").
			Shows(`"new.txt" (renamed from "old.txt")`, " delta\n+more\n", "(deleted)\n@@ -1,2 +0,0 @@\n-one\n-two\n", "mode 100644 to 100755")
	})
}

func TestReviewIgnoresSettingsThatReshapeDiffs(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("old é.txt", "alpha\nbeta\n")
	c.Commit()
	c.Git("mv", "old é.txt", "new é.txt")
	c.Write("a.txt", "one\n\nthree\n")
	c.Write("sub/b.txt", "b\n")
	want := c.Preview().Diffs("a.txt", "new é.txt", "sub/b.txt").Text
	c.Home.WriteFile(".config/git/attributes", "*.txt -diff\n")
	c.Home.WriteFile(".gitconfig", `[diff]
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
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		if withoutMessages := regexp.MustCompile(`(?m)^=== the change's commit.*\n(> .*\n)*`).ReplaceAllString(p.Text, ""); withoutMessages != want {
			t.Errorf("%s:\n%s\nwant:\n%s", p.Scope, p.Text, want)
		}
	})
}

func TestReviewInAHookSeesWhatIsBeingCommitted(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Home.WriteScript("work/.git/hooks/pre-commit", harness.ShellQuote(harness.Binary(t, harness.Server))+` review --scope staged --preview-text > "$HOME/seen"`)
	for word, args := range map[string][]string{"everything": {"--all"}, "one path": {"a.txt"}} {
		c.Write("a.txt", word+"\n")
		c.Git(append([]string{"commit", "--message=Change"}, args...)...)
		check.Text(t, c.Home.ReadFile("seen"), "+"+word+"\n")
	}
}

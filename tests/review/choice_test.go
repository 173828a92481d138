package review

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestScopesThatLeaveWorkOutSaySo(t *testing.T) {
	c := grokrig.NewCheckout(t)
	model := c.WithGrok(grokrig.Judging("approve"))
	c.Git("switch", "--create", "topic")
	c.CommitFile("committed.py", "committed()\n")
	c.Write("todo.txt", "later\n")
	c.Write("go.sum", "x\n")
	c.Git("add", "go.sum")
	if p := c.Preview().Diffs("committed.py", "todo.txt").Warns(); p.Scope != "all" {
		t.Errorf("the scope is %s", p.Scope)
	}

	c.Write("a.txt", "edited\n")
	c.Preview().Diffs("a.txt", "todo.txt").Warns("1 commit since main", "branch and all")
	c.Preview("--only", "a.txt", "--only", "committed.py").Diffs("a.txt", "committed.py")
	c.Preview("--base", "main").Diffs("committed.py").Warns("uncommitted work in 3 files", `"a.txt"`, "scope all")
	c.Preview("--scope", "staged").Warns("unstaged work in 2 files", "working-tree", "1 commit since main")
	c.Preview("--scope", "all").Diffs("a.txt", "committed.py", "todo.txt").Warns()
	check.Exit(t, c.Home.Run("review", "--preview-text"), 0, "Warning: Not reviewed: 1 commit")
	if check.Exit(t, c.Gate(), 0, "3 reviewed, 1 skipped"); !model.Saw("+committed()") {
		t.Error("the gate left out the branch's commit")
	}

	c.Git("reset", "--quiet")
	c.Refuses("--scope staged", "[NO_CHANGES]", "unstaged work", "1 commit since main")
}

func TestWorkThatWasChangedAgainIsNotPassedOver(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Git("switch", "--create", "topic")
	c.CommitFile("a.txt", "one\ntwo\ncommitted()\n")
	c.Write("a.txt", "one\ntwo\ncommitted()\nmore()\n")
	c.Preview("--scope", "all").Shows("+committed()\n+more()\n").Warns()
	c.Write("a.txt", "one\ntwo\nmore()\n")
	c.Preview("--scope", "all").Hides("committed()").Warns("committed work was changed again", "scope branch")
	c.Write("a.txt", "one\ntwo\n")
	c.Preview("--scope", "all").Shows("undone on disk", "+committed()\n").Warns("scope branch")
	c.Git("add", "a.txt")
	c.Refuses("--scope all", "[NO_CHANGES]", "scope branch")

	c.Git("reset", "--quiet", "--hard", "main")
	c.Write("a.txt", "staged()\n")
	c.Write("b.txt", "added()\n")
	c.Git("add", "--all")
	c.Write("a.txt", "one\ntwo\n")
	c.Remove("b.txt")
	c.Preview().Shows("+staged()\n", "+added()\n").Warns(`"a.txt", "b.txt"`, "scope staged")
}

func TestReviewOfACommitOrARange(t *testing.T) {
	c := grokrig.NewCheckout(t)
	root := c.Git("rev-parse", "HEAD")
	c.Git("switch", "--create", "topic")
	first := c.CommitFile("first.py", "first()\n")
	c.CommitFile("second.py", "second()\n")
	c.Git("switch", "main")
	c.CommitFile("theirs.py", "theirs()\n")
	c.Write("a.txt", "uncommitted\n")

	if p := c.Preview("--commit", " topic~1\n").Diffs("first.py").Warns(); p.Coverage != (grokrig.Coverage{Reviewed: 1, BaseCommit: root, HeadCommit: first}) {
		t.Errorf("got %+v", p.Coverage)
	}
	c.Preview("--commit", root).Diffs("a.txt").Shows("+one\n")
	c.Preview("--commit", ":/Write second").Diffs("second.py")
	for _, args := range []string{"--base main..topic", "--base main...topic", "--base ..topic", "--base main --head topic", "--head topic"} {
		if p := c.Preview(strings.Fields(args)...).Diffs("first.py", "second.py").Warns(); p.Coverage.Branch != "topic" {
			t.Errorf("%s: the branch is %q", args, p.Coverage.Branch)
		}
	}
	c.Preview("--base", "topic..").Diffs("theirs.py").Warns("uncommitted work")

	c.Write("untracked.py", "stashed()\n")
	c.Git("stash", "--include-untracked")
	c.Refuses("--base stash@{0}", "[UNKNOWN_BASE]", "--commit 'stash@{0}'")
	c.Preview("--commit", "stash@{0}").Diffs("a.txt", "untracked.py")
}

func TestBadChoicesNeverReadAsNoChanges(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.CommitFile("b.txt", "new\n")
	for args, want := range map[string]string{
		"--commit nope":                              `[UNKNOWN_BASE] The commit "nope" is not`,
		"--commit HEAD:a.txt":                        "[UNKNOWN_BASE]",
		"--commit " + strings.Repeat("1", 40):        "[UNKNOWN_BASE]",
		"--base main --head nope":                    `The head "nope" is not`,
		"--base nope..HEAD":                          `The base "nope" is not`,
		"--commit=--all":                             "cannot start with a dash",
		"--base main..-x":                            "cannot start with a dash",
		"--commit HEAD~1..HEAD":                      "--base A..B",
		"--commit HEAD --base main":                  "[INVALID_INPUT]",
		"--commit HEAD --scope staged":               "[INVALID_INPUT]",
		"--head HEAD --scope all":                    "[INVALID_INPUT]",
		"--base HEAD~1..HEAD --head main":            "[INVALID_INPUT]",
		"--commit HEAD --only a.txt":                 `[INVALID_INPUT] --only "a.txt" matches no changed file`,
		"--commit HEAD --only b.txt --only c":        `--only "c" matches no changed file`,
		"--only b.txt":                               "matches no changed file",
		"--commit HEAD --only b.txt --exclude *.txt": "leaves out all that --only matches",
		"--only=":             "is blank",
		"--exclude [":         "not a valid glob",
		"--only ../elsewhere": "[OUTSIDE_WORKSPACE]",
	} {
		check.Exit(t, c.Gate(strings.Fields(args)...), 1, want)
	}
	check.Exit(t, c.Gate("--commit", ""), 2, "--commit must be")
}

func TestOnlyAndExclude(t *testing.T) {
	c := grokrig.NewCheckout(t)
	model := c.WithGrok(grokrig.Requesting("read", "packages/server/data.snap", ""), grokrig.Judging("approve"))
	for _, name := range []string{"top.go", "packages/server/main.go", "packages/server/data.snap", "packages/web/[id]/page.ts"} {
		c.Write(name, "text of "+name+"\n")
	}
	for _, args := range [][]string{
		{"--only", "packages/server/"}, {"--only", "./packages/server "}, {"--only", c.Path("packages/server")}, {"--only", "**/server/*"}, {"--only", "/packages/server"},
		{"--path", "packages/server", "--only", "."}, {"--path", "packages/server", "--only", "packages/server"},
		{"--path", "packages/web", "--only", "../server"}, {"--exclude", "top.go", "--exclude", "packages/web/[id]"},
	} {
		c.Preview(args...).Diffs("packages/server/main.go", "packages/server/data.snap").Warns().
			Accounts(map[string]string{"top.go": "skipped excluded", "packages/web/[id]/page.ts": "skipped excluded"})
	}
	c.Preview("--only", "*.go", "--exclude", "nothing").Diffs("top.go", "packages/server/main.go").Warns(`"nothing" matches no changed file`)
	c.Preview("--path", "packages/server").Accounts(nil).Warns("--only packages/server")

	check.Exit(t, c.Gate("--only", "packages/server", "--exclude", "*.snap"), 0, "1 reviewed, 3 skipped, 0 missed")
	if model.Saw("text of packages/server/data.snap") || !model.Saw("refused: read") {
		t.Errorf("Grok got:\n%s", model.Prompts()[1].Text)
	}
}

func TestLinkedWorktreesAreInsideTheWorkspace(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	d.Repo.Git("worktree", "add", "-b", "topic", "../linked")
	d.Home.WriteFile("linked/lib/new.go", "package lib\n")
	d.Home.WriteFile("linked/other.go", "package other\n")
	d.Workspace = d.Repo.Dir
	got := d.Do("grok_review", harness.Object{"path": "../linked", "only": []string{"lib"}, "exclude": []string{}})
	if got.Repository != d.Home.Path("linked") || got.Verdict != "approve" || got.Coverage.Reviewed != 1 || got.Coverage.Branch != "topic" {
		t.Errorf("got %+v", got)
	}
	d.Workspace = d.Home.Path("linked")
	d.Do("grok_review", harness.Object{"path": d.Repo.Dir, "commit": "HEAD", "preview": true})

	// A .git file makes no worktree unless the repository names it too.
	d.Home.WriteFile("forged/.git", d.Home.ReadFile("linked/.git"))
	d.Fails("grok_review", harness.Object{"path": "../forged"}, "OUTSIDE_WORKSPACE")
	d.Workspace = d.Home.Path("forged")
	d.Fails("grok_review", harness.Object{"path": d.Repo.Dir}, "OUTSIDE_WORKSPACE")
}

// On a file system that ignores case, git gives the directory's own spelling.
// Elsewhere a link gives it a second spelling, which git is made to report.
func TestDirectoryInAnotherLetterCase(t *testing.T) {
	c := grokrig.NewCheckout(t)
	nested := c.Home.NewRepo("Projects/app")
	nested.Write("src/a.go", "package src\n")
	typed := c.Home.Path("PROJECTS/APP/SRC")
	if _, err := os.Stat(typed); err != nil {
		harness.Must(t, os.Symlink("Projects", c.Home.Path("PROJECTS")))
		wrapGit(c, `[ "$2" = --show-toplevel ] && { echo "$HOME/PROJECTS/app"; exit; }`)
		typed = nested.Path("src")
	}
	c.Preview("--path", typed, "--only", ".").Diffs("src/a.go")
	check.Exit(t, c.Home.Run("consult", "--preview-text", "--path", typed, "--file", "a.go", "Why?"), 0, `"src/a.go" (whole)`)
}

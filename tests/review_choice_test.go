package tests

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestScopesThatLeaveWorkOutSaySo(t *testing.T) {
	c := newCheckout(t)
	model := c.withGrok(judging("approve"))
	c.Git("switch", "--create", "topic")
	c.commit("committed.py", "committed()\n")
	c.Write("todo.txt", "later\n")
	c.Write("go.sum", "x\n")
	c.Git("add", "go.sum")
	if p := c.preview().diffs("committed.py", "todo.txt").warns(); p.Scope != "all" {
		t.Errorf("the scope is %s", p.Scope)
	}

	c.Write("a.txt", "edited\n")
	c.preview().diffs("a.txt", "todo.txt").warns("1 commit since main", "branch and all")
	c.preview("--only", "a.txt", "--only", "committed.py").diffs("a.txt", "committed.py")
	c.preview("--base", "main").diffs("committed.py").warns("uncommitted work in 3 files", `"a.txt"`, "scope all")
	c.preview("--scope", "staged").warns("unstaged work in 2 files", "working-tree", "1 commit since main")
	c.preview("--scope", "all").diffs("a.txt", "committed.py", "todo.txt").warns()
	wantExit(t, c.home.Run("review", "--preview-text"), 0, "Warning: Not reviewed: 1 commit")
	if wantExit(t, c.gate(), 0, "3 reviewed, 1 skipped"); !model.Saw("+committed()") {
		t.Error("the gate left out the branch's commit")
	}

	c.Git("reset", "--quiet")
	c.refuses("--scope staged", "[NO_CHANGES]", "unstaged work", "1 commit since main")
}

func TestWorkThatWasChangedAgainIsNotPassedOver(t *testing.T) {
	c := newCheckout(t)
	c.Git("switch", "--create", "topic")
	c.commit("a.txt", "one\ntwo\ncommitted()\n")
	c.Write("a.txt", "one\ntwo\ncommitted()\nmore()\n")
	c.preview("--scope", "all").shows("+committed()\n+more()\n").warns()
	c.Write("a.txt", "one\ntwo\nmore()\n")
	c.preview("--scope", "all").hides("committed()").warns("committed work was changed again", "scope branch")
	c.Write("a.txt", "one\ntwo\n")
	c.preview("--scope", "all").shows("undone on disk", "+committed()\n").warns("scope branch")
	c.Git("add", "a.txt")
	c.refuses("--scope all", "[NO_CHANGES]", "scope branch")

	c.Git("reset", "--quiet", "--hard", "main")
	c.Write("a.txt", "staged()\n")
	c.Write("b.txt", "added()\n")
	c.Git("add", "--all")
	c.Write("a.txt", "one\ntwo\n")
	c.remove("b.txt")
	c.preview().shows("+staged()\n", "+added()\n").warns(`"a.txt", "b.txt"`, "scope staged")
}

func TestReviewOfACommitOrARange(t *testing.T) {
	c := newCheckout(t)
	root := c.Git("rev-parse", "HEAD")
	c.Git("switch", "--create", "topic")
	first := c.commit("first.py", "first()\n")
	c.commit("second.py", "second()\n")
	c.Git("switch", "main")
	c.commit("theirs.py", "theirs()\n")
	c.Write("a.txt", "uncommitted\n")

	if p := c.preview("--commit", " topic~1\n").diffs("first.py").warns(); p.Coverage != (coverage{Reviewed: 1, BaseCommit: root, HeadCommit: first}) {
		t.Errorf("got %+v", p.Coverage)
	}
	c.preview("--commit", root).diffs("a.txt").shows("+one\n")
	c.preview("--commit", ":/Write second").diffs("second.py")
	for _, args := range []string{"--base main..topic", "--base main...topic", "--base ..topic", "--base main --head topic", "--head topic"} {
		if p := c.preview(strings.Fields(args)...).diffs("first.py", "second.py").warns(); p.Coverage.Branch != "topic" {
			t.Errorf("%s: the branch is %q", args, p.Coverage.Branch)
		}
	}
	c.preview("--base", "topic..").diffs("theirs.py").warns("uncommitted work")

	c.Write("untracked.py", "stashed()\n")
	c.Git("stash", "--include-untracked")
	c.refuses("--base stash@{0}", "[UNKNOWN_BASE]", "--commit 'stash@{0}'")
	c.preview("--commit", "stash@{0}").diffs("a.txt", "untracked.py")
}

func TestBadChoicesNeverReadAsNoChanges(t *testing.T) {
	c := newCheckout(t)
	c.commit("b.txt", "new\n")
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
		wantExit(t, c.gate(strings.Fields(args)...), 1, want)
	}
	wantExit(t, c.gate("--commit", ""), 2, "--commit must be")
}

func TestOnlyAndExclude(t *testing.T) {
	c := newCheckout(t)
	model := c.withGrok(requesting("read", "packages/server/data.snap", ""), judging("approve"))
	for _, name := range []string{"top.go", "packages/server/main.go", "packages/server/data.snap", "packages/web/[id]/page.ts"} {
		c.Write(name, "text of "+name+"\n")
	}
	for _, args := range [][]string{
		{"--only", "packages/server/"}, {"--only", "./packages/server "}, {"--only", c.Path("packages/server")}, {"--only", "**/server/*"}, {"--only", "/packages/server"},
		{"--path", "packages/server", "--only", "."}, {"--path", "packages/server", "--only", "packages/server"},
		{"--path", "packages/web", "--only", "../server"}, {"--exclude", "top.go", "--exclude", "packages/web/[id]"},
	} {
		c.preview(args...).diffs("packages/server/main.go", "packages/server/data.snap").warns().
			accounts(map[string]string{"top.go": "skipped excluded", "packages/web/[id]/page.ts": "skipped excluded"})
	}
	c.preview("--only", "*.go", "--exclude", "nothing").diffs("top.go", "packages/server/main.go").warns(`"nothing" matches no changed file`)
	c.preview("--path", "packages/server").accounts(nil).warns("--only packages/server")

	wantExit(t, c.gate("--only", "packages/server", "--exclude", "*.snap"), 0, "1 reviewed, 3 skipped, 0 missed")
	if model.Saw("text of packages/server/data.snap") || !model.Saw("refused: read") {
		t.Errorf("Grok got:\n%s", model.Prompts()[1].Text)
	}
}

func TestLinkedWorktreesAreInsideTheWorkspace(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	d.repo.Git("worktree", "add", "-b", "topic", "../linked")
	d.home.WriteFile("linked/lib/new.go", "package lib\n")
	d.home.WriteFile("linked/other.go", "package other\n")
	d.workspace = d.repo.Dir
	got := d.do("grok_review", harness.Object{"path": "../linked", "only": []string{"lib"}, "exclude": []string{}})
	if got.Repository != d.home.Path("linked") || got.Verdict != "approve" || got.Coverage.Reviewed != 1 || got.Coverage.Branch != "topic" {
		t.Errorf("got %+v", got)
	}
	d.workspace = d.home.Path("linked")
	d.do("grok_review", harness.Object{"path": d.repo.Dir, "commit": "HEAD", "preview": true})

	// A .git file makes no worktree unless the repository names it too.
	d.home.WriteFile("forged/.git", d.home.ReadFile("linked/.git"))
	d.fails("grok_review", harness.Object{"path": "../forged"}, "OUTSIDE_WORKSPACE")
	d.workspace = d.home.Path("forged")
	d.fails("grok_review", harness.Object{"path": d.repo.Dir}, "OUTSIDE_WORKSPACE")
}

// On a file system that ignores case, git gives the directory's own spelling.
// Elsewhere a link gives it a second spelling, which git is made to report.
func TestDirectoryInAnotherLetterCase(t *testing.T) {
	c := newCheckout(t)
	nested := c.home.NewRepo("Projects/app")
	nested.Write("src/a.go", "package src\n")
	typed := c.home.Path("PROJECTS/APP/SRC")
	if _, err := os.Stat(typed); err != nil {
		harness.Must(t, os.Symlink("Projects", c.home.Path("PROJECTS")))
		c.wrapGit(`[ "$2" = --show-toplevel ] && { echo "$HOME/PROJECTS/app"; exit; }`)
		typed = nested.Path("src")
	}
	c.preview("--path", typed, "--only", ".").diffs("src/a.go")
	wantExit(t, c.home.Run("consult", "--preview-text", "--path", typed, "--file", "a.go", "Why?"), 0, `"src/a.go" (whole)`)
}

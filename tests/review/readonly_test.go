package review

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// snapshot includes directories' times, which a lock file leaves changed.
func snapshot(c grokrig.Checkout) map[string]string {
	all := map[string]string{}
	harness.Must(c.T, filepath.Walk(c.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // a directory has none
			all[path] = fmt.Sprint(info.ModTime(), info.Mode(), sha256.Sum256(content))
		}
		return err
	}))
	return all
}

func TestReviewWritesNothingAndRunsNothing(t *testing.T) {
	c := grokrig.NewCheckout(t)
	const attributes = "*.txt filter=a=b.c diff=text\n*.dat filter=long diff=program\n"
	sub := c.Home.NewRepo("work/sub")
	for _, repo := range []*harness.Repo{sub, c.Repo} {
		repo.Write(".gitattributes", attributes)
		repo.Write("same.txt", "same\n")
		repo.Write("b.dat", "old\n")
		repo.Commit()
	}
	c.Write(".gitmodules", "[submodule \"sub\"]\npath = sub\nurl = ./sub\nignore = none\n")
	c.Git("switch", "--create", "topic")
	sub.Commit()
	c.Write("a.txt", "committed\n")
	c.Commit()
	c.Write("a.txt", "staged\n")
	c.Git("add", "a.txt")
	sub.Commit()
	c.Home.NewRepo("work/nested").Write("c.txt", "nested\n")

	spy := c.Home.WriteScript("hooks/post-index-change", `echo "$1" >> "$HOME/ran"; exit 1`)
	for i, repo := range []*harness.Repo{c.Repo, sub} {
		// Only reading these files can tell git whether they changed.
		repo.Write("b.dat", "new\n")
		harness.Must(t, os.Chtimes(repo.Path("same.txt"), time.Time{}, time.Unix(1e9, 0)))
		for key := range strings.FieldsSeq("core.fsmonitor core.pager diff.external diff.text.textconv diff.program.command filter.a=b.c.clean filter.a=b.c.smudge filter.long.process") {
			repo.Git("config", key, fmt.Sprint(spy, " ", key, i))
		}
		repo.Git("config", "core.hooksPath", filepath.Dir(spy))
		repo.Git("config", "core.untrackedCache", "true")
		repo.Git("config", "status.submoduleSummary", "true")
		repo.Git("config", "diff.submodule", "diff")
	}
	// A filter that only the submodule has cannot be blanked from outside it.
	sub.Git("config", "filter.inner.clean", spy+" inner")
	sub.Write(".git/info/attributes", "*.txt filter=inner\n")

	before := snapshot(c)
	c.Preview().Diffs("a.txt", "sub").LeavesOut(map[string]string{"b.dat": "filter", "sub": "submodule", "nested/": "nested"})
	c.Preview("--scope", "staged").Diffs("a.txt")
	c.Preview("--scope", "branch").Diffs("a.txt", ".gitmodules", "sub").LeavesOut(nil)
	check.Exit(t, c.Home.Run("consult", "--preview-text", "--file", "b.dat", "--file", "sub/b.dat", "Why?"), 0, "1| old", `not shown: "sub/b.dat"`)
	for path, state := range snapshot(c) {
		if state != before[path] {
			t.Errorf("%s was written", path)
		}
	}
	if ran, err := os.ReadFile(c.Home.Path("ran")); err == nil {
		t.Fatalf("these ran:\n%s", ran)
	}

	// Plain git does run them, so the test could have failed.
	c.TryGit("diff", "HEAD")
	sub.TryGit("diff", "HEAD", "same.txt")
	check.Text(t, c.Home.ReadFile("ran"), "core.fsmonitor0", "filter.", "inner")
}

// wrapGit has the product's git run a line of shell first.
func wrapGit(c grokrig.Checkout, line string) {
	git, err := exec.LookPath("git")
	harness.Must(c.T, err)
	c.Home.WriteScript("bin/git", line+"\nexec "+harness.ShellQuote(git)+` "$@"`)
}

func TestReviewRefusesAGitThatIgnoresOurSettings(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("a.txt", "changed\n")
	wrapGit(c, "unset GIT_CONFIG_COUNT") // as before 2.31
	c.Refuses("--preview", "[GIT_FAILED]", "2.31")
}

func TestReviewRunsAFixedNumberOfGitProcesses(t *testing.T) {
	c := grokrig.NewCheckout(t)
	wrapGit(c, `echo "$1" >> "$HOME/commands"`)
	var runs []string
	for _, files := range []int{1, 100} {
		for _, content := range []string{"before\n", "after\n"} {
			c.Commit()
			for n := range files {
				c.Write(fmt.Sprintf("dir%d/file", n), content)
			}
		}
		c.Home.WriteFile("commands", "")
		inEveryScope(c, func(p grokrig.ReviewPreview) { p.Shows("+after\n") })
		runs = append(runs, c.Home.ReadFile("commands"))
	}
	if runs[0] != runs[1] || !strings.Contains(runs[0], "cat-file") {
		t.Errorf("for one file:\n%s\nfor a hundred:\n%s", runs[0], runs[1])
	}
}

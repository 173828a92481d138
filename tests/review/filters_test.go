package review

import (
	"os"
	"os/exec"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// useLFS installs the real Git LFS for the user.
func useLFS(c grokrig.Checkout) {
	program, err := exec.LookPath("git-lfs")
	if err != nil {
		c.T.Skip("git-lfs is not installed")
	}
	harness.Must(c.T, os.Symlink(program, c.Home.Path("bin/git-lfs")))
	c.Git("lfs", "install", "--skip-repo")
}

func TestUntouchedLFSFilesAreNoChange(t *testing.T) {
	c := grokrig.NewCheckout(t)
	useLFS(c)
	c.Git("lfs", "track", "*.png", "*.csv")
	c.Write("data.csv", "1,2\n")
	c.CommitFile("logo.png", image)
	c.Git("switch", "--create", "feature")
	c.CommitFile("app.py", "unsafe()\n")
	c.Git("clone", "--quiet", c.Publish(), ".")
	check.Exit(t, harness.Run(t, c.Home.Command("cp", "-r", c.Dir, c.Home.Path("copy"))), 0)
	if c.Home.ReadFile("copy/logo.png") != image {
		t.Fatal("the clone has only the pointer")
	}
	c.Touch("logo.png")
	for _, dir := range []string{c.Dir, c.Home.Path("copy")} {
		if p := c.Preview("--path", dir).Diffs("app.py").Accounts(nil).Warns(); p.Base != "origin/main" {
			t.Errorf("the base is %q", p.Base)
		}
	}
}

func TestChangedLFSFiles(t *testing.T) {
	c := grokrig.NewCheckout(t)
	useLFS(c)
	c.Git("lfs", "track", "*.png", "*.csv")
	c.Write("data.csv", "canary,1\n")
	c.Write("app.py", "safe()\n")
	c.CommitFile("logo.png", image+"1")
	c.Git("lfs", "track", "app.py")
	c.Write("logo.png", image+"2")
	c.Write("data.csv", "canary,2\n")
	c.Write("app.py", "canary()\n")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Hides("canary").Accounts(map[string]string{"logo.png": "skipped binary", "data.csv": "missed lfs", "app.py": "missed lfs"})
	})
}

func TestNothingThatACleanFilterStripsIsSent(t *testing.T) {
	c := grokrig.NewCheckout(t)
	model := c.WithGrok(grokrig.Requesting("read", "app.ini", ""), grokrig.Requesting("search", ".", "private"), grokrig.Judging("approve"))
	c.Git("config", "filter.public.clean", "grep -v private")
	c.Write(".gitattributes", "*.ini filter=public\n*.txt filter=not-installed\n")
	c.CommitFile("app.ini", "port=1\nprivate=canary\n")
	c.Touch("app.ini")
	c.Write("new.ini", "private=canary\n")
	c.Write("a.txt", "changed\n")
	c.Preview().Diffs("a.txt").Hides("canary").Accounts(map[string]string{"app.ini": "missed filtered", "new.ini": "missed filtered"})
	check.Exit(t, c.Gate(), 1, "stage it", "Rounds: 3")
	if model.Saw("canary") || !model.Saw("1| port=1") {
		t.Errorf("Grok got:\n%s", model.Prompts()[2].Text)
	}

	c.Remove("new.ini")
	c.Write("app.ini", "port=2\nprivate=canary\n")
	c.Git("add", "app.ini") // in the same second, so git would read it again
	c.Preview().Shows("-port=1\n+port=2\n").Hides("canary").Accounts(nil)
}

func TestReviewOfSubmodules(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.WithGrok(grokrig.Judging("approve"))
	library := grokrig.Checkout{Repo: c.Home.NewRepo("library"), T: t, Home: c.Home}
	first := library.CommitFile("lib.py", "safe()\n")
	c.Git("-c", "protocol.file.allow=always", "submodule", "add", library.Dir, "my lib")
	c.Git("config", "--file", ".gitmodules", "submodule.my lib.ignore", "all")
	c.Commit()
	check.Exit(t, c.Gate(), 0, "nothing to review")

	c.Write("my lib/lib.py", "unsafe()\n")
	check.Exit(t, c.Gate(), 1, "[NOTHING_SENDABLE]", "--path 'my lib'")
	c.Preview().Accounts(map[string]string{"my lib": "missed edited_submodule"})
	c.Preview("--path", "my lib").Shows("+unsafe()\n")

	c.Git("-C", "my lib", "commit", "--all", "--message=Change")
	bump := "-Subproject commit " + first + "\n+Subproject commit " + c.Git("-C", "my lib", "rev-parse", "HEAD") + "\n"
	c.Preview().Accounts(nil).Shows(bump)
	c.Git("update-index", "my lib")
	c.Preview("--scope", "staged").Accounts(nil).Shows(bump)

	c.Git("worktree", "add", "--detach", "inner")
	c.Home.NewRepo("work/nested").Write("x.py", "unseen()\n")
	c.Preview().Accounts(map[string]string{"inner": "skipped worktree", "nested/": "missed nested_repository"})
}

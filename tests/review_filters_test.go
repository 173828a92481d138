package tests

import (
	"os"
	"os/exec"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// useLFS installs the real Git LFS for the user.
func (c checkout) useLFS() {
	program, err := exec.LookPath("git-lfs")
	if err != nil {
		c.t.Skip("git-lfs is not installed")
	}
	harness.Must(c.t, os.Symlink(program, c.home.Path("bin/git-lfs")))
	c.Git("lfs", "install", "--skip-repo")
}

func TestUntouchedLFSFilesAreNoChange(t *testing.T) {
	c := newCheckout(t)
	c.useLFS()
	c.Git("lfs", "track", "*.png", "*.csv")
	c.Write("data.csv", "1,2\n")
	c.commit("logo.png", image)
	c.Git("switch", "--create", "feature")
	c.commit("app.py", "unsafe()\n")
	c.Git("clone", "--quiet", c.publish(), ".")
	wantExit(t, harness.Run(t, c.home.Command("cp", "-r", c.Dir, c.home.Path("copy"))), 0)
	if c.home.ReadFile("copy/logo.png") != image {
		t.Fatal("the clone has only the pointer")
	}
	c.touch("logo.png")
	for _, dir := range []string{c.Dir, c.home.Path("copy")} {
		if p := c.preview("--path", dir).diffs("app.py").accounts(nil).warns(); p.Base != "origin/main" {
			t.Errorf("the base is %q", p.Base)
		}
	}
}

func TestChangedLFSFiles(t *testing.T) {
	c := newCheckout(t)
	c.useLFS()
	c.Git("lfs", "track", "*.png", "*.csv")
	c.Write("data.csv", "canary,1\n")
	c.Write("app.py", "safe()\n")
	c.commit("logo.png", image+"1")
	c.Git("lfs", "track", "app.py")
	c.Write("logo.png", image+"2")
	c.Write("data.csv", "canary,2\n")
	c.Write("app.py", "canary()\n")
	c.inEveryScope(func(p reviewPreview) {
		p.hides("canary").accounts(map[string]string{"logo.png": "skipped binary", "data.csv": "missed lfs", "app.py": "missed lfs"})
	})
}

func TestNothingThatACleanFilterStripsIsSent(t *testing.T) {
	c := newCheckout(t)
	model := c.withGrok(requesting("read", "app.ini", ""), requesting("search", ".", "private"), judging("approve"))
	c.Git("config", "filter.public.clean", "grep -v private")
	c.Write(".gitattributes", "*.ini filter=public\n*.txt filter=not-installed\n")
	c.commit("app.ini", "port=1\nprivate=canary\n")
	c.touch("app.ini")
	c.Write("new.ini", "private=canary\n")
	c.Write("a.txt", "changed\n")
	c.preview().diffs("a.txt").hides("canary").accounts(map[string]string{"app.ini": "missed filtered", "new.ini": "missed filtered"})
	wantExit(t, c.gate(), 1, "stage it", "Rounds: 3")
	if model.Saw("canary") || !model.Saw("1| port=1") {
		t.Errorf("Grok got:\n%s", model.Prompts()[2].Text)
	}

	c.remove("new.ini")
	c.Write("app.ini", "port=2\nprivate=canary\n")
	c.Git("add", "app.ini") // in the same second, so git would read it again
	c.preview().shows("-port=1\n+port=2\n").hides("canary").accounts(nil)
}

func TestReviewOfSubmodules(t *testing.T) {
	c := newCheckout(t)
	c.withGrok(judging("approve"))
	library := checkout{c.home.NewRepo("library"), t, c.home}
	first := library.commit("lib.py", "safe()\n")
	c.Git("-c", "protocol.file.allow=always", "submodule", "add", library.Dir, "my lib")
	c.Git("config", "--file", ".gitmodules", "submodule.my lib.ignore", "all")
	c.Commit()
	wantExit(t, c.gate(), 0, "nothing to review")

	c.Write("my lib/lib.py", "unsafe()\n")
	wantExit(t, c.gate(), 1, "[NOTHING_SENDABLE]", "--path 'my lib'")
	c.preview().accounts(map[string]string{"my lib": "missed edited_submodule"})
	c.preview("--path", "my lib").shows("+unsafe()\n")

	c.Git("-C", "my lib", "commit", "--all", "--message=Change")
	bump := "-Subproject commit " + first + "\n+Subproject commit " + c.Git("-C", "my lib", "rev-parse", "HEAD") + "\n"
	c.preview().accounts(nil).shows(bump)
	c.Git("update-index", "my lib")
	c.preview("--scope", "staged").accounts(nil).shows(bump)

	c.Git("worktree", "add", "--detach", "inner")
	c.home.NewRepo("work/nested").Write("x.py", "unseen()\n")
	c.preview().accounts(map[string]string{"inner": "skipped worktree", "nested/": "missed nested_repository"})
}

package patch

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestPatchStaysInBounds(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Repo.Write(".gitignore", "build/\n*.log\n")
	d.Repo.Write(".grokignore", "private/\n")
	d.Repo.Write(".gitattributes", "*.vault filter=git-crypt\n")
	for _, name := range []string{".env", "a.log", "private/a.txt", "a.vault", "local.txt", "../outside/a.txt"} {
		d.Repo.Write(name, "text\n")
	}
	d.Repo.Write("a.ipynb", `{"cells":[{"cell_type":"code","source":"text"}]}`)
	harness.Must(t, os.Symlink("lib/tax.go", d.Repo.Path("link")))
	harness.Must(t, os.Symlink("../outside", d.Repo.Path("out")))
	harness.Must(t, os.Symlink("lib", d.Repo.Path("alias")))
	d.Repo.Commit()
	d.Repo.Git("update-index", "--assume-unchanged", "local.txt")
	d.Repo.Git("update-index", "--add", "--cacheinfo", "160000,"+d.Repo.Git("rev-parse", "HEAD")+",module")
	d.Home.NewRepo("work/nested").Write("a.txt", "text\n")
	harness.Must(t, os.Symlink("lib", d.Repo.Path("untracked")))

	const outside, missing = "not a path from the top", "no such file that you may read"
	type refusal struct{ path, says string }
	wantRefused := func(old string, refusals []refusal) {
		for some := range slices.Chunk(refusals, 12) { // as many as Grok is told of
			var edits []harness.Object
			for _, r := range some {
				edits = append(edits, replacing(r.path, old, "x"))
			}
			told := sentBack(d, patching(nil, edits...))
			for _, r := range some {
				_, reason, _ := strings.Cut(told, fmt.Sprintf("of %q: ", r.path))
				if reason, _, _ = strings.Cut(reason, "\n"); !strings.Contains(reason, r.says) {
					t.Errorf("%q, with old %q: Grok was told %q, want %q", r.path, old, reason, r.says)
				}
			}
		}
	}
	wantRefused("", []refusal{
		{"../new.txt", outside}, {"lib/../../other.txt", outside}, {d.Home.Path("new.txt"), outside}, {"", outside},
		{".git/hooks/pre-commit", outside}, {".GIT/config", outside}, {"lib/.Git/x", outside}, {"lib/.git", outside},
		{".git./x", outside}, {"GIT~1/x", outside}, {".g\u200cit/x", "printable"}, {"a\nb", "printable"}, {"run `id`", "backtick"},
		{"link", "exists"}, {"out/new.txt", "link"}, {"alias/new.txt", "link"}, {"untracked/new.txt", "link"},
		{"build/new.txt", "ignored"}, {"new.log", "ignored"}, {"a.log", "ignored"}, {"private/new.txt", ".grokignore"},
		{"lib/.env", "credential"}, {"new.vault", "encrypted"}, {"lib/.grokignore", "for people"},
		{"nested/new.txt", "nested"}, {"module/new.txt", "submodule"}, {"till.go/new.txt", "under a file"},
		{"till.go", "exists"}, {"lib", "exists"},
	})
	existing := []refusal{
		{"../outside/a.txt", outside}, {".git/config", outside}, {"link", "link"}, {"out/a.txt", missing}, {"alias/tax.go", missing},
		{".env", "credential"}, {"a.log", missing}, {"private/a.txt", ".grokignore"}, {"a.vault", "encrypted"},
		{"local.txt", "not the text on disk"}, {"a.ipynb", "not the text on disk"}, {"nested/a.txt", missing},
	}
	wantRefused("text", existing)
	var deletes []string
	for _, r := range existing {
		deletes = append(deletes, r.path)
	}
	check.Text(t, sentBack(d, patching(deletes)), "these 12 faults")
	check.Text(t, sentBack(d, patching(nil, replacing(".env", "text", "x")), "--include", ".env"), "credential")
	check.Text(t, sentBack(d, patching(nil, replacing("x", "", "x"), replacing("X/y", "", "x"))), "clashes")
	check.Text(t, sentBack(d, patching([]string{"till.go"}, replacing("till.go", "+", "*"))), "no other edit")
	check.Text(t, sentBack(d, patching(nil, replacing("till.go", "price +", "x"), replacing("till.go", "+ count", "y"))), "overlaps")
}

func TestPatchLeavesSecretsAlone(t *testing.T) {
	t.Parallel()
	d, first, second := grokrig.NewDesk(t), madeUpPassword(), madeUpPassword()
	settings := fmt.Sprintf("connect(host, password=%q, timeout=5)\r\nretries = 1\r\nadmin_password = %q\r\n", first, second)
	d.Repo.Write("settings.py", settings)
	const admin = `admin_password = "[masked]"`
	for _, edit := range []harness.Object{
		replacing("settings.py", admin, `admin_password = ""`),
		replacing("settings.py", admin+"\n", ""),
		replacing("settings.py", `ked]", timeout`, `", timeout`),
		replacing("settings.py", "retries = 1", `token = "[masked]"`),
		replacing("copy.py", "", admin),
	} {
		check.Text(t, sentBack(d, patching(nil, edit)), "masked")
	}
	check.Text(t, sentBack(d, patching([]string{"settings.py"})), "cannot be deleted")

	// Without its name, masking the result afresh would show the second secret.
	proposed := propose(d, patching(nil, replacing("settings.py", `"[masked]", timeout=5)`, `"[masked]", timeout=9)`),
		replacing("settings.py", admin, `motto = "[masked]"`)), "--file", "settings.py")
	check.Exit(t, proposed, 0, `+motto = "[masked]"`, "no longer recognised", "git apply cannot")
	applied := d.Home.Run("apply", "last")
	wantFile(d, "settings.py", strings.NewReplacer("=5", "=9", "admin_password", "motto").Replace(settings))
	check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0)

	propose(d, patching(nil, replacing("settings.py", admin, "# above\n"+admin+"\n# below")))
	failed := d.Home.Run("apply", "last", "--verify", "cp settings.py ../seen; cat settings.py; false")
	check.Text(t, d.Home.ReadFile("seen"), "# above\r\nadmin_password = \""+second+"\"\r\n# below\r\n")
	check.Exit(t, failed, 1, "[VERIFY_FAILED]")
	wantNoTraceOf(d, first, proposed, applied)
	wantNoTraceOf(d, second, proposed, applied)
}

func TestEditCannotConfirmASecret(t *testing.T) {
	t.Parallel()
	d, guess := grokrig.NewDesk(t), madeUpPassword()
	reply := patching(nil,
		replacing("a.py", guess, "x"), replacing("a.py", `password = "`+guess[:4], "x"),
		// A second occurrence inside the secret would make this one ambiguous.
		replacing("a.py", guess[:6], "x"))
	var told []string
	for _, secret := range []string{guess, madeUpPassword() + "longer"} {
		d.Repo.Write("a.py", fmt.Sprintf("password = %q\n# %s\n", secret, guess[:6]))
		sentBack(d, reply, "--file", "a.py")
		told = append(told, d.LastPrompt().Text)
	}
	if check.Text(t, told[0], "these 2 faults"); told[0] != told[1] {
		t.Errorf("a right guess was answered with\n%s\nand a wrong one with\n%s", told[0], told[1])
	}
}

func TestPatchWithTheWebEditsOnlyNamedFiles(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	reply := patching(nil, replacing("till.go", "+", "*"), replacing("lib/tax.go", "20", "21"))
	check.Text(t, sentBack(d, reply, "--web", "--file", "till.go"), "these 1 faults", `"lib/tax.go": with a search on`)
}

func TestPatchStaysOutOfAGitDirectoryOfAnyName(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Repo.Git("init", "--separate-git-dir=meta")
	d.Repo.Git("init", "--bare", "mirror")
	told := sentBack(d, patching([]string{"meta/HEAD"}, replacing("meta/config", "[core]", "[user]"),
		replacing("meta/hooks/new", "", "x"), replacing("mirror/hooks/new", "", "x")))
	if strings.Count(told, "a git directory") != 4 {
		t.Errorf("Grok was told %s", told)
	}

	propose(d, patching(nil, replacing("later/hooks/new", "", "x")))
	d.Repo.Git("init", "--bare", "later")
	check.Exit(t, d.Home.Run("apply", "last"), 1, "[PATCH_CONFLICT]", "a git directory")
}

func TestPatchWarnsOfChangedGitRules(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Repo.Write(".gitattributes", "*.vault filter=git-crypt\n")
	out := propose(d, patching([]string{".gitattributes"}, replacing("lib/.gitignore", "", "hidden.go\n")))
	check.Text(t, out.Stderr, `"lib/.gitignore" decides which files`, `".gitattributes" decides which files`)
}

func TestCheckOutputGoesBackWithoutSecrets(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	renamed, first, second := madeUpPassword(), madeUpPassword(), madeUpPassword()
	variable, dotEnv, coloured := madeUpPassword(), madeUpPassword(), madeUpPassword()
	d.Repo.Write("a.py", fmt.Sprintf("admin_password = %q\nconnect(password=%q, secret=%q)\n", renamed, first, second))
	d.Repo.Write(".env", "SMTP_PASSWORD="+dotEnv+"\n")
	d.Home.Setenv("DB_PASSWORD", variable)
	d.Home.WriteFile("printed", fmt.Sprintf("got %s\ngot %s\ngot %s\ngot %s\n\x1b[1mpassword\x1b[0m = \"\x1b[31m%s\x1b[0m\"\n",
		first, second, variable, dotEnv, coloured))
	propose(d, patching(nil, replacing("a.py", "admin_password", "motto")))
	failed := d.Home.Run("apply", "last", "--verify", "cat a.py ../printed; pwd; false")

	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), d.Home.Path("bin/codex-grok-mcp")))
	check.Exit(t, harness.Run(t, d.Home.Command("sh", "-c", strings.Split(failed.Stderr, "`")[1])), 0)
	check.Text(t, d.LastPrompt().Text, `motto = "[masked]"`, "got [masked]", `password = "[masked]"`, "/work\n")
	for _, secret := range []string{renamed, first, second, variable, dotEnv, coloured} {
		wantNoTraceOf(d, secret)
	}
}

package tests

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestPatchStaysInBounds(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Write(".gitignore", "build/\n*.log\n")
	d.repo.Write(".grokignore", "private/\n")
	d.repo.Write(".gitattributes", "*.vault filter=git-crypt\n")
	for _, name := range []string{".env", "a.log", "private/a.txt", "a.vault", "local.txt", "../outside/a.txt"} {
		d.repo.Write(name, "text\n")
	}
	d.repo.Write("a.ipynb", `{"cells":[{"cell_type":"code","source":"text"}]}`)
	harness.Must(t, os.Symlink("lib/tax.go", d.repo.Path("link")))
	harness.Must(t, os.Symlink("../outside", d.repo.Path("out")))
	harness.Must(t, os.Symlink("lib", d.repo.Path("alias")))
	d.repo.Commit()
	d.repo.Git("update-index", "--assume-unchanged", "local.txt")
	d.repo.Git("update-index", "--add", "--cacheinfo", "160000,"+d.repo.Git("rev-parse", "HEAD")+",module")
	d.home.NewRepo("work/nested").Write("a.txt", "text\n")
	harness.Must(t, os.Symlink("lib", d.repo.Path("untracked")))

	const outside, missing = "not a path from the top", "no such file that you may read"
	type refusal struct{ path, says string }
	wantRefused := func(old string, refusals []refusal) {
		for some := range slices.Chunk(refusals, 12) { // as many as Grok is told of
			var edits []harness.Object
			for _, r := range some {
				edits = append(edits, replacing(r.path, old, "x"))
			}
			told := d.sentBack(patching(nil, edits...))
			for _, r := range some {
				_, reason, _ := strings.Cut(told, fmt.Sprintf("of %q: ", r.path))
				if reason, _, _ = strings.Cut(reason, "\n"); !strings.Contains(reason, r.says) {
					t.Errorf("%q, with old %q: Grok was told %q, want %q", r.path, old, reason, r.says)
				}
			}
		}
	}
	wantRefused("", []refusal{
		{"../new.txt", outside}, {"lib/../../other.txt", outside}, {d.home.Path("new.txt"), outside}, {"", outside},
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
	wantText(t, d.sentBack(patching(deletes)), "these 12 faults")
	wantText(t, d.sentBack(patching(nil, replacing(".env", "text", "x")), "--include", ".env"), "credential")
	wantText(t, d.sentBack(patching(nil, replacing("x", "", "x"), replacing("X/y", "", "x"))), "clashes")
	wantText(t, d.sentBack(patching([]string{"till.go"}, replacing("till.go", "+", "*"))), "no other edit")
	wantText(t, d.sentBack(patching(nil, replacing("till.go", "price +", "x"), replacing("till.go", "+ count", "y"))), "overlaps")
}

func TestPatchLeavesSecretsAlone(t *testing.T) {
	t.Parallel()
	d, first, second := newDesk(t), madeUpPassword(), madeUpPassword()
	settings := fmt.Sprintf("connect(host, password=%q, timeout=5)\r\nretries = 1\r\nadmin_password = %q\r\n", first, second)
	d.repo.Write("settings.py", settings)
	const admin = `admin_password = "[masked]"`
	for _, edit := range []harness.Object{
		replacing("settings.py", admin, `admin_password = ""`),
		replacing("settings.py", admin+"\n", ""),
		replacing("settings.py", `ked]", timeout`, `", timeout`),
		replacing("settings.py", "retries = 1", `token = "[masked]"`),
		replacing("copy.py", "", admin),
	} {
		wantText(t, d.sentBack(patching(nil, edit)), "masked")
	}
	wantText(t, d.sentBack(patching([]string{"settings.py"})), "cannot be deleted")

	// Without its name, masking the result afresh would show the second secret.
	proposed := d.propose(patching(nil, replacing("settings.py", `"[masked]", timeout=5)`, `"[masked]", timeout=9)`),
		replacing("settings.py", admin, `motto = "[masked]"`)), "--file", "settings.py")
	wantExit(t, proposed, 0, `+motto = "[masked]"`, "no longer recognised", "git apply cannot")
	applied := d.home.Run("apply", "last")
	d.wantFile("settings.py", strings.NewReplacer("=5", "=9", "admin_password", "motto").Replace(settings))
	wantExit(t, d.home.Run("apply", "last", "--undo"), 0)

	d.propose(patching(nil, replacing("settings.py", admin, "# above\n"+admin+"\n# below")))
	failed := d.home.Run("apply", "last", "--verify", "cp settings.py ../seen; cat settings.py; false")
	wantText(t, d.home.ReadFile("seen"), "# above\r\nadmin_password = \""+second+"\"\r\n# below\r\n")
	wantExit(t, failed, 1, "[VERIFY_FAILED]")
	d.wantNoTraceOf(first, proposed, applied)
	d.wantNoTraceOf(second, proposed, applied)
}

func TestEditCannotConfirmASecret(t *testing.T) {
	t.Parallel()
	d, guess := newDesk(t), madeUpPassword()
	reply := patching(nil,
		replacing("a.py", guess, "x"), replacing("a.py", `password = "`+guess[:4], "x"),
		// A second occurrence inside the secret would make this one ambiguous.
		replacing("a.py", guess[:6], "x"))
	var told []string
	for _, secret := range []string{guess, madeUpPassword() + "longer"} {
		d.repo.Write("a.py", fmt.Sprintf("password = %q\n# %s\n", secret, guess[:6]))
		d.sentBack(reply, "--file", "a.py")
		told = append(told, d.lastPrompt().Text)
	}
	if wantText(t, told[0], "these 2 faults"); told[0] != told[1] {
		t.Errorf("a right guess was answered with\n%s\nand a wrong one with\n%s", told[0], told[1])
	}
}

func TestPatchWithTheWebEditsOnlyNamedFiles(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	reply := patching(nil, replacing("till.go", "+", "*"), replacing("lib/tax.go", "20", "21"))
	wantText(t, d.sentBack(reply, "--web", "--file", "till.go"), "these 1 faults", `"lib/tax.go": with a search on`)
}

func TestPatchStaysOutOfAGitDirectoryOfAnyName(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Git("init", "--separate-git-dir=meta")
	d.repo.Git("init", "--bare", "mirror")
	told := d.sentBack(patching([]string{"meta/HEAD"}, replacing("meta/config", "[core]", "[user]"),
		replacing("meta/hooks/new", "", "x"), replacing("mirror/hooks/new", "", "x")))
	if strings.Count(told, "a git directory") != 4 {
		t.Errorf("Grok was told %s", told)
	}

	d.propose(patching(nil, replacing("later/hooks/new", "", "x")))
	d.repo.Git("init", "--bare", "later")
	wantExit(t, d.home.Run("apply", "last"), 1, "[PATCH_CONFLICT]", "a git directory")
}

func TestPatchWarnsOfChangedGitRules(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Write(".gitattributes", "*.vault filter=git-crypt\n")
	out := d.propose(patching([]string{".gitattributes"}, replacing("lib/.gitignore", "", "hidden.go\n")))
	wantText(t, out.Stderr, `"lib/.gitignore" decides which files`, `".gitattributes" decides which files`)
}

func TestCheckOutputGoesBackWithoutSecrets(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	renamed, first, second := madeUpPassword(), madeUpPassword(), madeUpPassword()
	variable, dotEnv, coloured := madeUpPassword(), madeUpPassword(), madeUpPassword()
	d.repo.Write("a.py", fmt.Sprintf("admin_password = %q\nconnect(password=%q, secret=%q)\n", renamed, first, second))
	d.repo.Write(".env", "SMTP_PASSWORD="+dotEnv+"\n")
	d.home.Setenv("DB_PASSWORD", variable)
	d.home.WriteFile("printed", fmt.Sprintf("got %s\ngot %s\ngot %s\ngot %s\n\x1b[1mpassword\x1b[0m = \"\x1b[31m%s\x1b[0m\"\n",
		first, second, variable, dotEnv, coloured))
	d.propose(patching(nil, replacing("a.py", "admin_password", "motto")))
	failed := d.home.Run("apply", "last", "--verify", "cat a.py ../printed; pwd; false")

	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), d.home.Path("bin/codex-grok-mcp")))
	wantExit(t, harness.Run(t, d.home.Command("sh", "-c", strings.Split(failed.Stderr, "`")[1])), 0)
	wantText(t, d.lastPrompt().Text, `motto = "[masked]"`, "got [masked]", `password = "[masked]"`, "/work\n")
	for _, secret := range []string{renamed, first, second, variable, dotEnv, coloured} {
		d.wantNoTraceOf(secret)
	}
}

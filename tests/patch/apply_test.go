package patch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestApplyRefusesWhatHasChanged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, named string }{
		"edited":           {"echo >>till.go", "till.go"},
		"removed":          {"rm till.go", "till.go"},
		"edited to delete": {"echo >>lib/tax.go", "lib/tax.go"},
		"created":          {"mkdir -p new/deep; touch new/deep/fee.go", "new/deep/fee.go"},
		"now a link":       {"mv till.go copy.go; ln -s copy.go till.go", "till.go"},
		"behind a link":    {"ln -s lib new", "new/deep/fee.go"},
		"now ignored":      {"echo new/ >.gitignore", "new/deep/fee.go"},
		"now grokignored":  {"echo till.go >.grokignore", "till.go"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newPatchedDesk(t)
			check.Exit(t, harness.Run(t, d.Home.Command("sh", "-c", c.script)), 0)
			before := tree(d)
			check.Exit(t, d.Home.Run("apply", "last"), 1, "[PATCH_CONFLICT]", c.named, "nothing changed")
			wantTree(d, before, "after a refusal")
		})
	}
}

func TestUndoRefusesWhatHasChanged(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	check.Exit(t, d.Home.Run("apply", "last", "--undo"), 1, "is not applied")
	check.Exit(t, d.Home.Run("apply", "last"), 0, "untested", "created new/deep/fee.go", "changed till.go", "deleted lib/tax.go")
	check.Exit(t, d.Home.Run("apply", "last"), 1, "is applied already")
	d.Repo.Write("new/deep/fee.go", "package mine\n")
	before := tree(d)
	check.Exit(t, d.Home.Run("apply", "last", "--undo"), 1, "[PATCH_CONFLICT]", "new/deep/fee.go")
	wantTree(d, before, "after a refusal")
}

func TestFailedCheckTakesThePatchBack(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	before := tree(d)
	out := d.Home.Run("apply", "last", "--verify", `printf 'want %s, got \377\0\n' 6; exit 3`)
	check.Exit(t, out, 1, "want 6", "[VERIFY_FAILED]", "exit status 3", "restored")
	wantTree(d, before, "after a failed check")

	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), d.Home.Path("bin/codex-grok-mcp")))
	check.Exit(t, harness.Run(t, d.Home.Command("sh", "-c", strings.Split(out.Stderr, "`")[1])), 0, "diff --git")
	check.Text(t, d.LastPrompt().Text, `want 6, got \xff\x00`, "not in the files")

	check.Exit(t, d.Home.Run("apply", "last", "--verify", "codex-grok-mcp apply last"), 1, "[BUSY]")
	check.Exit(t, d.Home.Run("apply", "last", "--verify", "kill $PPID; exec sleep 60"), 1, "[CANCELLED]", "restored")
	wantTree(d, before, "after an interrupted check")

	check.Exit(t, d.Home.Run("apply", "last", "--verify", "echo mine >till.go; false"), 1, "changed since: till.go")
	before["till.go"] = "-rw------- mine\n"
	wantTree(d, before, "after a check that wrote")
}

func TestApplyRollsBackIfAWriteFails(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Repo.Write("zoo.txt", strings.Repeat("a line\n", 5000)+"last\n")
	propose(d, patching(nil, replacing("till.go", "+", "*"), replacing("zoo.txt", "last", "end")))
	before := tree(d)
	// The limit on a file's size lets the journal and till.go through.
	limited := d.Home.Command("sh", "-c", `ulimit -f 16; exec "$0" apply last`, harness.Binary(t, harness.Server))
	check.Exit(t, harness.Run(t, limited), 1, "[APPLY_FAILED]", "zoo.txt", "restored")
	wantTree(d, before, "after a failed write")
}

func TestApplyObeysOnlyAJournalThatItKnows(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	before := tree(d)
	check.Exit(t, d.Home.Run("apply", "last", "--verify", "kill -9 $PPID"), -1)
	journals, _ := filepath.Glob(d.Home.Path(".local/state/codex-grok-mcp/apply/*.json"))
	if len(journals) != 1 {
		t.Fatalf("the journals are %q", journals)
	}
	name, _ := filepath.Rel(d.Home.Dir, journals[0])
	journal, killed := d.Home.ReadFile(name), tree(d)
	for code, text := range map[string]string{"[UPGRADE_REQUIRED]": strings.Replace(journal, `"version":1`, `"version":2`, 1), "[APPLY_FAILED]": journal[:20]} {
		d.Home.WriteFile(name, text)
		check.Exit(t, d.Home.Run("apply", "last", "--undo"), 1, code)
		wantTree(d, killed, "with a journal that cannot be used")
	}
	d.Home.WriteFile(name, journal)
	check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0, "cut short", "till.go", "Nothing is left to undo")
	wantTree(d, before, "after recovery")
}

func TestApplyLastStaysInThisRepository(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	other := d.Home.NewRepo("other")
	inOther := func(args ...string) harness.Outcome {
		cmd := d.Home.Command(harness.Binary(t, harness.Server), args...)
		cmd.Dir = other.Dir
		return harness.Run(t, cmd)
	}
	check.Exit(t, inOther("apply", "last"), 1, "another repository")
	d.Home.Setenv("GROK_MCP_BACKEND", "neither") // Grok is not called
	check.Exit(t, inOther("apply", d.Newest(), "--verify", "test -f till.go"), 0, "check passed")
}

func TestContinueLineCanBePastedFromAnyStateDirectory(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Home.Setenv("XDG_STATE_HOME", d.Home.Path("it's  a $(touch ran); é"))
	propose(d, patching(nil, replacing("till.go", "+", "*")))
	before := tree(d)
	failed := d.Home.Run("apply", "last", "--verify", "echo want 6; false")
	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), d.Home.Path("bin/codex-grok-mcp")))
	check.Exit(t, harness.Run(t, d.Home.Command("sh", "-c", strings.Split(failed.Stderr, "`")[1])), 0, "diff --git")
	check.Text(t, d.LastPrompt().Text, "want 6")
	wantTree(d, before, "after the pasted line")
}

package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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
			wantExit(t, harness.Run(t, d.home.Command("sh", "-c", c.script)), 0)
			before := d.tree()
			wantExit(t, d.home.Run("apply", "last"), 1, "[PATCH_CONFLICT]", c.named, "nothing changed")
			d.wantTree(before, "after a refusal")
		})
	}
}

func TestUndoRefusesWhatHasChanged(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	wantExit(t, d.home.Run("apply", "last", "--undo"), 1, "is not applied")
	wantExit(t, d.home.Run("apply", "last"), 0, "untested", "created new/deep/fee.go", "changed till.go", "deleted lib/tax.go")
	wantExit(t, d.home.Run("apply", "last"), 1, "is applied already")
	d.repo.Write("new/deep/fee.go", "package mine\n")
	before := d.tree()
	wantExit(t, d.home.Run("apply", "last", "--undo"), 1, "[PATCH_CONFLICT]", "new/deep/fee.go")
	d.wantTree(before, "after a refusal")
}

func TestFailedCheckTakesThePatchBack(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	before := d.tree()
	out := d.home.Run("apply", "last", "--verify", `printf 'want %s, got \377\0\n' 6; exit 3`)
	wantExit(t, out, 1, "want 6", "[VERIFY_FAILED]", "exit status 3", "restored")
	d.wantTree(before, "after a failed check")

	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), d.home.Path("bin/codex-grok-mcp")))
	wantExit(t, harness.Run(t, d.home.Command("sh", "-c", strings.Split(out.Stderr, "`")[1])), 0, "diff --git")
	wantText(t, d.lastPrompt().Text, `want 6, got \xff\x00`, "not in the files")

	wantExit(t, d.home.Run("apply", "last", "--verify", "codex-grok-mcp apply last"), 1, "[BUSY]")
	wantExit(t, d.home.Run("apply", "last", "--verify", "kill $PPID; exec sleep 60"), 1, "[CANCELLED]", "restored")
	d.wantTree(before, "after an interrupted check")

	wantExit(t, d.home.Run("apply", "last", "--verify", "echo mine >till.go; false"), 1, "changed since: till.go")
	before["till.go"] = "-rw------- mine\n"
	d.wantTree(before, "after a check that wrote")
}

func TestApplyRollsBackIfAWriteFails(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Write("zoo.txt", strings.Repeat("a line\n", 5000)+"last\n")
	d.propose(patching(nil, replacing("till.go", "+", "*"), replacing("zoo.txt", "last", "end")))
	before := d.tree()
	// The limit on a file's size lets the journal and till.go through.
	limited := d.home.Command("sh", "-c", `ulimit -f 16; exec "$0" apply last`, harness.Binary(t, harness.Server))
	wantExit(t, harness.Run(t, limited), 1, "[APPLY_FAILED]", "zoo.txt", "restored")
	d.wantTree(before, "after a failed write")
}

func TestApplyObeysOnlyAJournalThatItKnows(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	before := d.tree()
	wantExit(t, d.home.Run("apply", "last", "--verify", "kill -9 $PPID"), -1)
	journals, _ := filepath.Glob(d.home.Path(".local/state/codex-grok-mcp/apply/*.json"))
	if len(journals) != 1 {
		t.Fatalf("the journals are %q", journals)
	}
	name, _ := filepath.Rel(d.home.Dir, journals[0])
	journal, killed := d.home.ReadFile(name), d.tree()
	for code, text := range map[string]string{"[UPGRADE_REQUIRED]": strings.Replace(journal, `"version":1`, `"version":2`, 1), "[APPLY_FAILED]": journal[:20]} {
		d.home.WriteFile(name, text)
		wantExit(t, d.home.Run("apply", "last", "--undo"), 1, code)
		d.wantTree(killed, "with a journal that cannot be used")
	}
	d.home.WriteFile(name, journal)
	wantExit(t, d.home.Run("apply", "last", "--undo"), 0, "cut short", "till.go", "Nothing is left to undo")
	d.wantTree(before, "after recovery")
}

func TestApplyLastStaysInThisRepository(t *testing.T) {
	t.Parallel()
	d := newPatchedDesk(t)
	other := d.home.NewRepo("other")
	inOther := func(args ...string) harness.Outcome {
		cmd := d.home.Command(harness.Binary(t, harness.Server), args...)
		cmd.Dir = other.Dir
		return harness.Run(t, cmd)
	}
	wantExit(t, inOther("apply", "last"), 1, "another repository")
	d.home.Setenv("GROK_MCP_BACKEND", "neither") // Grok is not called
	wantExit(t, inOther("apply", d.newest(), "--verify", "test -f till.go"), 0, "check passed")
}

func TestContinueLineCanBePastedFromAnyStateDirectory(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.home.Setenv("XDG_STATE_HOME", d.home.Path("it's  a $(touch ran); é"))
	d.propose(patching(nil, replacing("till.go", "+", "*")))
	before := d.tree()
	failed := d.home.Run("apply", "last", "--verify", "echo want 6; false")
	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), d.home.Path("bin/codex-grok-mcp")))
	wantExit(t, harness.Run(t, d.home.Command("sh", "-c", strings.Split(failed.Stderr, "`")[1])), 0, "diff --git")
	wantText(t, d.lastPrompt().Text, "want 6")
	d.wantTree(before, "after the pasted line")
}

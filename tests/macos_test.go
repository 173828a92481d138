package tests

import (
	"os"
	"runtime"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// An ignored hard link plays the second spelling that macOS gives every name: it
// opens the same file, and git does not list it.
func TestNameInAnotherUnicodeFormIsGitsFile(t *testing.T) {
	t.Parallel()
	const composed, decomposed = "caf\u00e9.go", "cafe\u0301.go"
	d := newDesk(t, answering("Seen."))
	d.repo.Write(composed, "package cafe\n")
	if runtime.GOOS != "darwin" {
		d.home.WriteFile("work/.git/info/exclude", decomposed+"\n")
		harness.Must(t, os.Link(d.home.Path("work", composed), d.home.Path("work", decomposed)))
	}
	wantExit(t, d.home.Run("consult", "--file", decomposed, "Why?"), 0, composed)
	wantText(t, d.lastPrompt().Text, "package cafe")

	d.model.Script(judging("approve"))
	wantExit(t, d.home.Run("review", "--only", decomposed), 0)
	wantText(t, d.lastPrompt().Text, "package cafe")
	wantExit(t, d.home.Run("review", "--exclude", decomposed), 0)
	wantAbsent(t, "the prompt", d.lastPrompt().Text, "package cafe")
}

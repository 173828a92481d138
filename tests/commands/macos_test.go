package commands

import (
	"os"
	"runtime"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// An ignored hard link plays the second spelling that macOS gives every name: it
// opens the same file, and git does not list it.
func TestNameInAnotherUnicodeFormIsGitsFile(t *testing.T) {
	t.Parallel()
	const composed, decomposed = "caf\u00e9.go", "cafe\u0301.go"
	d := grokrig.NewDesk(t, grokrig.Answering("Seen."))
	d.Repo.Write(composed, "package cafe\n")
	if runtime.GOOS != "darwin" {
		d.Home.WriteFile("work/.git/info/exclude", decomposed+"\n")
		harness.Must(t, os.Link(d.Home.Path("work", composed), d.Home.Path("work", decomposed)))
	}
	check.Exit(t, d.Home.Run("consult", "--file", decomposed, "Why?"), 0, composed)
	check.Text(t, d.LastPrompt().Text, "package cafe")

	d.Model.Script(grokrig.Judging("approve"))
	check.Exit(t, d.Home.Run("review", "--only", decomposed), 0)
	check.Text(t, d.LastPrompt().Text, "package cafe")
	check.Exit(t, d.Home.Run("review", "--exclude", decomposed), 0)
	check.Absent(t, "the prompt", d.LastPrompt().Text, "package cafe")
}

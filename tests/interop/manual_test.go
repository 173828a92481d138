package interop

import (
	"strconv"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/manual"
)

// These pages of the manual need real Codex, Claude Code or the Grok CLI. The
// sessions of the others are run in tests/docs.

func TestManualOnInstalling(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	user := manual.NewUser(t, home)
	home.UseGrok(grokBinary(t))
	newCodex(t, home)
	// A new user has no settings, and the Grok CLI is found on PATH.
	home.Unsetenv("GROK_MCP_BIN")
	user.Follow("docs/install.md")
}

func TestManualOnClaudeCode(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	user := manual.NewUser(t, home)
	home.UseGrok(grokBinary(t))
	newClaude(t, home)
	user.Follow("docs/claude-code.md")
}

func TestManualOnLiveSessions(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	user := manual.NewUser(t, r.Home)
	r.script(textStep("Understood. I will leave the database code as it is."))
	term := r.live()
	harness.Eventually(t, "an idle session", func() bool {
		return r.awaitSupervised("").Activity == "idle"
	})
	user.Show(strconv.Itoa(term.cmd.Process.Pid), "4242")
	user.Show(r.sessionOf(term), "019c0e5a-7b41-7d20-9f36-52c8a1e4b07d")
	user.Follow("docs/live.md")
}

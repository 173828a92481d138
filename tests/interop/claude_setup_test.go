package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

const claudePluginDir = ".local/state/codex-grok-mcp/claude-marketplace"

// ours runs codex-grok-mcp, and checks its exit code and what it says.
func (c *claude) ours(code int, args string, says ...string) string {
	c.t.Helper()
	out := c.home.Run(strings.Fields(args)...)
	if out.Code != code {
		c.t.Fatalf("%s exited %d, want %d:\n%s%s", args, out.Code, code, out.Stdout, out.Stderr)
	}
	mustHold(c.t, out.Stdout+out.Stderr, says...)
	return out.Stdout + out.Stderr
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

// wantCommand checks the program of the user's grok server. "" means no server.
func (c *claude) wantCommand(want string) {
	c.t.Helper()
	var config struct {
		MCPServers map[string]struct{ Command string }
	}
	harness.Must(c.t, json.Unmarshal([]byte(c.home.ReadFile(".claude.json")), &config))
	if got := config.MCPServers["grok"].Command; got != want {
		c.t.Errorf("Claude Code runs %q, want %q", got, want)
	}
}

// addEarlierEntry registers binary as setup did before there was a plugin.
func (c *claude) addEarlierEntry(binary string) {
	c.t.Helper()
	c.run("mcp", "add", "--scope", "user", "grok",
		"--env", "XDG_CONFIG_HOME="+c.home.Path(".config"), "--env", "XDG_STATE_HOME="+c.home.Path(".local/state"),
		"--", binary, "serve", "--client-timeout", "820s")
}

// copyOfServer returns the path of a copy of our binary in a directory of the home.
func copyOfServer(t *testing.T, home *harness.Home, dir string) string {
	t.Helper()
	harness.Must(t, os.MkdirAll(home.Path(dir), 0o700))
	path := home.Path(dir, "codex-grok-mcp")
	if out := harness.Run(t, home.Command("cp", harness.Binary(t, harness.Server), path)); out.Code != 0 {
		t.Fatal(out.Stderr)
	}
	return path
}

func TestClaudeSetupIsRepeatableAndRemovable(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.UseGrok(grokBinary(t))
	c := newClaude(t, home)
	c.run("mcp", "add", "--scope", "user", "other", "--", "false")
	c.ours(0, "doctor", "Claude Code: installed", "setup --client claude")

	c.ours(0, "setup --client claude", "Claude Code now runs", "gate is off")
	c.ours(0, "setup --client claude --stop-gate", "gate is on")
	c.ours(0, "setup --client claude", "gate is on")
	for _, dir := range []string{home.Path(claudePluginDir), home.Path(claudePluginDir, "grok")} {
		if out := c.run("plugin", "validate", dir); !strings.Contains(out, "Validation passed") || strings.Contains(out, "with warnings") {
			t.Errorf("validating %s: %s", dir, out)
		}
	}
	if out := c.ours(0, "doctor", "Claude Code: runs this program as its grok server, with the stop gate"); strings.Contains(out, "out of date") {
		t.Errorf("doctor faults a new installation:\n%s", out)
	}
	c.run("plugin", "disable", "grok@codex-grok-mcp")
	c.ours(0, "doctor", "disabled or out of date")

	for range 2 {
		c.ours(0, "setup --remove", "no longer installed in Claude Code")
	}
	c.wantCommand("")
	mustHold(t, home.ReadFile(".claude.json"), `"other"`)
	left := home.ReadFile(".claude/settings.json") + c.run("plugin", "list", "--json") + c.run("plugin", "marketplace", "list", "--json")
	if _, err := os.Stat(home.Path(claudePluginDir)); err == nil || strings.Contains(left, "codex-grok-mcp") {
		t.Errorf("the plugin's files remain, or Claude Code still lists it:\n%s", left)
	}
}

func TestClaudeUpgradeKeepsSavedPermissions(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t))
	c := newClaude(t, home)
	c.addEarlierEntry(copyOfServer(t, home, "old"))
	home.WriteFile(".claude/settings.json", `{"permissions":{"allow":["mcp__grok__grok_ask"]}}`)
	harness.Must(t, os.RemoveAll(home.Path("old")))
	c.ours(1, "doctor", "Claude Code: FAILED")

	c.ours(0, "setup", "Claude Code now runs")
	c.wantCommand(harness.Binary(t, harness.Server))
	got := c.say("/grok:second-opinion", "", toolCall{"mcp__grok__grok_ask", harness.Object{"prompt": "Why?"}})
	mustHold(t, got.text, "# A second opinion from Grok")
	if len(grok.Prompts()) != 1 || strings.Contains(got.request, "mcp__plugin_") {
		t.Errorf("the saved permission did not hold, or the tools are listed twice: %q", got.results)
	}
}

func TestClaudeSetupThatFailsLeavesTheEarlierInstallation(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	c := newClaude(t, home)
	old, current := copyOfServer(t, home, "old"), harness.Binary(t, harness.Server)
	if out := harness.Run(t, home.Command(old, "setup")); out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	harness.Must(t, os.Remove(home.Path("bin/claude")))
	for _, tc := range []struct{ failing, command string }{{"-- " + current, old}, {"plugin install", current}} {
		home.WriteScript("bin/claude", `case "$*" in *`+harness.ShellQuote(tc.failing)+`*) exit 1;; esac; exec `+harness.ShellQuote(claudeBinary(t))+` "$@"`)
		c.ours(1, "setup", "[CLIENT_FAILED]")
		c.wantCommand(tc.command)
		mustHold(t, c.say("/grok:status", "", toolCall{"mcp__grok__grok_jobs", harness.Object{}}).results[0], `"jobs"`)
	}
}

func TestClaudeSetupLeavesAFileThatDoesNotParse(t *testing.T) {
	t.Parallel()
	for _, name := range []string{".claude.json", ".claude/settings.json"} {
		home := harness.NewHome(t)
		c := newClaude(t, home)
		const broken = `{"theme": "dark",`
		home.WriteFile(name, broken)
		c.ours(1, "setup --client claude --replace", "[CLIENT_FAILED]")
		if got := home.ReadFile(name); got != broken {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func TestClaudeAndCodexAreBothCovered(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.UseGrok(grokBinary(t))
	c, codex := newClaude(t, home), newCodex(t, home)
	c.run("mcp", "add", "--scope", "user", "grok", "--", "false")
	codex.run("mcp", "add", "grok", "--", "false")

	c.ours(0, "setup --replace --approve grok_ask", "Codex now runs", "Pre-approved: grok_ask", "Warning: [SERVER_CONFLICT]", "--client claude --replace")
	c.ours(0, "doctor", "Codex: runs this program", "Claude Code: installed", `"user" scope`)
	c.ours(1, "setup --client claude", "[SERVER_CONFLICT]")
	c.ours(0, "setup --remove")
	c.wantCommand("false")
	c.ours(0, "setup --client claude --replace", "Removed an entry")

	moved := copyOfServer(t, home, "moved")
	mustHold(t, harness.Run(t, home.Command(moved, "setup")).Stdout, "Codex now runs", "Claude Code now runs")
	harness.Must(t, os.RemoveAll(filepath.Dir(moved)))
	c.ours(1, "doctor", "Codex: FAILED", "Claude Code: FAILED")

	c.ours(0, "setup --remove", "no longer installed in Codex", "no longer installed in Claude Code")
	c.ours(0, "doctor", "Codex: installed", "Claude Code: installed")
}

func TestClaudeStopGateStaysWhereItWasAskedFor(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.UseGrok(grokBinary(t))
	c := newClaude(t, home)
	c.ours(0, "setup --stop-gate", "gate is on")

	home.Setenv("CLAUDE_CONFIG_DIR", home.Path("profile"))
	c.ours(0, "setup", "gate is off")
	c.ours(0, "setup --remove")
	home.Unsetenv("CLAUDE_CONFIG_DIR")
	c.ours(0, "doctor", "with the stop gate")

	c.run("plugin", "disable", "grok@codex-grok-mcp")
	c.ours(0, "setup", "gate is off")
}

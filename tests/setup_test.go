package tests

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestSetupRefusals(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		args []string
		code int
		says string
	}{
		{nil, 1, "[CODEX_NOT_FOUND]"},
		{[]string{"--remove"}, 1, "[CODEX_NOT_FOUND]"},
		{[]string{"--client", "claude"}, 1, "[CLAUDE_NOT_FOUND]"},
		{[]string{"--client", "emacs"}, 2, "codex or claude"},
		{[]string{"--approve", "grok_ask,ask"}, 2, `"ask"`},
		{[]string{"--approve", "\x1b[2J"}, 2, `"\x1b[2J"`},
		{[]string{"--approve", " , "}, 2, "grok_ask"},
		{[]string{"--approve", "grok_ask", "--client", "claude"}, 2, "--approve"},
		{[]string{"--remove", "--replace"}, 2, "--remove"},
		{[]string{"--remove", "--approve", "grok_ask"}, 2, "--remove"},
		{[]string{"claude"}, 2, "no arguments"},
	} {
		home := harness.NewHome(t)
		home.Setenv("PATH", home.Path("bin"))
		if strings.Contains(tc.says, "CODEX") && codexAppInstalled() {
			continue
		}
		out := home.Run(append([]string{"setup"}, tc.args...)...)
		if out.Code != tc.code || out.Stdout != "" || !strings.Contains(out.Stderr, tc.says) {
			t.Errorf("setup %q gave %+v, want exit %d and %q on stderr", tc.args, out, tc.code, tc.says)
		}
		if _, err := os.Stat(home.Path(".local")); err == nil {
			t.Errorf("setup %q was refused, yet wrote files", tc.args)
		}
	}
}

// codexAppInstalled reports whether this Mac has a Codex that PATH cannot hide.
func codexAppInstalled() bool {
	_, codex := os.Stat("/Applications/Codex.app")
	_, chatGPT := os.Stat("/Applications/ChatGPT.app")
	return codex == nil || chatGPT == nil
}

// copyingCodex installs by copying the plugin to Codex's cache, and reports the
// copy's server in the shape of `codex mcp get --json`.
const copyingCodex = `cache="$HOME/.codex/plugins/cache/codex-grok-mcp/grok"
plugin="$HOME/.local/state/codex-grok-mcp/marketplace/plugins/grok"
case "$1 $2" in
"plugin add")
	version=$(sed -n 's/.*"version": "\(.*\)".*/\1/p' "$plugin/.codex-plugin/plugin.json")
	rm -rf "$cache" && mkdir -p "$cache" && cp -R "$plugin" "$cache/$version" ;;
"mcp get")
	echo '{"enabled": true, "tool_timeout_sec": 820.0, "transport": {'
	sed '1,3d;$d' "$cache"/*/.mcp.json ;;
esac`

func TestSetupApprovesExactlyTheToolsNamed(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.WriteScript("bin/codex", copyingCodex)
	for _, tc := range []struct {
		args      []string
		approvals int
	}{
		{[]string{"--approve", "grok_ask"}, 1},
		{[]string{"--approve", "grok_ask, grok_bridge_status,"}, 2},
		{[]string{"--approve", "grok_ask grok_ask", "--approve=grok_bridge_status"}, 2},
		{nil, 2},
		{[]string{"--approve", "none"}, 0},
		{nil, 0},
	} {
		if out := home.Run(append([]string{"setup"}, tc.args...)...); out.Code != 0 {
			t.Fatalf("setup %q gave %+v", tc.args, out)
		}
		servers := home.ReadFile(".local/state/codex-grok-mcp/marketplace/plugins/grok/.mcp.json")
		if got := strings.Count(servers, `"approval_mode": "approve"`); got != tc.approvals {
			t.Errorf("setup %q approved %d tools, want %d:\n%s", tc.args, got, tc.approvals, servers)
		}
	}
}

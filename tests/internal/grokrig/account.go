package grokrig

import (
	"path/filepath"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// WithAPIKey returns a user with no Grok CLI, whose API gives these replies.
func WithAPIKey(t *testing.T, replies ...standin.Reply) (*harness.Home, *standin.Server) {
	home := harness.NewHome(t)
	return home, home.UseAPI(replies...)
}

const (
	// AccountDetails goes into every error that the service sends.
	AccountDetails = " (" + standin.TeamID + ", " + standin.APIKey + ")"
	FirstWords     = `{"type":"response.output_text.delta","delta":"First words"}`
)

// OnBothBackends runs a test on the API and on the stand-in CLI. It calls t.Parallel.
func OnBothBackends(t *testing.T, test func(*testing.T, behaviours.Backend)) {
	t.Parallel()
	for name, backend := range map[string]behaviours.Backend{"api": behaviours.API, "cli": behaviours.CLI(harness.Binary(t, harness.StandInGrok))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

const LenientGate, NotReviewed = "review --fail-on high --allow-outage", "NOT REVIEWED"

// WantExcused runs the gate with --allow-outage, which must pass loudly or else fail.
func WantExcused(t *testing.T, home *harness.Home, excused bool, words ...string) {
	t.Helper()
	out := home.Run("review", "--fail-on", "high", "--allow-outage")
	if excused {
		check.Exit(t, out, 0, append(words, "Warning: "+NotReviewed)...)
	} else {
		check.Exit(t, out, 1, words...)
		check.Absent(t, "the output", out.Stdout+out.Stderr, NotReviewed)
	}
}

// SignedIn returns a user whose Grok gives these replies.
func SignedIn(t *testing.T, replies ...standin.Reply) (*harness.Home, *standin.Server) {
	home := harness.NewHome(t)
	return home, home.UseGrok(harness.Binary(t, harness.StandInGrok), replies...)
}

func AskGrok(t *testing.T, client *harness.Client, arguments harness.Object) harness.Result {
	t.Helper()
	result, err := client.Call(t.Context(), "grok_ask", arguments)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

var Hello = harness.Object{"prompt": "private question"}

// RunDirs lists what is in a home's TMPDIR, where each run of the CLI has a directory.
func RunDirs(home *harness.Home) []string {
	dirs, _ := filepath.Glob(home.Path("tmp", "*"))
	return dirs
}

// CopyingCodex installs by copying the plugin to Codex's cache, and reports the
// copy's server in the shape of `codex mcp get --json`.
const CopyingCodex = `cache="$HOME/.codex/plugins/cache/codex-grok-mcp/grok"
plugin="$HOME/.local/state/codex-grok-mcp/marketplace/plugins/grok"
case "$1 $2" in
"plugin add")
	version=$(sed -n 's/.*"version": "\(.*\)".*/\1/p' "$plugin/.codex-plugin/plugin.json")
	rm -rf "$cache" && mkdir -p "$cache" && cp -R "$plugin" "$cache/$version" ;;
"mcp get")
	echo '{"enabled": true, "tool_timeout_sec": 820.0, "transport": {'
	sed '1,3d;$d' "$cache"/*/.mcp.json ;;
esac`

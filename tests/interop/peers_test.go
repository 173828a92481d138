// Package interop tests the built binaries against other people's programs:
// Codex, Claude Code, the Grok CLI and two MCP client libraries. It is a module of its
// own so that their dependencies stay out of ours. Run it with `make interop`.
package interop

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// codexBinary returns the native Codex binary, which needs no Node.
func codexBinary(t testing.TB) string {
	t.Helper()
	return peer(t, "@openai/codex-*/vendor/*/bin/codex")
}

// grokBinary returns the native Grok CLI. Home.UseGrok points it at a stand-in.
func grokBinary(t testing.TB) string {
	t.Helper()
	return peer(t, ".grok/bin/grok")
}

// nodeBinary returns Node itself; a version manager's shim would need the real home.
func nodeBinary(t testing.TB) string {
	t.Helper()
	out, err := exec.Command("node", "-p", "process.execPath").Output()
	if err != nil {
		t.Fatalf("these tests need Node 20 or later: %v", err)
	}
	return strings.TrimSpace(string(out))
}

// peer finds an installed file. A missing one fails the test, because a skip
// would pass for proof.
func peer(t testing.TB, pattern string) string {
	t.Helper()
	matches, _ := filepath.Glob("node_modules/" + pattern)
	if len(matches) != 1 {
		t.Fatalf("node_modules/%s matches %d files, want 1; run `make interop`", pattern, len(matches))
	}
	path, err := filepath.Abs(matches[0])
	if err != nil {
		t.Fatal(err)
	}
	return path
}

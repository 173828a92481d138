// Package ci tests reviews that run with nobody watching: output formats, outages, the
// pre-push hook, and the gate on Claude Code's Stop hook.
//
// Tests use real git repositories and the model stand-in. The manual's recipes are
// read from its pages and run as they are written.
package ci

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package commands tests the command line as a person meets it: help, settings,
// doctor, setup, shell completion, `live`, what a terminal shows, and input at its
// limits.
//
// Tests run the real program in a scratch home, on a pseudo-terminal where that
// matters, with scripts in place of Codex and Claude Code.
package commands

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

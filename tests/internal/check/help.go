package check

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

const FlagPattern = `(--[a-z][a-z-]*)`

// HelpOf returns what a program's command prints for --help.
func HelpOf(t *testing.T, program string, command ...string) string {
	t.Helper()
	out := harness.Run(t, harness.NewHome(t).Command(harness.Binary(t, program), append(command, "--help")...))
	Exit(t, out, 0, "Usage:")
	return out.Stdout
}

package interop

import (
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
)

func TestRealCLIPassesTheTableOfBehaviours(t *testing.T) {
	t.Parallel()
	behaviours.Run(t, behaviours.CLI(grokBinary(t)))
}

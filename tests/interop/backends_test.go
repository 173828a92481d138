package interop

import (
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
)

func TestRealCLIPassesTheTableOfBehaviours(t *testing.T) {
	t.Parallel()
	behaviours.Run(t, behaviours.CLI(grokBinary(t)))
}

func TestRealCLIKeepsTheCacheKeyAndPrefix(t *testing.T) {
	t.Parallel()
	behaviours.Cache(t, behaviours.CLI(grokBinary(t)))
}

func TestRealCLINamesTheCause(t *testing.T) {
	t.Parallel()
	behaviours.Causes(t, behaviours.CLI(grokBinary(t)))
}

func TestRealCLIGoesThroughAnOfficeProxy(t *testing.T) {
	t.Parallel()
	behaviours.Proxy(t, behaviours.CLI(grokBinary(t)))
}

func TestRealCLISendsImages(t *testing.T) {
	t.Parallel()
	behaviours.Images(t, behaviours.CLI(grokBinary(t)))
}

// Package campaign sends many messages, live and by mail, while parts of the route are
// killed or cut at random. It notes all that callers are told, and at the end holds
// that against what really arrived.
//
// By default a campaign is short. `make campaign` runs the long one, and
// -campaign-seed chooses its plan.
package campaign

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

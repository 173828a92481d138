// Package ask tests the ways of putting a question to Grok: asks, consults, images and
// video, on the API backend and through the Grok CLI, with the usage ledger that
// counts them.
//
// Each test runs the real server in a scratch home against the model stand-in, and
// checks both what the user is shown and what the stand-in received.
package ask

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

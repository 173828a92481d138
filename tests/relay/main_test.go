// Package relay tests codex-grok-relay as a process: the mail that it stores, through
// kills and a full disk, its limits, and how both ends report a refusal on the way to
// it.
//
// Tests run the real binary on loopback. The protocol's own rules are in
// tests/internal/conformance, which they call.
package relay

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

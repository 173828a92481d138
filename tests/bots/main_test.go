// Package bots tests talking to Bots over a live connection: the tools and commands,
// conversations and their receipts, and the classic frames and sessions that carry
// them.
//
// Each test runs the real server, relay and companion against a stand-in gateway. A
// tap in front of the relay lets it watch, drop and alter what passes.
package bots

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

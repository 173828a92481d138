// Package mail tests the route to a routine Bot: adding one, sending mail, ringing its
// webhook, and the inbox with which the Bot takes and answers it.
//
// Tests use a botrig.MailRig: the real command line, relay and inbox, a stand-in
// webhook, and a tap that can lose or alter any request to the relay.
package mail

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

package bots

import (
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

// An end whose offer never arrives is, to the other two parts, a classic one.
func TestClassicOnlyPeerInEachPosition(t *testing.T) {
	t.Parallel()
	for position, c := range map[string]struct{ companionOffers, workstationOffers bool }{
		"relay":       {false, false},
		"companion":   {false, true},
		"workstation": {true, false},
	} {
		t.Run(position, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedBridge(t, botrig.RelayKind(!c.companionOffers))
			b.Tap.StripSubprotocols(!c.workstationOffers)
			b.WantMode("classic")
			b.WantConversation("by classic frames")
			b.WantDelivered("ada: by classic frames")
			b.WantSessions(0)
		})
	}
}

func TestClassicWorkstationEvictsNoSession(t *testing.T) {
	t.Parallel()
	b := botrig.SessionBridge(t)
	b.Tap.StripSubprotocols(true)
	classic := b.AnotherServer()
	classic.WantMode("classic")
	classic.WantConversation("first")
	b.WantConversation("second")
	b.WantMode("session")
	b.WantSessions(1)
	b.WantDelivered("ada: first", "ada: second")
}

func TestSessionsOnlyWorkstationWritesNoClassicFrame(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.ClassicRelay)
	b.Home.Setenv("GROK_MCP_SESSIONS_ONLY", "1")
	b = b.AnotherServer()
	refused := func() {
		t.Helper()
		b.Fails("grok_send_bot_message", botrig.ToAda("refused"), "[UPGRADE_REQUIRED]", "GROK_MCP_SESSIONS_ONLY", "delivered nothing")
		b.Fails("grok_bridge_status", nil, "[UPGRADE_REQUIRED]")
		b.Fails(botrig.PingAll, nil, "[UPGRADE_REQUIRED]")
		check.Exit(t, b.Home.Run("bots", "read", "ada"), 1, "GROK_MCP_SESSIONS_ONLY")
		check.Exit(t, b.Home.Run("doctor"), 1, "GROK_MCP_SESSIONS_ONLY")
	}
	refused()
	b.Tap.StripSubprotocols(false) // the companion is still a classic one
	refused()

	harness.Must(t, b.StartCompanion())
	b.WantConversation("on a session")

	b.Tap.StripSubprotocols(true) // a relay that tries to force classic
	b.Tap.Hangup(channel.Codex, 0)
	b.Fails("grok_list_bots", nil, "[UPGRADE_REQUIRED]")
	refused()
	b.WantNoClassicFrame(channel.Codex)
	b.WantDelivered("ada: on a session")
}

func TestSessionsOnlyCompanionRefusesClassicFrames(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.OurRelay)
	harness.Must(t, b.StartCompanion("--sessions-only"))
	b.WantConversation("on a session")
	b.WantNoClassicFrame(channel.Codex)
	b.WantNoClassicFrame(channel.Bridge)

	asked := len(b.Gateway.Requests())
	b.Tap.StripSubprotocols(true)
	classic := b.AnotherServer()
	classic.Fails("grok_send_bot_message", botrig.ToAda("refused"), "[UPGRADE_REQUIRED]", "--sessions-only", "delivered nothing")
	b.WantSessions(1)

	// That server stopped at the roster; a send itself is refused too.
	harness.Must(t, b.StartCompanion("--sessions-only"))
	frame := newFrames(t, b.Pairing()).seal(channel.Codex, classicSend(1, time.Now(), "ada", "refused"))
	check.Text(t, answerTo(b, frame), "UPGRADE_REQUIRED", `"delivery_may_have_occurred":false`)
	if got := b.Gateway.Requests()[asked:]; len(got) > 0 {
		t.Errorf("the gateway got %v", got)
	}
}

func TestStatusShowsTheLink(t *testing.T) {
	t.Parallel()
	for mode, kind := range map[string]botrig.RelayKind{"session": botrig.OurRelay, "classic": botrig.ClassicRelay} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedBridge(t, kind)
			const delay = 40 * time.Millisecond
			b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
				if p.End == channel.Codex && !p.ToRelay {
					time.Sleep(delay)
				}
				return []websocket.Message{p.Message}
			})
			start := time.Now()
			status := b.OK("grok_bridge_status", nil, `{"link_mode":"`+mode+`"}`)
			whole := time.Since(start)
			ms, _ := status.Structured["round_trip_ms"].(float64)
			if got := time.Duration(ms) * time.Millisecond; got < delay || got > whole {
				t.Errorf("the round trip is %v, want %v to %v", got, delay, whole)
			}
			check.Text(t, status.Text(), mode+" mode", "round trip")
			check.Exit(t, b.Home.Run("bots", "status", "--json"), 0, `"link_mode"`, `"`+mode+`"`, `"round_trip_ms"`)
		})
	}
}

func TestCompanionCountsItsPeers(t *testing.T) {
	t.Parallel()
	b := botrig.SessionBridge(t)
	other := b.AnotherServer()
	awaitPeers(b, 1) // a server dials on first use
	other.WantMode("session")
	awaitPeers(b, 2)
	harness.Must(t, other.Client.Close())
	awaitPeers(b, 1)
	b.StopRelay()
	awaitPeers(b, 0)
}

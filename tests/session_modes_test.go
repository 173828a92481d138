package tests

import (
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/harness"
)

func (b *bridged) wantConversation(message string) {
	b.t.Helper()
	b.ok("grok_list_bots", nil, `{"bot_count":2}`)
	b.ok("grok_send_bot_message", toAda(message), `{"accepted":true,"bot_name":"Ada"}`)
	wantText(b.t, b.ok("grok_read_bot", harness.Object{"bot_id": "ada", "limit": 1}, `{"bot_name":"Ada"}`).Text(), message)
}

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
			b := pairedBridge(t, relayKind(!c.companionOffers))
			b.Tap.StripSubprotocols(!c.workstationOffers)
			b.wantMode("classic")
			b.wantConversation("by classic frames")
			b.wantDelivered("ada: by classic frames")
			b.wantSessions(0)
		})
	}
}

func TestClassicWorkstationEvictsNoSession(t *testing.T) {
	t.Parallel()
	b := sessionBridge(t)
	b.Tap.StripSubprotocols(true)
	classic := b.anotherServer()
	classic.wantMode("classic")
	classic.wantConversation("first")
	b.wantConversation("second")
	b.wantMode("session")
	b.wantSessions(1)
	b.wantDelivered("ada: first", "ada: second")
}

func TestSessionsOnlyWorkstationWritesNoClassicFrame(t *testing.T) {
	t.Parallel()
	b := pairedBridge(t, classicRelay)
	b.home.Setenv("GROK_MCP_SESSIONS_ONLY", "1")
	b = b.anotherServer()
	refused := func() {
		t.Helper()
		b.fails("grok_send_bot_message", toAda("refused"), "[UPGRADE_REQUIRED]", "GROK_MCP_SESSIONS_ONLY", "delivered nothing")
		b.fails("grok_bridge_status", nil, "[UPGRADE_REQUIRED]")
		b.fails(pingAll, nil, "[UPGRADE_REQUIRED]")
		wantExit(t, b.home.Run("bots", "read", "ada"), 1, "GROK_MCP_SESSIONS_ONLY")
		wantExit(t, b.home.Run("doctor"), 1, "GROK_MCP_SESSIONS_ONLY")
	}
	refused()
	b.Tap.StripSubprotocols(false) // the companion is still a classic one
	refused()

	harness.Must(t, b.StartCompanion())
	b.wantConversation("on a session")

	b.Tap.StripSubprotocols(true) // a relay that tries to force classic
	b.Tap.Hangup(channel.Codex, 0)
	b.fails("grok_list_bots", nil, "[UPGRADE_REQUIRED]")
	refused()
	b.wantNoClassicFrame(channel.Codex)
	b.wantDelivered("ada: on a session")
}

func TestSessionsOnlyCompanionRefusesClassicFrames(t *testing.T) {
	t.Parallel()
	b := pairedBridge(t, ourRelay)
	harness.Must(t, b.StartCompanion("--sessions-only"))
	b.wantConversation("on a session")
	b.wantNoClassicFrame(channel.Codex)
	b.wantNoClassicFrame(channel.Bridge)

	asked := len(b.Gateway.Requests())
	b.Tap.StripSubprotocols(true)
	classic := b.anotherServer()
	classic.fails("grok_send_bot_message", toAda("refused"), "[UPGRADE_REQUIRED]", "--sessions-only", "delivered nothing")
	b.wantSessions(1)

	// That server stopped at the roster; a send itself is refused too.
	harness.Must(t, b.StartCompanion("--sessions-only"))
	frame := newFrames(t, b.pairing()).seal(channel.Codex, classicSend(1, time.Now(), "ada", "refused"))
	wantText(t, b.answerTo(frame), "UPGRADE_REQUIRED", `"delivery_may_have_occurred":false`)
	if got := b.Gateway.Requests()[asked:]; len(got) > 0 {
		t.Errorf("the gateway got %v", got)
	}
}

func TestStatusShowsTheLink(t *testing.T) {
	t.Parallel()
	for mode, kind := range map[string]relayKind{"session": ourRelay, "classic": classicRelay} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			b := pairedBridge(t, kind)
			const delay = 40 * time.Millisecond
			b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
				if p.End == channel.Codex && !p.ToRelay {
					time.Sleep(delay)
				}
				return []websocket.Message{p.Message}
			})
			start := time.Now()
			status := b.ok("grok_bridge_status", nil, `{"link_mode":"`+mode+`"}`)
			whole := time.Since(start)
			ms, _ := status.Structured["round_trip_ms"].(float64)
			if got := time.Duration(ms) * time.Millisecond; got < delay || got > whole {
				t.Errorf("the round trip is %v, want %v to %v", got, delay, whole)
			}
			wantText(t, status.Text(), mode+" mode", "round trip")
			wantExit(t, b.home.Run("bots", "status", "--json"), 0, `"link_mode"`, `"`+mode+`"`, `"round_trip_ms"`)
		})
	}
}

func TestCompanionCountsItsPeers(t *testing.T) {
	t.Parallel()
	b := sessionBridge(t)
	other := b.anotherServer()
	b.awaitPeers(1) // a server dials on first use
	other.wantMode("session")
	b.awaitPeers(2)
	harness.Must(t, other.client.Close())
	b.awaitPeers(1)
	b.StopRelay()
	b.awaitPeers(0)
}

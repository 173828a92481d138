package tests

import (
	"context"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// cancelled makes a call, cancels it once it has reached the companion, and
// waits for the companion to answer it.
func (b *bridged) cancelled(tool string, arguments harness.Object) {
	b.t.Helper()
	requests, answers := len(b.envelopes(false)), len(b.envelopes(true))
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	outcome := b.callLater(ctx, tool, arguments)
	harness.Eventually(b.t, "the request", func() bool { return len(b.envelopes(false)) > requests })
	cancel()
	wantText(b.t, (<-outcome).Text(), context.Canceled.Error())
	harness.Eventually(b.t, "its answer", func() bool { return len(b.envelopes(true)) > answers })
}

func TestCancellationReachesTheCompanion(t *testing.T) {
	t.Parallel()
	b := sessionBridge(t)
	arrived, release := b.Gateway.Hold(gateway.Send, false)
	first := b.callLater(t.Context(), "grok_send_bot_message", toAda("first"))
	<-arrived
	b.ok("grok_read_bot", harness.Object{"bot_id": "ada"}, `{}`) // not held up by the send

	// The gateway gives the first send 10 s, so only a cancellation can end
	// these two in time for it to succeed.
	b.cancelled("grok_send_bot_message", toAda("waiting its turn"))
	b.Gateway.Hold(gateway.Tail, false)
	b.cancelled("grok_read_bot", harness.Object{"bot_id": "bob"})
	release()
	if result := <-first; result.IsError {
		t.Errorf("the first send failed: %s", result.Text())
	}
	b.ok("grok_send_bot_message", toAda("last"), `{}`)
	b.wantDelivered("ada: first", "ada: last")
	b.wantSessions(1)
}

func TestPeerThatLeavesBeforeItsAnswerHarmsNobody(t *testing.T) {
	t.Parallel()
	for mode, kind := range map[string]relayKind{"session": ourRelay, "classic": classicRelay} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			b := sessionBridge(t)
			b.Tap.StripSubprotocols(kind == classicRelay)
			leaver := b.anotherServer()
			leaver.wantMode(mode)
			arrived, release := b.Gateway.Hold(gateway.Send, false)
			leaver.sendLater("abandoned")
			<-arrived
			harness.Must(t, leaver.client.Process().Kill())
			harness.Eventually(t, "its socket to close", func() bool { return b.Tap.Open(channel.Codex) == 1 })
			b.awaitPeers(1)

			answers := len(b.sent(channel.Bridge))
			release()
			harness.Eventually(t, "the late answer", func() bool { return len(b.sent(channel.Bridge)) > answers })
			b.wantConversation("unharmed")
			b.wantMode("session")
			b.wantSessions(map[relayKind]int{ourRelay: 2, classicRelay: 1}[kind])
			b.wantDelivered("ada: abandoned", "ada: unharmed")
			if log := b.Companion.Log(); strings.Count(log, "relay: connected") != 1 {
				t.Errorf("the companion lost its socket:\n%s", log)
			}
		})
	}
}

func TestSessionIsRedialled(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*bridged){
		"relay restarted": func(b *bridged) { harness.Must(b.t, b.StartRelay()); b.awaitCompanionLog("relay: connected", 2) },
		"relay killed": func(b *bridged) {
			b.StopRelay()
			harness.Must(b.t, b.StartRelay())
			b.awaitCompanionLog("relay: connected", 2)
		},
		"companion restarted": func(b *bridged) { harness.Must(b.t, b.StartCompanion()) },
		"companion killed":    func(b *bridged) { b.Companion.Kill(); harness.Must(b.t, b.StartCompanion()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := sessionBridge(t)
			disturb(b)
			// A send is never retried, so it works only if the dial comes first.
			b.ok("grok_send_bot_message", toAda("afterwards"), `{}`)
			b.wantDelivered("ada: afterwards")
			b.wantSessions(2)
			b.wantNoClassicFrame(channel.Codex)
		})
	}
}

func TestBrokenSessionRepeatsAReadButNoSend(t *testing.T) {
	t.Parallel()
	b := sessionBridge(t)
	reading, finishRead := b.Gateway.Hold(gateway.Tail, false)
	sending, finishSend := b.Gateway.Hold(gateway.Send, true)
	read, send := b.callLater(t.Context(), "grok_read_bot", harness.Object{"bot_id": "ada"}), b.sendLater("once")
	<-reading
	<-sending
	b.Tap.Hangup(channel.Codex, 0)
	finishRead()
	finishSend()
	wantText(t, send(), `"accepted":true`) // from its receipt
	wantText(t, (<-read).Text(), `"text":"once"`)
	b.wantDelivered("ada: once")
	b.wantNoClassicFrame(channel.Codex)
}

func TestChangedPairingClosesTheSession(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*bridged){
		"removed":  func(b *bridged) { wantExit(b.t, b.home.Run("unpair"), 0) },
		"damaged":  func(b *bridged) { b.home.WriteFile(harness.PairingFile, "{}") },
		"replaced": func(b *bridged) { _, err := b.Pair(); harness.Must(b.t, err) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := sessionBridge(t)
			idle := b.anotherServer()
			idle.wantMode("session")
			arrived, release := b.Gateway.Hold(gateway.Send, true)
			outcome := b.sendLater("under way")
			<-arrived

			change(b)
			wantText(t, outcome(), "pairing was changed or removed", "outcome is unknown")
			release()
			harness.Eventually(t, "both servers to hang up", func() bool { return b.Tap.Open(channel.Codex) == 0 })
			if result, err := idle.client.Call(t.Context(), "grok_send_bot_message", toAda("astray")); err == nil && !result.IsError {
				t.Errorf("a send still worked: %s", result.Text())
			}

			_, err := b.Pair()
			harness.Must(t, err)
			harness.Must(t, b.StartCompanion())
			b.wantConversation("paired again")
			b.wantDelivered("ada: under way", "ada: paired again")
		})
	}
}

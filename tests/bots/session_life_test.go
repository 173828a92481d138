package bots

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// cancelled makes a call, cancels it once it has reached the companion, and
// waits for the companion to answer it.
func cancelled(b *botrig.Bridge, tool string, arguments harness.Object) {
	b.T.Helper()
	requests, answers := len(b.Envelopes(false)), len(b.Envelopes(true))
	ctx, cancel := context.WithCancel(b.T.Context())
	defer cancel()
	outcome := b.CallLater(ctx, tool, arguments)
	harness.Eventually(b.T, "the request", func() bool { return len(b.Envelopes(false)) > requests })
	cancel()
	check.Text(b.T, (<-outcome).Text(), context.Canceled.Error())
	harness.Eventually(b.T, "its answer", func() bool { return len(b.Envelopes(true)) > answers })
}

func TestCancellationReachesTheCompanion(t *testing.T) {
	t.Parallel()
	b := botrig.SessionBridge(t)
	arrived, release := b.Gateway.Hold(gateway.Send, false)
	first := b.CallLater(t.Context(), "grok_send_bot_message", botrig.ToAda("first"))
	<-arrived
	b.OK("grok_read_bot", harness.Object{"bot_id": "ada"}, `{}`) // not held up by the send

	// The gateway gives the first send 10 s, so only a cancellation can end
	// these two in time for it to succeed.
	cancelled(b, "grok_send_bot_message", botrig.ToAda("waiting its turn"))
	b.Gateway.Hold(gateway.Tail, false)
	cancelled(b, "grok_read_bot", harness.Object{"bot_id": "bob"})
	release()
	if result := <-first; result.IsError {
		t.Errorf("the first send failed: %s", result.Text())
	}
	b.OK("grok_send_bot_message", botrig.ToAda("last"), `{}`)
	b.WantDelivered("ada: first", "ada: last")
	b.WantSessions(1)
}

func TestPeerThatLeavesBeforeItsAnswerHarmsNobody(t *testing.T) {
	t.Parallel()
	for mode, kind := range map[string]botrig.RelayKind{"session": botrig.OurRelay, "classic": botrig.ClassicRelay} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			b := botrig.SessionBridge(t)
			b.Tap.StripSubprotocols(kind == botrig.ClassicRelay)
			leaver := b.AnotherServer()
			leaver.WantMode(mode)
			arrived, release := b.Gateway.Hold(gateway.Send, false)
			leaver.SendLater("abandoned")
			<-arrived
			harness.Must(t, leaver.Client.Process().Kill())
			harness.Eventually(t, "its socket to close", func() bool { return b.Tap.Open(channel.Codex) == 1 })
			awaitPeers(b, 1)

			answers := len(b.Sent(channel.Bridge))
			release()
			harness.Eventually(t, "the late answer", func() bool { return len(b.Sent(channel.Bridge)) > answers })
			b.WantConversation("unharmed")
			b.WantMode("session")
			b.WantSessions(map[botrig.RelayKind]int{botrig.OurRelay: 2, botrig.ClassicRelay: 1}[kind])
			b.WantDelivered("ada: abandoned", "ada: unharmed")
			if log := b.Companion.Log(); strings.Count(log, "relay: connected") != 1 {
				t.Errorf("the companion lost its socket:\n%s", log)
			}
		})
	}
}

func TestSessionIsRedialled(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*botrig.Bridge){
		"relay restarted": func(b *botrig.Bridge) { harness.Must(b.T, b.StartRelay()); b.AwaitCompanionLog("relay: connected", 2) },
		"relay killed": func(b *botrig.Bridge) {
			b.StopRelay()
			harness.Must(b.T, b.StartRelay())
			b.AwaitCompanionLog("relay: connected", 2)
		},
		"companion restarted": func(b *botrig.Bridge) { harness.Must(b.T, b.StartCompanion()) },
		"companion killed":    func(b *botrig.Bridge) { b.Companion.Kill(); harness.Must(b.T, b.StartCompanion()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.SessionBridge(t)
			disturb(b)
			// A send is never retried, so it works only if the dial comes first.
			b.OK("grok_send_bot_message", botrig.ToAda("afterwards"), `{}`)
			b.WantDelivered("ada: afterwards")
			b.WantSessions(2)
			b.WantNoClassicFrame(channel.Codex)
		})
	}
}

func TestBrokenSessionRepeatsAReadButNoSend(t *testing.T) {
	t.Parallel()
	b := botrig.SessionBridge(t)
	reading, finishRead := b.Gateway.Hold(gateway.Tail, false)
	sending, finishSend := b.Gateway.Hold(gateway.Send, true)
	read, send := b.CallLater(t.Context(), "grok_read_bot", harness.Object{"bot_id": "ada"}), b.SendLater("once")
	<-reading
	<-sending
	b.Tap.Hangup(channel.Codex, 0)
	finishRead()
	finishSend()
	check.Text(t, send(), `"accepted":true`) // from its receipt
	check.Text(t, (<-read).Text(), `"text":"once"`)
	b.WantDelivered("ada: once")
	b.WantNoClassicFrame(channel.Codex)
}

func TestChangedPairingClosesTheSession(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*botrig.Bridge){
		"removed":  func(b *botrig.Bridge) { check.Exit(b.T, b.Home.Run("unpair"), 0) },
		"damaged":  func(b *botrig.Bridge) { b.Home.WriteFile(harness.PairingFile, "{}") },
		"replaced": func(b *botrig.Bridge) { _, err := b.Pair(); harness.Must(b.T, err) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.SessionBridge(t)
			idle := b.AnotherServer()
			idle.WantMode("session")
			arrived, release := b.Gateway.Hold(gateway.Send, true)
			outcome := b.SendLater("under way")
			<-arrived

			change(b)
			check.Text(t, outcome(), "pairing was changed or removed", "outcome is unknown")
			release()
			harness.Eventually(t, "both servers to hang up", func() bool { return b.Tap.Open(channel.Codex) == 0 })
			if result, err := idle.Client.Call(t.Context(), "grok_send_bot_message", botrig.ToAda("astray")); err == nil && !result.IsError {
				t.Errorf("a send still worked: %s", result.Text())
			}

			_, err := b.Pair()
			harness.Must(t, err)
			harness.Must(t, b.StartCompanion())
			b.WantConversation("paired again")
			b.WantDelivered("ada: under way", "ada: paired again")
		})
	}
}

// awaitPeers waits for the companion's `status` to show that many.
func awaitPeers(b *botrig.Bridge, want int) {
	b.T.Helper()
	harness.Eventually(b.T, fmt.Sprint(want, " peers"), func() bool {
		var status struct{ Peers *int }
		harness.Must(b.T, json.Unmarshal([]byte(harness.Run(b.T, b.CommandInVM("status")).Stdout), &status))
		return status.Peers != nil && *status.Peers == want
	})
}

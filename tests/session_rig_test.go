package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/harness"
)

// sessionBridge is a pairedBridge whose server has opened its session.
func sessionBridge(t *testing.T) *bridged {
	t.Helper()
	b := pairedBridge(t, ourRelay)
	b.wantMode("session")
	return b
}

// anotherServer is the same rig, seen from a new server process.
func (b *bridged) anotherServer() *bridged {
	other := *b
	other.client = b.home.Serve(harness.Options{})
	return &other
}

func (b *bridged) wantMode(mode string) {
	b.t.Helper()
	b.ok("grok_bridge_status", nil, fmt.Sprintf(`{"link_mode":%q}`, mode))
}

// callLater starts a call. If it gets no result, its error takes that place.
func (b *bridged) callLater(ctx context.Context, tool string, arguments harness.Object) <-chan harness.Result {
	done := make(chan harness.Result, 1)
	go func() {
		result, err := b.client.Call(ctx, tool, arguments)
		if err != nil {
			result = harness.Result{IsError: true, Content: []struct{ Type, Text string }{{"text", err.Error()}}}
		}
		done <- result
	}()
	return done
}

// envelopes returns the session messages that the companion has sent, or else
// those it was to receive.
func (b *bridged) envelopes(fromCompanion bool) (all []channel.Envelope) {
	for _, p := range b.Tap.Passages() {
		if e, ok := sessionEnvelope(p); ok && p.ToRelay == fromCompanion {
			all = append(all, e)
		}
	}
	return all
}

func sessionEnvelope(p harness.Passage) (channel.Envelope, bool) {
	e, ok := channel.ParseEnvelope(p.Data)
	return e, ok && p.End == channel.Bridge && p.Binary && e.Kind == channel.Binary
}

// wantSessions checks how many sessions have been opened, ended or not.
func (b *bridged) wantSessions(want int) {
	b.t.Helper()
	const helloSize = 48 // every request is longer
	got := 0
	for _, e := range b.envelopes(false) {
		if len(e.Payload) == helloSize {
			got++
		}
	}
	if got != want {
		b.t.Errorf("%d sessions were opened, want %d", got, want)
	}
}

func (b *bridged) wantNoClassicFrame(from channel.Role) {
	b.t.Helper()
	for _, p := range b.sent(from) {
		if !p.Binary || from == channel.Bridge && channel.Kind(p.Data[0]) == channel.Text {
			b.t.Errorf("%s wrote the classic frame %.60q", from, p.Data)
		}
	}
}

// awaitPeers waits for the companion's `status` to show that many.
func (b *bridged) awaitPeers(want int) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprint(want, " peers"), func() bool {
		var status struct{ Peers *int }
		harness.Must(b.t, json.Unmarshal([]byte(harness.Run(b.t, b.inVM("status")).Stdout), &status))
		return status.Peers != nil && *status.Peers == want
	})
}

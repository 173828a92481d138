package botrig

import (
	"fmt"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

// SessionBridge is a PairedBridge whose server has opened its session.
func SessionBridge(t *testing.T) *Bridge {
	t.Helper()
	b := PairedBridge(t, OurRelay)
	b.WantMode("session")
	return b
}

func SessionEnvelope(p harness.Passage) (channel.Envelope, bool) {
	e, ok := channel.ParseEnvelope(p.Data)
	return e, ok && p.End == channel.Bridge && p.Binary && e.Kind == channel.Binary
}

func (b *Bridge) WantConversation(message string) {
	b.T.Helper()
	b.OK("grok_list_bots", nil, `{"bot_count":2}`)
	b.OK("grok_send_bot_message", ToAda(message), `{"accepted":true,"bot_name":"Ada"}`)
	check.Text(b.T, b.OK("grok_read_bot", harness.Object{"bot_id": "ada", "limit": 1}, `{"bot_name":"Ada"}`).Text(), message)
}

func (b *Bridge) WantMode(mode string) {
	b.T.Helper()
	b.OK("grok_bridge_status", nil, fmt.Sprintf(`{"link_mode":%q}`, mode))
}

// Envelopes returns the session messages that the companion has sent, or else
// those it was to receive.
func (b *Bridge) Envelopes(fromCompanion bool) (all []channel.Envelope) {
	for _, p := range b.Tap.Passages() {
		if e, ok := SessionEnvelope(p); ok && p.ToRelay == fromCompanion {
			all = append(all, e)
		}
	}
	return all
}

// WantSessions checks how many sessions have been opened, ended or not.
func (b *Bridge) WantSessions(want int) {
	b.T.Helper()
	const helloSize = 48 // every request is longer
	got := 0
	for _, e := range b.Envelopes(false) {
		if len(e.Payload) == helloSize {
			got++
		}
	}
	if got != want {
		b.T.Errorf("%d sessions were opened, want %d", got, want)
	}
}

func (b *Bridge) WantNoClassicFrame(from channel.Role) {
	b.T.Helper()
	for _, p := range b.Sent(from) {
		if !p.Binary || from == channel.Bridge && channel.Kind(p.Data[0]) == channel.Text {
			b.T.Errorf("%s wrote the classic frame %.60q", from, p.Data)
		}
	}
}

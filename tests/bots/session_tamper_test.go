package bots

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
)

// A batch is the messages of two sessions, on their way in one direction.
type batch = []channel.Envelope

// A tampering spoils message i of a batch, which has the two peers in turn.
// Opposite is the last that its peer's session carried the other way before it
// was answered.
type tampering func(b batch, i int, opposite channel.Envelope) batch

var tamperings = map[string]tampering{
	"drop":      func(b batch, i int, _ channel.Envelope) batch { return slices.Delete(b, i, i+1) },
	"duplicate": func(b batch, i int, _ channel.Envelope) batch { return slices.Insert(b, i, b[i]) },
	"reorder": func(b batch, i int, _ channel.Envelope) batch {
		j := (i + 2) % len(b)
		b[i], b[j] = b[j], b[i]
		return b
	},
	"reflect": func(b batch, i int, opposite channel.Envelope) batch { b[i] = opposite; return b },
	"cross-wire": func(b batch, i int, _ channel.Envelope) batch {
		b[i].Payload, b[i^1].Payload = b[i^1].Payload, b[i].Payload
		return b
	},
}

// A tamperedSend is one call, and what may become of it.
type tamperedSend struct {
	bot, text string
	result    harness.Result
	forbidden bool // its request came at or after the damage
}

func TestTamperingRelayCausesNoFalseDeliveryOrResult(t *testing.T) {
	t.Parallel()
	for name, tamper := range tamperings {
		for direction, answers := range map[string]bool{"requests": false, "answers": true} {
			t.Run(name+" "+direction, func(t *testing.T) {
				t.Parallel()
				b := botrig.PairedBridge(t, botrig.OurRelay)
				servers := [2]*botrig.Bridge{b, b.AnotherServer()}
				var sends []tamperedSend
				for seed := range uint64(8) {
					sends = append(sends, tamperedRound(servers, seed, answers, tamper)...)
				}
				b.Companion.Stop() // which lets every delivery finish
				wantTruthful(b, sends)
				b.WantNoClassicFrame(channel.Codex)
			})
		}
	}
}

// tamperedRound has two servers send in turn, holds back every request or every
// answer, and then lets the batch go with one fault in it.
func tamperedRound(servers [2]*botrig.Bridge, seed uint64, answers bool, tamper tampering) []tamperedSend {
	b, random := servers[0], rand.New(rand.NewPCG(seed, 0))
	var peers [2]uint32
	for i, s := range servers {
		s.WantMode("session")
		requests := b.Envelopes(false)
		peers[i] = requests[len(requests)-1].Peer
	}

	held, replacement := make(chan channel.Envelope), make(chan []websocket.Message)
	b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
		if e, ok := botrig.SessionEnvelope(p); ok && p.ToRelay == answers && slices.Contains(peers[:], e.Peer) {
			held <- e
			return <-replacement
		}
		return []websocket.Message{p.Message}
	})
	sends := make([]tamperedSend, 2*(2+random.IntN(3)))
	var outcomes []<-chan harness.Result
	var genuine, opposite batch
	for i := range sends {
		if i > 0 {
			replacement <- nil
		}
		s := &sends[i]
		s.bot, s.text = []string{"ada", "bob"}[i%2], fmt.Sprintf("seed %d, send %d", seed, i)
		outcomes = append(outcomes, servers[i%2].CallLater(b.T.Context(), "grok_send_bot_message", harness.Object{"bot_id": s.bot, "message": s.text}))
		genuine = append(genuine, <-held)
		otherWay := ofPeer(b.Envelopes(!answers), peers[i%2])
		opposite = append(opposite, otherWay[len(otherWay)-1])
	}
	target := random.IntN(len(genuine))
	spoiled := tamper(slices.Clone(genuine), target, opposite[target])
	b.Tap.Intercept(nil)
	replacement <- onTheWire(spoiled)

	// A session must take what came before the damage, and end by itself there.
	var lost []int
	for i := range sends {
		want, got := ofPeer(genuine, peers[i%2]), ofPeer(spoiled, peers[i%2])
		intact := 0
		for intact < min(len(want), len(got)) && bytes.Equal(want[intact].Payload, got[intact].Payload) {
			intact++
		}
		damaged, reached := intact < len(got), i/2 < intact
		s := &sends[i]
		s.forbidden = !reached && !answers
		if !reached && !damaged { // nothing shows that a last message was dropped
			lost = append(lost, i)
			continue
		}
		s.result = <-outcomes[i]
		if damaged {
			awaitEnd(b, peers[i%2])
		}
		// The companion's close may overtake its answers to intact requests.
		if cutShort := damaged && !answers; reached && !cutShort && s.result.IsError {
			b.T.Errorf("%s, with message %d spoiled: %s", s.text, target, s.result.Text())
		}
	}
	b.Tap.Hangup(channel.Codex, 0)
	// A caller may yet learn the truth from a receipt, on a new session.
	for _, i := range lost {
		sends[i].result = <-outcomes[i]
	}
	return sends
}

// awaitEnd waits until either end has closed a peer's session.
func awaitEnd(b *botrig.Bridge, peer uint32) {
	harness.Eventually(b.T, "the damaged session to end", func() bool {
		return slices.ContainsFunc(b.Tap.Passages(), func(p harness.Passage) bool {
			e, ok := channel.ParseEnvelope(p.Data)
			return ok && p.End == channel.Bridge && e.Kind == channel.Close && e.Peer == peer
		})
	})
}

func ofPeer(b batch, peer uint32) batch {
	return slices.DeleteFunc(slices.Clone(b), func(e channel.Envelope) bool { return e.Peer != peer })
}

func onTheWire(b batch) (messages []websocket.Message) {
	for _, e := range b {
		messages = append(messages, websocket.Message{Binary: true, Data: e.Bytes()})
	}
	return messages
}

// wantTruthful compares what each caller was told with what the Bots got.
func wantTruthful(b *botrig.Bridge, sends []tamperedSend) {
	b.T.Helper()
	nonces := map[string][]string{}
	for _, d := range b.Gateway.Deliveries() {
		nonces[d.BotID+": "+d.Text] = append(nonces[d.BotID+": "+d.Text], d.Nonce)
	}
	for _, s := range sends {
		got, text := nonces[s.bot+": "+s.text], s.result.Text()
		delete(nonces, s.bot+": "+s.text)
		switch {
		case len(got) > 1, len(got) > 0 && s.forbidden:
			b.T.Errorf("%s was delivered %d times; forbidden: %t", s.text, len(got), s.forbidden)
		case !s.result.IsError && (len(got) == 0 || s.result.Structured["request_id"] != got[0]),
			s.result.IsError && len(got) > 0 && !(strings.Contains(text, "outcome is unknown") && strings.Contains(text, got[0])):
			b.T.Errorf("%s was delivered as %q, but its caller was told: %s", s.text, got, text)
		}
	}
	if len(nonces) > 0 {
		b.T.Errorf("delivered, but never sent: %v", nonces)
	}
}

func TestReplayedSessionDeliversNothing(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.OurRelay)
	b.OK("grok_send_bot_message", botrig.ToAda("once"), `{}`)
	recorded, asked := b.Envelopes(false), len(b.Gateway.Requests())
	const stranger = 1 << 30
	for i := range recorded {
		recorded[i].Peer = stranger
	}
	for _, m := range onTheWire(recorded) {
		harness.Must(t, b.Tap.Inject(channel.Bridge, m))
	}
	refusal := channel.Closing(stranger, channel.ClosePeerRejected).Bytes()
	harness.Eventually(t, "the refusal", func() bool {
		return slices.ContainsFunc(b.Sent(channel.Bridge), func(p harness.Passage) bool { return bytes.Equal(p.Data, refusal) })
	})
	if got := b.Gateway.Requests()[asked:]; len(got) > 0 {
		t.Errorf("the gateway got %v", got)
	}
	b.WantConversation("unharmed")
	b.WantDelivered("ada: once", "ada: unharmed")
	b.WantSessions(1)
}

package bots

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

// A history is a random conversation around one send, with the truth that a
// gateway shows only in part. Everyone in it often says the same thing.
type history struct {
	*rand.Rand
	nonces, links, seqs, stamps bool // what the gateway shows
	clock                       time.Time
	lag                         time.Duration // of the stamps, as from a Bot in the cloud

	entries []gateway.Entry
	turnOf  map[string]int // by an entry's text; 0 if the Bot spoke unprompted
	turns   int
	ours    int // the turn that the send began, or -1
	receipt receipts.Receipt
}

func newHistory(seed uint64) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), clock: time.Unix(1e9, 0), turnOf: map[string]int{}, ours: -1}
	h.nonces, h.links, h.seqs, h.stamps = h.oneIn(2), h.oneIn(2), !h.oneIn(4), !h.oneIn(4)
	h.lag = time.Duration(h.IntN(3)*h.IntN(3)) * time.Millisecond
	h.chatter(h.IntN(6))

	h.clock = h.clock.Add(time.Millisecond)
	h.receipt = receipts.Receipt{ID: "our-nonce", TextHash: "ours", At: h.clock, Status: wire.OutcomeUnknown}
	if last := len(h.entries) - 1; last >= 0 && h.oneIn(2) { // only an ask notes it
		h.receipt.AfterSeq = h.entries[last].Seq
	}
	h.chatter(h.IntN(3)) // while the send is on its way
	if !h.oneIn(4) {
		h.hear("user", h.receipt.ID, h.receipt.TextHash)
		if h.ours = h.turns; !h.oneIn(4) {
			h.receipt.Status = wire.Accepted
		}
		if h.links && h.oneIn(5) { // a reply may be listed before its message
			h.say(h.ours)
			slices.Reverse(h.entries[len(h.entries)-2:])
		} else if h.oneIn(5) { // or the message may lack its link
			h.entries[len(h.entries)-1].Link = ""
		}
	} else if h.oneIn(2) {
		h.receipt.Status = wire.NotDelivered
	}
	h.chatter(h.IntN(8))
	return h
}

func (h *history) oneIn(n int) bool { return h.IntN(n) == 0 }

func (h *history) chatter(events int) {
	for range events {
		text := []string{"ours", "other"}[h.IntN(2)]
		switch h.IntN(10) {
		case 0:
			h.hear("user", "", text) // typed in the app
		case 1:
			h.hear("user", fmt.Sprint("nonce-", h.turns), text)
		case 2:
			h.hear("peer", "our-nonce", text) // which must not pass for ours
		case 3:
			h.say(h.IntN(h.turns + 1)) // late, or unprompted
		case 4:
			h.add(h.turns, gateway.Entry{Message: wire.Message{Speaker: "bot"}, Question: &wire.Question{}, Answered: h.oneIn(2)})
		default:
			h.say(h.turns)
		}
	}
}

func (h *history) hear(speaker, nonce, textHash string) {
	if h.turns++; !h.nonces {
		nonce = ""
	}
	h.add(h.turns, gateway.Entry{Message: wire.Message{Speaker: speaker}, Nonce: nonce, TextHash: textHash})
}

func (h *history) say(turn int) {
	h.add(turn, gateway.Entry{Message: wire.Message{Speaker: "bot"}, TextHash: "ours"})
}

func (h *history) add(turn int, e gateway.Entry) {
	h.clock = h.clock.Add(time.Duration(h.IntN(3)) * time.Millisecond)
	e.Text = fmt.Sprint("entry-", len(h.entries))
	if h.links && turn > 0 {
		e.Link = fmt.Sprint("turn-", turn)
	}
	if h.seqs {
		e.Seq = new(int64(len(h.entries)))
	}
	if h.stamps {
		e.TimestampMS = new(h.clock.Add(-h.lag).UnixMilli())
	}
	h.entries, h.turnOf[e.Text] = append(h.entries, e), turn
}

func (h *history) isOurs(e gateway.Entry) bool { return h.turnOf[e.Text] == h.ours }

// wrongIn says what t claims about the entries shown that is not so.
func (h *history) wrongIn(t turn, shown []gateway.Entry) string {
	own := slices.IndexFunc(shown, func(e gateway.Entry) bool { return e.Speaker == "user" && h.isOurs(e) })
	switch {
	case t.observed && (own < 0 || len(t.since) != len(shown)-own-1):
		return "another message was taken for ours"
	case t.correlation != wire.NotClaimed && (!t.observed || len(t.reply) == 0):
		return "a link was claimed with an end missing"
	case own >= 0 && h.nonces && !t.observed:
		return "our nonce was missed"
	}
	var inReply []string
	for _, e := range t.reply {
		inReply = append(inReply, e.Text)
		if e.Speaker != "bot" {
			return e.Text + " is not the Bot's"
		} else if t.correlation == wire.NotClaimed || e.Link != "" && h.isOurs(e) {
			continue
		} else if t.correlation == wire.ByRequestID {
			return "the gateway did not link " + e.Text + " to our message"
		}
		at := slices.IndexFunc(shown, func(other gateway.Entry) bool { return other.Text == e.Text })
		if at < own || slices.ContainsFunc(shown[own+1:at], func(e gateway.Entry) bool { return e.Speaker != "bot" }) {
			return e.Text + " does not follow our message undisturbed"
		}
		// A link that nothing else shown has may be our turn going on.
		if e.Link != "" && slices.ContainsFunc(shown, func(other gateway.Entry) bool { return other.Link == e.Link && other.Speaker != "bot" }) ||
			e.Link != "" && shown[own].Link != "" && !slices.ContainsFunc(shown[:at], func(e gateway.Entry) bool { return e.Answered && h.isOurs(e) }) {
			return "the gateway linked " + e.Text + " to another message"
		}
	}
	for _, e := range shown {
		if t.observed && shown[own].Link != "" && e.Speaker == "bot" && h.isOurs(e) && !slices.Contains(inReply, e.Text) {
			return e.Text + " was left out of the reply"
		}
	}
	return ""
}

func describe(entries []gateway.Entry) string {
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&text, "\n%s %s nonce=%q hash=%q link=%q answered=%t", e.Text, e.Speaker, e.Nonce, e.TextHash, e.Link, e.Answered)
	}
	return text.String()
}

func TestFindTurnNeverFindsAWrongLink(t *testing.T) {
	claims := map[string]int{}
	for seed := range uint64(20_000) {
		h := newHistory(seed)
		shown := h.entries
		if h.oneIn(4) { // the search back gave up
			shown = shown[h.IntN(len(shown)+1):]
		}
		traced := findTurn(shown, sentMessage(h.receipt), len(shown) == len(h.entries))
		if wrong := h.wrongIn(traced, shown); wrong != "" {
			t.Fatalf("seed %d, our turn %d, %s: %s, in%s", seed, h.ours, traced.correlation, wrong, describe(shown))
		}
		claims[fmt.Sprint(traced.correlation, " with nonces: ", h.nonces)]++
	}
	// Claiming nothing would never be wrong.
	if len(claims) != 6 {
		t.Errorf("each correlation should come up with nonces and without: %v", claims)
	}
}

package bots

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// frames seals and opens classic frames, sharing no code with the product.
type frames struct {
	t       *testing.T
	aead    cipher.AEAD
	channel string
}

func newFrames(t *testing.T, p botrig.SavedPairing) frames {
	key, err := base64.RawURLEncoding.DecodeString(p.Key)
	harness.Must(t, err)
	block, err := aes.NewCipher(key)
	harness.Must(t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	harness.Must(t, err)
	return frames{t, aead, p.Channel}
}

func (f frames) context(sender channel.Role) []byte {
	return []byte("codex-grok-mcp:v2\x00" + f.channel + "\x00" + string(sender))
}

func (f frames) seal(sender channel.Role, text string) websocket.Message {
	return websocket.Message{Data: base64.RawURLEncoding.AppendEncode(nil, f.aead.Seal([]byte{1}, nil, []byte(text), f.context(sender)))}
}

func (f frames) open(sender channel.Role, m websocket.Message) string {
	raw, _ := base64.RawURLEncoding.DecodeString(string(m.Data)) // a failure shows in Open
	text, err := f.aead.Open(nil, nil, raw[1:], f.context(sender))
	if err != nil {
		f.t.Errorf("opening a frame from %s: %v", sender, err)
	}
	return string(text)
}

func classicSend(n int, issued time.Time, botID, message string) string {
	return fmt.Sprintf(`{"v":1,"id":"00000000-0000-4000-8000-%012d","issued_at_ms":%d,"op":"send_message","args":{"bot_id":%q,"message":%q}}`,
		n, issued.UnixMilli(), botID, message)
}

// answerTo gives the companion a frame in the relay's place, and opens its answer.
func answerTo(b *botrig.Bridge, m websocket.Message) string {
	b.T.Helper()
	b.Tap.Intercept(func(harness.Passage) []websocket.Message { return nil })
	before := len(b.Sent(channel.Bridge))
	harness.Must(b.T, b.Tap.Inject(channel.Bridge, m))
	harness.Eventually(b.T, "an answer", func() bool { return len(b.Sent(channel.Bridge)) > before })
	return newFrames(b.T, b.Pairing()).open(channel.Bridge, b.Sent(channel.Bridge)[before].Message)
}

func TestBadFramesNeverReachTheGateway(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"forged", "reflected", "other channel", "truncated", "empty", "binary", "oversize", "unknown key"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedBridge(t, botrig.ClassicRelay)
			p, sender, request := b.Pairing(), channel.Codex, classicSend(1, time.Now(), "ada", "bad")
			switch fault {
			case "forged":
				p.Key = harness.NewKey()
			case "other channel":
				p.Channel = strings.Repeat("A", 22)
			case "reflected":
				sender = channel.Bridge
			case "oversize":
				request += strings.Repeat(" ", channel.MaxMessage)
			case "unknown key":
				request = `{"extra":1,` + request[1:]
			}
			frame := newFrames(t, p).seal(sender, request)
			switch fault {
			case "truncated":
				frame.Data = frame.Data[:len(frame.Data)/4*4-4]
			case "empty":
				frame.Data = nil
			case "binary":
				frame.Binary = true
			}
			b.Tap.Inject(channel.Bridge, frame) // the companion may hang up before the last byte
			b.AwaitCompanionLog("relay: connected", 2)
			if got := b.Gateway.Requests(); len(got) > 0 {
				t.Errorf("the gateway got %v", got)
			}
			b.OK("grok_send_bot_message", botrig.ToAda("good"), `{}`)
			b.WantDelivered("ada: good")
		})
	}
}

func TestCompanionRefusesStaleFramesAndRooms(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.ClassicRelay)
	f := newFrames(t, b.Pairing())
	for i, skew := range []time.Duration{-61 * time.Second, 5 * time.Minute} {
		check.Text(t, answerTo(b, f.seal(channel.Codex, classicSend(i, time.Now().Add(skew), "ada", "stale"))), "INVALID_RESPONSE", `"delivery_may_have_occurred":true`)
	}
	if got := b.Gateway.Requests(); len(got) > 0 {
		t.Errorf("the gateway got %v", got)
	}
	check.Text(t, answerTo(b, f.seal(channel.Codex, classicSend(2, time.Now(), "room", "hi"))), "BOT_NOT_FOUND", `"delivery_may_have_occurred":false`)

	frame := f.seal(channel.Codex, classicSend(3, time.Now(), "ada", "once"))
	receipt := answerTo(b, frame)
	check.Text(t, receipt, `"accepted":true`)
	asked := len(b.Gateway.Requests())
	if again := answerTo(b, frame); again != receipt || len(b.Gateway.Requests()) != asked {
		t.Errorf("a replay got %s, want the cached %s", again, receipt)
	}
	b.WantDelivered("ada: once")
}

func TestKilledCompanionNeverDeliversTwice(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		route     string
		skip      int // the server's own look at the roster comes first
		after     bool
		delivered []string
	}{
		"after the ledger":    {gateway.List, 1, false, nil},
		"before the delivery": {gateway.Send, 0, false, nil},
		"after the delivery":  {gateway.Send, 0, true, []string{"ada: once"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedBridge(t, botrig.ClassicRelay)
			b.Gateway.SetFault(c.route, gateway.Fault{Skip: c.skip, Times: 1, After: c.after, Wait: make(chan struct{})})
			outcome := b.SendLater("once")
			harness.Eventually(t, "the send to be held", func() bool {
				return len(b.Gateway.Requests(c.route)) > c.skip && len(b.Gateway.Deliveries()) == len(c.delivered)
			})
			b.Companion.Kill()
			check.Text(t, outcome(), "outcome is unknown", "Request ID")

			harness.Must(t, b.StartCompanion())
			requests := b.Sent(channel.Codex)
			check.Text(t, answerTo(b, requests[len(requests)-1].Message), "INVALID_RESPONSE", `"delivery_may_have_occurred":true`)
			b.WantDelivered(c.delivered...)
		})
	}
}

func TestSendThatMayHaveLeftIsNeverFailed(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		classic := b.OK("grok_bridge_status", nil, `{}`).Structured["link_mode"] == "classic"
		var delivered []string
		for _, code := range []int{0, 1000, 1009, 1011, channel.CloseReplaced, channel.ClosePeerRejected, channel.ClosePeerUnavailable} {
			harness.Must(t, b.StartCompanion())
			arrived, release := b.Gateway.Hold(gateway.Send, true)
			outcome := b.SendLater(fmt.Sprint(code))
			<-arrived
			b.Tap.StripSubprotocols(true) // with no new session, there is no receipt to ask for
			b.Tap.Hangup(channel.Codex, code)
			text := outcome()
			b.Tap.StripSubprotocols(classic)
			check.Text(t, text, "outcome is unknown", "Request ID")
			check.Absent(t, "the error", text, "delivered nothing")
			release()
			delivered = append(delivered, fmt.Sprint("ada: ", code))
		}
		harness.Must(t, b.StartCompanion())
		b.Gateway.SetFault(gateway.Send, gateway.Fault{Status: 500})
		b.Fails("grok_send_bot_message", botrig.ToAda("refused"), "outcome is unknown")
		b.WantDelivered(delivered...)
	})
}

func TestServerRefusesAnswersFromTheRelay(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.ClassicRelay)
	b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
		if p.End == channel.Codex && !p.ToRelay {
			p.Message = b.Sent(channel.Codex)[0].Message // reflected
		}
		return []websocket.Message{p.Message}
	})
	b.Fails("grok_list_bots", nil, "[INVALID_RESPONSE]", "paired companion")

	// An old answer is genuine, but not to this request.
	old := b.Sent(channel.Bridge)[0].Message
	b.Gateway.Remove("bob")
	b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
		if p.End == channel.Codex && !p.ToRelay {
			return []websocket.Message{old, p.Message}
		}
		return []websocket.Message{p.Message}
	})
	b.OK("grok_list_bots", nil, `{"bot_count":1}`)
}

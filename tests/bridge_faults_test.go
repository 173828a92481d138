package tests

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBridgeNamesTheCauseAndRecovers(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		works := func() { t.Helper(); b.ok("grok_list_bots", nil, `{"bot_count":2}`) }
		harness.Must(t, b.Gateway.Restart())
		works()
		for status, code := range map[int]string{401: "[AUTH_FAILED]", 429: "[RATE_LIMITED]"} {
			b.Gateway.SetFault(gateway.List, gateway.Fault{Times: 1, Status: status})
			b.fails("grok_list_bots", nil, code, "gateway")
		}
		b.Gateway.Stop()
		b.fails("grok_send_bot_message", toAda("hi"), "gateway", "delivered nothing")
		harness.Must(t, b.Gateway.Restart())
		works()

		master := b.Master
		b.Master = harness.NewKey()
		harness.Must(t, b.StartRelay())
		b.awaitCompanionLog("rejected the bearer", 1)
		b.fails("grok_list_bots", nil, "[AUTH_FAILED]", "rejected the bearer")
		b.StopRelay()
		b.fails("grok_send_bot_message", toAda("hi"), "[UNAVAILABLE]", "relay is unreachable", "delivered nothing")
		b.Master = master
		harness.Must(t, b.StartRelay())
		b.awaitCompanionLog("relay: connected", 2)
		works()

		b.Companion.Kill()
		b.fails("grok_bridge_status", nil, "[UNAVAILABLE]", "companion is offline")
		b.fails("grok_send_bot_message", toAda("hi"), "companion is offline", "delivered nothing")
		harness.Must(t, b.StartCompanion())
		works()
		b.wantDelivered()
	})
}

func TestClassicErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	b := pairedBridge(t, classicRelay)
	b.fails("grok_send_bot_message", toAda(strings.Repeat(`"`, 60000)), "[CONFIG_INVALID]", "too large to send", "delivered nothing")
	largest := strings.Repeat("é", 32768)
	b.ok("grok_send_bot_message", toAda(largest), `{}`)
	b.wantDelivered("ada: " + largest)

	p := b.pairing()
	f, stamp := newFrames(t, p), regexp.MustCompile(`"issued_at_ms":\d+`)
	b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
		if p.End == channel.Codex && p.ToRelay {
			p.Message = f.seal(channel.Codex, stamp.ReplaceAllString(f.open(channel.Codex, p.Message), `"issued_at_ms":1700000000000`))
		}
		return []websocket.Message{p.Message}
	})
	b.fails("grok_list_bots", nil, "clock skew")
	b.Tap.Intercept(nil)

	b.home.WriteFile(harness.PairingFile, strings.Replace(b.home.ReadFile(harness.PairingFile), p.Key, harness.NewKey(), 1))
	b.fails("grok_list_bots", nil, "another key")
	b.awaitCompanionLog("relay: connected", 2)
	b.fails("grok_bridge_status", nil, "[UPGRADE_REQUIRED]", "too old", "another key")
}

func TestCancelledCallLeavesTheBridgeWorking(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		arrived, release := b.Gateway.Hold(gateway.Send, false)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-arrived; cancel() }()
		if result, err := b.client.Call(ctx, "grok_send_bot_message", toAda("first")); err == nil {
			t.Fatalf("the call ended by itself: %s", result.Text())
		}
		release()
		harness.Eventually(t, "the delivery", func() bool { return len(b.Gateway.Deliveries()) > 0 })
		b.ok("grok_send_bot_message", toAda("second"), `{}`)
		b.wantDelivered("ada: first", "ada: second")
	})
}

func TestUntrustedDescriptorGetsNoToken(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(b *bridged, path string) error{
		"symlink": func(b *bridged, path string) error {
			harness.Must(b.t, os.Rename(path, path+".real"))
			return os.Symlink(path+".real", path)
		},
		"group or others": func(_ *bridged, path string) error { return os.Chmod(path, 0o640) },
		"does not own": func(b *bridged, path string) error {
			data, err := os.ReadFile(path)
			harness.Must(b.t, err)
			data = regexp.MustCompile(`"pid": ?\d+`).ReplaceAll(data, fmt.Appendf(nil, `"pid":%d`, b.client.Process().Pid))
			return os.WriteFile(path, data, 0o600)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			b := pairedBridge(t, ourRelay)
			harness.Must(t, spoil(b, b.Gateway.Descriptor()))
			b.fails("grok_send_bot_message", toAda("hi"), "[CONFIG_INVALID]", "delivered nothing")
			b.awaitCompanionLog(cause, 1)
			wantExit(t, harness.Run(t, b.inVM("probe")), 1, `"error":"probe_failed"`, cause)
			if got := b.Gateway.Requests(); len(got) > 0 {
				t.Errorf("the gateway got %v", got)
			}
		})
	}
}

func TestBridgeKeepsItsSecrets(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		const id, name, message, reply = "canary-id", "Canary Name", "canary-message", "canary-reply"
		p, token := b.pairing(), b.Gateway.Token()
		credentials := []string{token, p.Key, p.RelayToken, b.code}
		b.Gateway.Add(gateway.Bot{ID: id, Name: name + " " + token})
		b.Gateway.SetReply(func(gateway.Delivery) string { return reply + " " + strings.Join(credentials, " ") })

		send := harness.Object{"bot_id": id, "message": message}
		results := []harness.Result{
			b.ok("grok_bridge_status", nil, `{}`),
			b.ok("grok_list_bots", nil, `{}`),
			b.ok("grok_send_bot_message", send, `{}`),
			b.ok("grok_read_bot", harness.Object{"bot_id": id}, `{}`),
			b.ok("grok_wait_for_bot", harness.Object{"bot_id": id}, `{}`),
		}
		for _, route := range []string{gateway.Send, gateway.List} {
			b.Gateway.SetFault(route, gateway.Fault{Status: 500, Body: token + " " + message})
			results = append(results, b.call("grok_send_bot_message", send))
		}
		b.Companion.Stop()
		b.Relay.Stop()
		results = append(results, b.call("grok_send_bot_message", send))
		harness.Must(t, b.client.Close())

		shown, err := json.Marshal(results)
		harness.Must(t, err)
		wantText(t, string(shown), name, message, reply)
		secrets := append(credentials, b.Master, p.Channel, b.Gateway.URL(), strings.TrimPrefix(b.Tap.URL(), "http://"))
		wantAbsent(t, "a result", string(shown), secrets...)

		secrets = append(secrets, id, name, message, reply)
		wantAbsent(t, "a log", b.client.Stderr()+b.Companion.Log()+b.Relay.Log(), secrets...)
		if len(b.Tap.Passages()) == 0 {
			t.Error("nothing passed the relay")
		}
		for _, passage := range b.Tap.Passages() {
			decoded, _ := base64.RawURLEncoding.DecodeString(string(passage.Data)) // encoding alone hides nothing
			wantAbsent(t, "what the relay saw", string(passage.Data)+string(decoded), secrets...)
		}
	})
}

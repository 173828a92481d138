package bots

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
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBridgeNamesTheCauseAndRecovers(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		works := func() { t.Helper(); b.OK("grok_list_bots", nil, `{"bot_count":2}`) }
		harness.Must(t, b.Gateway.Restart())
		works()
		for status, code := range map[int]string{401: "[AUTH_FAILED]", 429: "[RATE_LIMITED]"} {
			b.Gateway.SetFault(gateway.List, gateway.Fault{Times: 1, Status: status})
			b.Fails("grok_list_bots", nil, code, "gateway")
		}
		b.Gateway.Stop()
		b.Fails("grok_send_bot_message", botrig.ToAda("hi"), "gateway", "delivered nothing")
		harness.Must(t, b.Gateway.Restart())
		works()

		master := b.Master
		b.Master = harness.NewKey()
		harness.Must(t, b.StartRelay())
		b.AwaitCompanionLog("rejected the bearer", 1)
		b.Fails("grok_list_bots", nil, "[AUTH_FAILED]", "rejected the bearer")
		b.StopRelay()
		b.Fails("grok_send_bot_message", botrig.ToAda("hi"), "[UNAVAILABLE]", "relay is unreachable", "delivered nothing")
		b.Master = master
		harness.Must(t, b.StartRelay())
		b.AwaitCompanionLog("relay: connected", 2)
		works()

		b.Companion.Kill()
		b.Fails("grok_bridge_status", nil, "[UNAVAILABLE]", "companion is offline")
		b.Fails("grok_send_bot_message", botrig.ToAda("hi"), "companion is offline", "delivered nothing")
		harness.Must(t, b.StartCompanion())
		works()
		b.WantDelivered()
	})
}

func TestClassicErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.ClassicRelay)
	b.Fails("grok_send_bot_message", botrig.ToAda(strings.Repeat(`"`, 60000)), "[CONFIG_INVALID]", "too large to send", "delivered nothing")
	largest := strings.Repeat("é", 32768)
	b.OK("grok_send_bot_message", botrig.ToAda(largest), `{}`)
	b.WantDelivered("ada: " + largest)

	p := b.Pairing()
	f, stamp := newFrames(t, p), regexp.MustCompile(`"issued_at_ms":\d+`)
	b.Tap.Intercept(func(p harness.Passage) []websocket.Message {
		if p.End == channel.Codex && p.ToRelay {
			p.Message = f.seal(channel.Codex, stamp.ReplaceAllString(f.open(channel.Codex, p.Message), `"issued_at_ms":1700000000000`))
		}
		return []websocket.Message{p.Message}
	})
	b.Fails("grok_list_bots", nil, "clock skew")
	b.Tap.Intercept(nil)

	b.Home.WriteFile(harness.PairingFile, strings.Replace(b.Home.ReadFile(harness.PairingFile), p.Key, harness.NewKey(), 1))
	b.Fails("grok_list_bots", nil, "another key")
	b.AwaitCompanionLog("relay: connected", 2)
	b.Fails("grok_bridge_status", nil, "[UPGRADE_REQUIRED]", "too old", "another key")
}

func TestCancelledCallLeavesTheBridgeWorking(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		arrived, release := b.Gateway.Hold(gateway.Send, false)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-arrived; cancel() }()
		if result, err := b.Client.Call(ctx, "grok_send_bot_message", botrig.ToAda("first")); err == nil {
			t.Fatalf("the call ended by itself: %s", result.Text())
		}
		release()
		harness.Eventually(t, "the delivery", func() bool { return len(b.Gateway.Deliveries()) > 0 })
		b.OK("grok_send_bot_message", botrig.ToAda("second"), `{}`)
		b.WantDelivered("ada: first", "ada: second")
	})
}

func TestUntrustedDescriptorGetsNoToken(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(b *botrig.Bridge, path string) error{
		"symlink": func(b *botrig.Bridge, path string) error {
			harness.Must(b.T, os.Rename(path, path+".real"))
			return os.Symlink(path+".real", path)
		},
		"group or others": func(_ *botrig.Bridge, path string) error { return os.Chmod(path, 0o640) },
		"does not own": func(b *botrig.Bridge, path string) error {
			data, err := os.ReadFile(path)
			harness.Must(b.T, err)
			data = regexp.MustCompile(`"pid": ?\d+`).ReplaceAll(data, fmt.Appendf(nil, `"pid":%d`, b.Client.Process().Pid))
			return os.WriteFile(path, data, 0o600)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedBridge(t, botrig.OurRelay)
			harness.Must(t, spoil(b, b.Gateway.Descriptor()))
			b.Fails("grok_send_bot_message", botrig.ToAda("hi"), "[CONFIG_INVALID]", "delivered nothing")
			b.AwaitCompanionLog(cause, 1)
			check.Exit(t, harness.Run(t, b.CommandInVM("probe")), 1, `"error":"probe_failed"`, cause)
			if got := b.Gateway.Requests(); len(got) > 0 {
				t.Errorf("the gateway got %v", got)
			}
		})
	}
}

func TestBridgeKeepsItsSecrets(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		const id, name, message, reply = "canary-id", "Canary Name", "canary-message", "canary-reply"
		p, token := b.Pairing(), b.Gateway.Token()
		credentials := []string{token, p.Key, p.RelayToken, b.Code}
		b.Gateway.Add(gateway.Bot{ID: id, Name: name + " " + token})
		b.Gateway.SetReply(func(gateway.Delivery) string { return reply + " " + strings.Join(credentials, " ") })

		send := harness.Object{"bot_id": id, "message": message}
		results := []harness.Result{
			b.OK("grok_bridge_status", nil, `{}`),
			b.OK("grok_list_bots", nil, `{}`),
			b.OK("grok_send_bot_message", send, `{}`),
			b.OK("grok_read_bot", harness.Object{"bot_id": id}, `{}`),
			b.OK("grok_wait_for_bot", harness.Object{"bot_id": id}, `{}`),
		}
		for _, route := range []string{gateway.Send, gateway.List} {
			b.Gateway.SetFault(route, gateway.Fault{Status: 500, Body: token + " " + message})
			results = append(results, b.Call("grok_send_bot_message", send))
		}
		b.Companion.Stop()
		b.Relay.Stop()
		results = append(results, b.Call("grok_send_bot_message", send))
		harness.Must(t, b.Client.Close())

		shown, err := json.Marshal(results)
		harness.Must(t, err)
		check.Text(t, string(shown), name, message, reply)
		secrets := append(credentials, b.Master, p.Channel, b.Gateway.URL(), strings.TrimPrefix(b.Tap.URL(), "http://"))
		check.Absent(t, "a result", string(shown), secrets...)

		secrets = append(secrets, id, name, message, reply)
		check.Absent(t, "a log", b.Client.Stderr()+b.Companion.Log()+b.Relay.Log(), secrets...)
		if len(b.Tap.Passages()) == 0 {
			t.Error("nothing passed the relay")
		}
		for _, passage := range b.Tap.Passages() {
			decoded, _ := base64.RawURLEncoding.DecodeString(string(passage.Data)) // encoding alone hides nothing
			check.Absent(t, "what the relay saw", string(passage.Data)+string(decoded), secrets...)
		}
	})
}

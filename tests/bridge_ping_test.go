package tests

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const pingAll = "grok_ping_all_bots"

var agreeToPing = harness.Answer{Action: "accept", Content: harness.Object{"confirm": true}}

// previewPing returns the arguments that go ahead with the ping.
func (b *bridged) previewPing(ids ...string) harness.Object {
	b.t.Helper()
	preview := b.ok(pingAll, nil, `{"requires_confirmation":true,"message":"PING"}`)
	return harness.Object{"roster_fingerprint": preview.Structured["roster_fingerprint"], "bot_ids": ids, "confirmation": "PING_ALL"}
}

func TestPingAllGates(t *testing.T) {
	t.Parallel()
	for _, era := range []string{harness.Modern, harness.Legacy} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			b := pairedBridge(t, ourRelay)
			serve := func(form func(harness.Form) harness.Answer) {
				b.client = b.home.Serve(harness.Options{Version: era, Form: form})
			}
			serve(nil)
			confirmed := b.previewPing("ada", "bob")
			// The stateless era reports a missing capability as a protocol error.
			result, err := b.client.Call(t.Context(), pingAll, confirmed)
			wantText(t, fmt.Sprint(result.Text(), err), "[APPROVAL_UNAVAILABLE]")

			serve(func(harness.Form) harness.Answer {
				t.Error("a form was shown before the other gates were passed")
				return agreeToPing
			})
			with := func(name string, value any) harness.Object {
				changed := maps.Clone(confirmed)
				if changed[name] = value; value == nil {
					delete(changed, name)
				}
				return changed
			}
			for name := range confirmed {
				b.fails(pingAll, with(name, nil), "[CONFIG_INVALID]")
			}
			b.fails(pingAll, with("confirmation", "yes"), "PING_ALL")
			b.fails(pingAll, with("roster_fingerprint", fmt.Sprintf("sha256:%064d", 0)), "[ROSTER_CHANGED]")
			for _, ids := range [][]string{{"ada"}, {"bob", "ada"}, {"ada", "bob", "room"}} {
				b.fails(pingAll, with("bot_ids", ids), "[ROSTER_CHANGED]")
			}

			for _, answer := range []harness.Answer{
				{Action: "decline"}, {Action: "cancel"}, {Action: "accept"},
				{Action: "accept", Content: harness.Object{"confirm": false}},
				{Action: "accept", Content: harness.Object{"confirm": "true"}},
				{Action: "decline", Content: agreeToPing.Content},
			} {
				serve(func(harness.Form) harness.Answer { return answer })
				b.fails(pingAll, confirmed, "[CANCELLED]")
			}

			serve(func(harness.Form) harness.Answer {
				b.Gateway.Add(gateway.Bot{ID: "late", Name: "Late"})
				return agreeToPing
			})
			b.fails(pingAll, confirmed, "[ROSTER_CHANGED]")
			b.Gateway.Remove("late")
			b.wantDelivered()

			serve(func(form harness.Form) harness.Answer {
				wantText(t, form.Message, `"Ada"`, `"Bob"  id: bob  (busy)`, "interrupt")
				wantText(t, fmt.Sprint(form.RequestedSchema), "default:false", "required:[confirm]", "type:boolean")
				b.Gateway.Update("ada", func(bot *gateway.Bot) { bot.Running = true }) // work does not void a preview
				return agreeToPing
			})
			b.ok(pingAll, confirmed, `{"requires_confirmation":false,"accepted_count":2,"failed_count":0}`)
			b.wantDelivered("ada: PING", "bob: PING")
		})
	}
}

func TestPingAllTriesEachBotOnce(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		b.client = b.home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return agreeToPing }})
		b.Gateway.Add(gateway.Bot{ID: "cy", Name: "Cy"})
		b.Gateway.SetFault(gateway.Send, gateway.Fault{Times: 1, After: true, Drop: true})
		b.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500}) // or the transcript would tell
		b.Gateway.SetReply(func(gateway.Delivery) string { b.Gateway.Remove("bob"); return "" })
		result := b.ok(pingAll, b.previewPing("ada", "bob", "cy"), `{"outcome_unknown_count":1,"failed_count":1,"accepted_count":1,"not_attempted_count":0}`)
		wantText(t, result.Text(), `"Ada","status":"outcome_unknown"`, `"Bob","status":"failed"`, `"Cy","status":"accepted"`)
		b.wantDelivered("ada: PING", "cy: PING")

		for i := range 49 {
			b.Gateway.Add(gateway.Bot{ID: fmt.Sprint(i), Name: "Extra"})
		}
		b.fails(pingAll, nil, "[CONFIG_INVALID]", "limit of 50")
	})
}

func TestCancelledPingAllGoesNoFurther(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		b.client = b.home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return agreeToPing }})
		arrived, release := b.Gateway.Hold(gateway.Send, true)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-arrived; cancel() }()
		if result, err := b.client.Call(ctx, pingAll, b.previewPing("ada", "bob")); err == nil {
			t.Fatalf("the call ended by itself: %s", result.Text())
		}
		b.wantBotTools(true) // its answer shows that the server has read the cancellation
		release()
		b.ok("grok_send_bot_message", toAda("later"), `{}`)
		b.wantDelivered("ada: PING", "ada: later")
	})
}

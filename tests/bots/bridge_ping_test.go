package bots

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestPingAllGates(t *testing.T) {
	t.Parallel()
	for _, era := range []string{harness.Modern, harness.Legacy} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedBridge(t, botrig.OurRelay)
			serve := func(form func(harness.Form) harness.Answer) {
				b.Client = b.Home.Serve(harness.Options{Version: era, Form: form})
			}
			serve(nil)
			confirmed := b.PreviewPing("ada", "bob")
			// The stateless era reports a missing capability as a protocol error.
			result, err := b.Client.Call(t.Context(), botrig.PingAll, confirmed)
			check.Text(t, fmt.Sprint(result.Text(), err), "[APPROVAL_UNAVAILABLE]")

			serve(func(harness.Form) harness.Answer {
				t.Error("a form was shown before the other gates were passed")
				return botrig.AgreeToPing
			})
			with := func(name string, value any) harness.Object {
				changed := maps.Clone(confirmed)
				if changed[name] = value; value == nil {
					delete(changed, name)
				}
				return changed
			}
			for name := range confirmed {
				b.Fails(botrig.PingAll, with(name, nil), "[CONFIG_INVALID]")
			}
			b.Fails(botrig.PingAll, with("confirmation", "yes"), "PING_ALL")
			b.Fails(botrig.PingAll, with("roster_fingerprint", fmt.Sprintf("sha256:%064d", 0)), "[ROSTER_CHANGED]")
			for _, ids := range [][]string{{"ada"}, {"bob", "ada"}, {"ada", "bob", "room"}} {
				b.Fails(botrig.PingAll, with("bot_ids", ids), "[ROSTER_CHANGED]")
			}

			for _, answer := range []harness.Answer{
				{Action: "decline"}, {Action: "cancel"}, {Action: "accept"},
				{Action: "accept", Content: harness.Object{"confirm": false}},
				{Action: "accept", Content: harness.Object{"confirm": "true"}},
				{Action: "decline", Content: botrig.AgreeToPing.Content},
			} {
				serve(func(harness.Form) harness.Answer { return answer })
				b.Fails(botrig.PingAll, confirmed, "[CANCELLED]")
			}

			serve(func(harness.Form) harness.Answer {
				b.Gateway.Add(gateway.Bot{ID: "late", Name: "Late"})
				return botrig.AgreeToPing
			})
			b.Fails(botrig.PingAll, confirmed, "[ROSTER_CHANGED]")
			b.Gateway.Remove("late")
			b.WantDelivered()

			serve(func(form harness.Form) harness.Answer {
				check.Text(t, form.Message, `"Ada"`, `"Bob"  id: bob  (busy)`, "interrupt")
				check.Text(t, fmt.Sprint(form.RequestedSchema), "default:false", "required:[confirm]", "type:boolean")
				b.Gateway.Update("ada", func(bot *gateway.Bot) { bot.Running = true }) // work does not void a preview
				return botrig.AgreeToPing
			})
			b.OK(botrig.PingAll, confirmed, `{"requires_confirmation":false,"accepted_count":2,"failed_count":0}`)
			b.WantDelivered("ada: PING", "bob: PING")
		})
	}
}

func TestPingAllTriesEachBotOnce(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.Client = b.Home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return botrig.AgreeToPing }})
		b.Gateway.Add(gateway.Bot{ID: "cy", Name: "Cy"})
		b.Gateway.SetFault(gateway.Send, gateway.Fault{Times: 1, After: true, Drop: true})
		b.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500}) // or the transcript would tell
		b.Gateway.SetReply(func(gateway.Delivery) string { b.Gateway.Remove("bob"); return "" })
		result := b.OK(botrig.PingAll, b.PreviewPing("ada", "bob", "cy"), `{"outcome_unknown_count":1,"failed_count":1,"accepted_count":1,"not_attempted_count":0}`)
		check.Text(t, result.Text(), `"Ada","status":"outcome_unknown"`, `"Bob","status":"failed"`, `"Cy","status":"accepted"`)
		b.WantDelivered("ada: PING", "cy: PING")

		for i := range 49 {
			b.Gateway.Add(gateway.Bot{ID: fmt.Sprint(i), Name: "Extra"})
		}
		b.Fails(botrig.PingAll, nil, "[CONFIG_INVALID]", "limit of 50")
	})
}

func TestCancelledPingAllGoesNoFurther(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.Client = b.Home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return botrig.AgreeToPing }})
		arrived, release := b.Gateway.Hold(gateway.Send, true)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-arrived; cancel() }()
		if result, err := b.Client.Call(ctx, botrig.PingAll, b.PreviewPing("ada", "bob")); err == nil {
			t.Fatalf("the call ended by itself: %s", result.Text())
		}
		b.WantBotTools(true) // its answer shows that the server has read the cancellation
		release()
		b.OK("grok_send_bot_message", botrig.ToAda("later"), `{}`)
		b.WantDelivered("ada: PING", "ada: later")
	})
}

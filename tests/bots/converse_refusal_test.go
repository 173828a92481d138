package bots

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// sendRefusals are the forms in which a gateway says that it takes no sends.
var sendRefusals = []gateway.Fault{
	{Status: 502, Body: `{"error":"A Sand box session is not permitted on this endpoint."}`},
	{Status: 502, Body: `{"message":"A Sand box session may not make this request."}`},
	{Status: 502, Body: "A Sand box session is not permitted on this endpoint."},
	{Status: 500, Body: `{"error":"[permission_denied] A Sand box session is not permitted."}`},
	{Status: 403, Body: `{"error":{"message":"A Sand box session is not permitted."}}`},
}

func TestRefusedSendIsCertainAndPointsToRoutines(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		for n, refusal := range sendRefusals {
			d.Gateway.SetFault(gateway.Send, refusal)
			send := botrig.ForAda("message", "hi", "request_id", botrig.NthRequestID(n))
			tool := []string{botrig.MessageBot, botrig.AskBot}[n%2]
			text := d.Fails(tool, send, "[SENDS_REFUSED]", "routine", "delivered nothing")
			check.Absent(t, "the refusal", text, "outcome is unknown")
			d.Do(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(n))).
				Has(harness.Object{"status": "not_delivered"})
		}
		check.Exit(t, d.Home.Run("bots", "send", "ada", "hi"), 1, "[SENDS_REFUSED]", "routine")
		d.WantDelivered()
	})
}

func TestRefusedSendInClassicAndDirectMode(t *testing.T) {
	t.Parallel()
	classic, direct := botrig.PairedBridge(t, botrig.ClassicRelay), botrig.UnpairedBridge(t)
	direct.Home.Setenv("GROKBOT_GATEWAY_URL", direct.Gateway.URL())
	direct.Home.Setenv("SAND_GATEWAY_TOKEN", direct.Gateway.Token())
	direct.Client = direct.Home.Serve(harness.Options{})
	for _, refusal := range sendRefusals {
		direct.Gateway.SetFault(gateway.Send, refusal)
		direct.Fails(botrig.MessageBot, botrig.ToAda("hi"), "[SENDS_REFUSED]", "routine", "delivered nothing")
		// Classic frames have only upstream's codes, but can still be certain.
		classic.Gateway.SetFault(gateway.Send, refusal)
		classic.Fails(botrig.MessageBot, botrig.ToAda("hi"), "delivered nothing")
	}
}

func TestStatusAndDoctorRepeatARefusalUntilASendIsAccepted(t *testing.T) {
	d := fullDialogue(t)
	wantWarning := func(when string, want bool) {
		t.Helper()
		status, doctor := d.OK("grok_bridge_status", nil, `{}`).Text(), d.Home.Run("doctor")
		if strings.Contains(status, "sends_refused") != want {
			t.Errorf("%s, the status is %s", when, status)
		}
		for _, text := range []string{status, doctor.Stdout + doctor.Stderr} {
			if (strings.Contains(text, "refus") && strings.Contains(text, "routine")) != want {
				t.Errorf("%s, a warning is wanted: %t, in %s", when, want, text)
			}
		}
	}
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Status: 502, Body: "Bad Gateway"})
	d.Fails(botrig.MessageBot, botrig.ToAda("in doubt"), "outcome is unknown")
	wantWarning("after another error", false)

	d.Gateway.SetFault(gateway.Send, sendRefusals[0])
	d.Fails(botrig.MessageBot, botrig.ToAda("refused"), "[SENDS_REFUSED]")
	wantWarning("after a refusal", true)
	d.Do(botrig.ReadBot, botrig.ForAda())
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(1)))
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Status: 502, Body: "Bad Gateway"})
	d.Fails(botrig.MessageBot, botrig.ToAda("in doubt again"), "outcome is unknown")
	harness.Must(t, d.StartCompanion())
	wantWarning("after other calls and a restart", true)

	d.Gateway.SetFault(gateway.Send, gateway.Fault{})
	d.OK(botrig.MessageBot, botrig.ToAda("accepted"), `{"accepted":true}`)
	wantWarning("after an accepted send", false)
	harness.Must(t, d.StartCompanion())
	wantWarning("after one more restart", false)
}

func TestWordsOfARefusalInASuccessRefuseNothing(t *testing.T) {
	d := fullDialogue(t)
	answer := `{"accepted":true,"message":"Sand box session"}`
	d.Gateway.SetFault(gateway.Send, gateway.Fault{After: true, Body: answer})
	d.Echo()
	d.Do(botrig.AskBot, botrig.ToAda("Sand box session")).Has(d.Replied()).Says("re: Sand box session")
}

package tests

import (
	"strings"
	"testing"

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
	onBothGateways(t, func(t *testing.T, d dialogue) {
		for n, refusal := range sendRefusals {
			d.Gateway.SetFault(gateway.Send, refusal)
			send := forAda("message", "hi", "request_id", nthRequestID(n))
			tool := []string{messageBot, askBot}[n%2]
			text := d.fails(tool, send, "[SENDS_REFUSED]", "routine", "delivered nothing")
			wantAbsent(t, "the refusal", text, "outcome is unknown")
			d.do(checkMessage, forAda("request_id", nthRequestID(n))).
				has(harness.Object{"status": "not_delivered"})
		}
		wantExit(t, d.home.Run("bots", "send", "ada", "hi"), 1, "[SENDS_REFUSED]", "routine")
		d.wantDelivered()
	})
}

func TestRefusedSendInClassicAndDirectMode(t *testing.T) {
	t.Parallel()
	classic, direct := pairedBridge(t, classicRelay), unpairedBridge(t)
	direct.home.Setenv("GROKBOT_GATEWAY_URL", direct.Gateway.URL())
	direct.home.Setenv("SAND_GATEWAY_TOKEN", direct.Gateway.Token())
	direct.client = direct.home.Serve(harness.Options{})
	for _, refusal := range sendRefusals {
		direct.Gateway.SetFault(gateway.Send, refusal)
		direct.fails(messageBot, toAda("hi"), "[SENDS_REFUSED]", "routine", "delivered nothing")
		// Classic frames have only upstream's codes, but can still be certain.
		classic.Gateway.SetFault(gateway.Send, refusal)
		classic.fails(messageBot, toAda("hi"), "delivered nothing")
	}
}

func TestStatusAndDoctorRepeatARefusalUntilASendIsAccepted(t *testing.T) {
	d := fullDialogue(t)
	wantWarning := func(when string, want bool) {
		t.Helper()
		status, doctor := d.ok("grok_bridge_status", nil, `{}`).Text(), d.home.Run("doctor")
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
	d.fails(messageBot, toAda("in doubt"), "outcome is unknown")
	wantWarning("after another error", false)

	d.Gateway.SetFault(gateway.Send, sendRefusals[0])
	d.fails(messageBot, toAda("refused"), "[SENDS_REFUSED]")
	wantWarning("after a refusal", true)
	d.do(readBot, forAda())
	d.do(checkMessage, forAda("request_id", nthRequestID(1)))
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Status: 502, Body: "Bad Gateway"})
	d.fails(messageBot, toAda("in doubt again"), "outcome is unknown")
	harness.Must(t, d.StartCompanion())
	wantWarning("after other calls and a restart", true)

	d.Gateway.SetFault(gateway.Send, gateway.Fault{})
	d.ok(messageBot, toAda("accepted"), `{"accepted":true}`)
	wantWarning("after an accepted send", false)
	harness.Must(t, d.StartCompanion())
	wantWarning("after one more restart", false)
}

func TestWordsOfARefusalInASuccessRefuseNothing(t *testing.T) {
	d := fullDialogue(t)
	answer := `{"accepted":true,"message":"Sand box session"}`
	d.Gateway.SetFault(gateway.Send, gateway.Fault{After: true, Body: answer})
	d.echo()
	d.do(askBot, toAda("Sand box session")).has(d.replied()).says("re: Sand box session")
}

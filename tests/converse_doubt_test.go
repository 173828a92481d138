package tests

import (
	"fmt"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func fullDialogue(t *testing.T) dialogue {
	t.Parallel()
	return newDialogue(t, gateway.Full, "--allow-control")
}

func (d dialogue) restartRelay() {
	d.StopRelay()
	harness.Must(d.t, d.StartRelay())
}

func TestRecoveryNeverTakesAnotherMessagesReceipt(t *testing.T) {
	d, id := fullDialogue(t), nthRequestID(1)
	d.echo()
	d.do(askBot, forAda("message", "first", "request_id", id))
	// An interrupt that is held at the gateway keeps the send waiting in line.
	arrived, release := d.Gateway.Hold(gateway.List, false)
	d.anotherCaller().callLater(t.Context(), interruptBot, forAda())
	<-arrived
	before := len(d.Tap.Passages())
	done := d.callLater(t.Context(), askBot, forAda("message", "second", "request_id", id))
	harness.Eventually(t, "the ask to be written", func() bool { return len(d.Tap.Passages()) > before })
	d.restartRelay()
	release()
	wantText(t, (<-done).Text(), "[REQUEST_ID_CONFLICT]", "delivered nothing")
	d.wantDelivered("ada: first")
}

func TestCheckWaitsThroughARelayRestart(t *testing.T) {
	d := fullDialogue(t)
	id := d.do(messageBot, toAda("go")).RequestID
	turn := d.turnOn("go")
	turn.Start()
	reply := d.begin(checkMessage, forAda("request_id", id, "wait_seconds", 50))
	d.awaitLook()
	d.restartRelay()
	turn.Say("done")
	turn.Settle()
	reply().says("done").has(d.replied())
}

func TestAskKeepsItsBotBusyThroughARelayRestart(t *testing.T) {
	d := fullDialogue(t)
	d.begin(askBot, toAda("mine"))
	d.turnOn("mine")
	d.StopRelay()
	harness.Eventually(t, "the wait to end", func() bool { return d.Gateway.OpenStreams() == 0 })
	harness.Must(t, d.StartRelay())
	harness.Eventually(t, "the wait to go on", func() bool { return d.Gateway.OpenStreams() == 1 })
	d.anotherCaller().fails(askBot, toAda("theirs"), "BOT_BUSY")
}

func TestLostAnswerFromTheGatewayIsSettledAtOnce(t *testing.T) {
	d := fullDialogue(t)
	d.echo()
	d.Gateway.SetFault(gateway.Send, gateway.Fault{After: true, Drop: true, Times: 1})
	d.do(askBot, toAda("arrived")).says("re: arrived").has(d.replied())
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Status: 429, Times: 1})
	d.fails(messageBot, toAda("refused"), "RATE_LIMITED", "delivered nothing")
	d.wantDelivered("ada: arrived")
}

func TestNotFoundIsNotBelievedWithoutTheTranscript(t *testing.T) {
	d, id := fullDialogue(t), nthRequestID(1)
	d.Gateway.SetFault(gateway.Send, gateway.Fault{After: true, Drop: true, Times: 1})
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Body: `{"outcome":"not-found"}`})
	d.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500, Times: 1})
	d.fails(messageBot, forAda("message", "go", "request_id", id), "outcome is unknown", "grok_check_message")
	d.do(checkMessage, forAda("request_id", id)).has(harness.Object{"status": "observed"})
}

func TestGatewayOverrulesAMissingReceipt(t *testing.T) {
	d, id := fullDialogue(t), nthRequestID(1)
	d.Gateway.SetAcceptance("ada", id, "accepted")
	d.do(checkMessage, forAda("request_id", id)).has(harness.Object{"status": "accepted", "since": nil})
}

func TestTurnWithoutAWordEndsTheAsk(t *testing.T) {
	d := fullDialogue(t)
	reply := d.begin(askBot, toAda("go"))
	d.turnOn("go").Start()
	d.awaitLook()
	d.do(interruptBot, forAda())
	reply().has(harness.Object{"stop_reason": "no_reply", "status": "observed"})
}

func TestQuestionForAPersonWhoTypedIsNotOurs(t *testing.T) {
	d := fullDialogue(t)
	reply := d.begin(askBot, toAda("go"))
	d.turnOn("go").Start()
	d.Gateway.Type("ada", "clean up the database")
	d.Gateway.Turn("ada").Ask("Drop every table?", "Yes", "No")
	reply().has(harness.Object{"stop_reason": "overtaken", "question": nil})
}

func TestTextBeforeAnAnswerDoesNotSettleIt(t *testing.T) {
	d, id := fullDialogue(t), nthRequestID(1)
	reply := d.begin(askBot, forAda("message", "go", "request_id", id))
	turn := d.turnOn("go")
	turn.Ask("Which?", "A", "B")
	turn.Say("Pick one above")
	d.do(answerBot, forAda("question_id", reply().Question.ID, "answer", "a"))
	d.do(checkMessage, forAda("request_id", id)).has(harness.Object{"stop_reason": "no_wait"})
}

func TestApprovalShowsBehindTextAndWhileRunning(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.Type("ada", "deploy")
	turn := d.Gateway.Turn("ada")
	turn.Start()
	turn.RequestApproval(gateway.ToolPermission)
	turn.Say("I need your OK")
	d.do(waitForBot, forAda()).has(harness.Object{"stop_reason": "awaiting_user", "awaiting_approval": "local-tool-permission"})
}

func TestLaterTurnIsNoticedInALongTranscript(t *testing.T) {
	d := fullDialogue(t)
	for i := range 60 {
		d.Gateway.Say("ada", fmt.Sprint(i))
	}
	d.echo()
	id := d.do(askBot, toAda("ours")).RequestID
	d.Gateway.SetScript(nil)
	d.Gateway.Type("ada", "a job of hours")
	d.Gateway.Turn("ada").Start()
	d.do(checkMessage, forAda("request_id", id, "wait_seconds", 1800)).has(d.overtaken())
}

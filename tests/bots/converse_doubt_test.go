package bots

import (
	"fmt"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func fullDialogue(t *testing.T) botrig.Dialogue {
	t.Parallel()
	return botrig.NewDialogue(t, gateway.Full, "--allow-control")
}

func restartRelay(d botrig.Dialogue) {
	d.StopRelay()
	harness.Must(d.T, d.StartRelay())
}

func TestRecoveryNeverTakesAnotherMessagesReceipt(t *testing.T) {
	d, id := fullDialogue(t), botrig.NthRequestID(1)
	d.Echo()
	d.Do(botrig.AskBot, botrig.ForAda("message", "first", "request_id", id))
	// An interrupt that is held at the gateway keeps the send waiting in line.
	arrived, release := d.Gateway.Hold(gateway.List, false)
	d.AnotherCaller().CallLater(t.Context(), botrig.InterruptBot, botrig.ForAda())
	<-arrived
	before := len(d.Tap.Passages())
	done := d.CallLater(t.Context(), botrig.AskBot, botrig.ForAda("message", "second", "request_id", id))
	harness.Eventually(t, "the ask to be written", func() bool { return len(d.Tap.Passages()) > before })
	restartRelay(d)
	release()
	check.Text(t, (<-done).Text(), "[REQUEST_ID_CONFLICT]", "delivered nothing")
	d.WantDelivered("ada: first")
}

func TestCheckWaitsThroughARelayRestart(t *testing.T) {
	d := fullDialogue(t)
	id := d.Do(botrig.MessageBot, botrig.ToAda("go")).RequestID
	turn := d.TurnOn("go")
	turn.Start()
	reply := d.Begin(botrig.CheckMessage, botrig.ForAda("request_id", id, "wait_seconds", 50))
	d.AwaitLook()
	restartRelay(d)
	turn.Say("done")
	turn.Settle()
	reply().Says("done").Has(d.Replied())
}

func TestAskKeepsItsBotBusyThroughARelayRestart(t *testing.T) {
	d := fullDialogue(t)
	d.Begin(botrig.AskBot, botrig.ToAda("mine"))
	d.TurnOn("mine")
	d.StopRelay()
	harness.Eventually(t, "the wait to end", func() bool { return d.Gateway.OpenStreams() == 0 })
	harness.Must(t, d.StartRelay())
	harness.Eventually(t, "the wait to go on", func() bool { return d.Gateway.OpenStreams() == 1 })
	d.AnotherCaller().Fails(botrig.AskBot, botrig.ToAda("theirs"), "BOT_BUSY")
}

func TestLostAnswerFromTheGatewayIsSettledAtOnce(t *testing.T) {
	d := fullDialogue(t)
	d.Echo()
	d.Gateway.SetFault(gateway.Send, gateway.Fault{After: true, Drop: true, Times: 1})
	d.Do(botrig.AskBot, botrig.ToAda("arrived")).Says("re: arrived").Has(d.Replied())
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Status: 429, Times: 1})
	d.Fails(botrig.MessageBot, botrig.ToAda("refused"), "RATE_LIMITED", "delivered nothing")
	d.WantDelivered("ada: arrived")
}

func TestNotFoundIsNotBelievedWithoutTheTranscript(t *testing.T) {
	d, id := fullDialogue(t), botrig.NthRequestID(1)
	d.Gateway.SetFault(gateway.Send, gateway.Fault{After: true, Drop: true, Times: 1})
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Body: `{"outcome":"not-found"}`})
	d.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500, Times: 1})
	d.Fails(botrig.MessageBot, botrig.ForAda("message", "go", "request_id", id), "outcome is unknown", "grok_check_message")
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(harness.Object{"status": "observed"})
}

func TestGatewayOverrulesAMissingReceipt(t *testing.T) {
	d, id := fullDialogue(t), botrig.NthRequestID(1)
	d.Gateway.SetAcceptance("ada", id, "accepted")
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(harness.Object{"status": "accepted", "since": nil})
}

func TestTurnWithoutAWordEndsTheAsk(t *testing.T) {
	d := fullDialogue(t)
	reply := d.Begin(botrig.AskBot, botrig.ToAda("go"))
	d.TurnOn("go").Start()
	d.AwaitLook()
	d.Do(botrig.InterruptBot, botrig.ForAda())
	reply().Has(harness.Object{"stop_reason": "no_reply", "status": "observed"})
}

func TestQuestionForAPersonWhoTypedIsNotOurs(t *testing.T) {
	d := fullDialogue(t)
	reply := d.Begin(botrig.AskBot, botrig.ToAda("go"))
	d.TurnOn("go").Start()
	d.Gateway.Type("ada", "clean up the database")
	d.Gateway.Turn("ada").Ask("Drop every table?", "Yes", "No")
	reply().Has(harness.Object{"stop_reason": "overtaken", "question": nil})
}

func TestTextBeforeAnAnswerDoesNotSettleIt(t *testing.T) {
	d, id := fullDialogue(t), botrig.NthRequestID(1)
	reply := d.Begin(botrig.AskBot, botrig.ForAda("message", "go", "request_id", id))
	turn := d.TurnOn("go")
	turn.Ask("Which?", "A", "B")
	turn.Say("Pick one above")
	d.Do(botrig.AnswerBot, botrig.ForAda("question_id", reply().Question.ID, "answer", "a"))
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(harness.Object{"stop_reason": "no_wait"})
}

func TestApprovalShowsBehindTextAndWhileRunning(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.Type("ada", "deploy")
	turn := d.Gateway.Turn("ada")
	turn.Start()
	turn.RequestApproval(gateway.ToolPermission)
	turn.Say("I need your OK")
	d.Do(botrig.WaitForBot, botrig.ForAda()).Has(harness.Object{"stop_reason": "awaiting_user", "awaiting_approval": "local-tool-permission"})
}

func TestLaterTurnIsNoticedInALongTranscript(t *testing.T) {
	d := fullDialogue(t)
	for i := range 60 {
		d.Gateway.Say("ada", fmt.Sprint(i))
	}
	d.Echo()
	id := d.Do(botrig.AskBot, botrig.ToAda("ours")).RequestID
	d.Gateway.SetScript(nil)
	d.Gateway.Type("ada", "a job of hours")
	d.Gateway.Turn("ada").Start()
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id, "wait_seconds", 1800)).Has(d.Overtaken())
}

package tests

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestAskBotResultOfManyShortMessagesFits(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		for range 51 {
			turn.Say("test passed")
		}
	})
	d.do(askBot, toAda("go")).has(d.replied())
}

func TestAskBotResultOfEscapedTextFits(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	quotes := strings.Repeat(`"`, 20_000)
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		turn.Say(quotes)
		turn.Ask(quotes, strings.Fields(strings.Repeat(quotes[:300]+" ", 20))...)
		<-turn.Over()
	})
	d.do(askBot, toAda("go")).has(harness.Object{"stop_reason": "question"})
}

func TestQuestionOfALaterTurnIsNotOurReply(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.echo()
		id := d.do(askBot, toAda("ours")).RequestID
		d.Gateway.SetScript(nil)
		d.Gateway.Type("ada", "clean up the database")
		d.Gateway.Turn("ada").Ask("Drop every table?", "Yes", "No")
		d.do(checkMessage, forAda("request_id", id)).says("re: ours").has(harness.Object{"stop_reason": "overtaken", "question": nil})
	})
}

func TestAPersonsAttachmentBreaksTheLink(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Minimal)
	reply := d.begin(askBot, toAda("ours"))
	d.turnOn("ours")
	d.Gateway.AddRawEntry("ada", `{"kind":"user-attachment","file_name":"cat.png","file_path":"/cat.png"}`)
	d.Gateway.Say("ada", "What a nice cat")
	reply().has(harness.Object{"correlation": "not_claimed"})
}

func TestFinishedReplyDoesNotWaitForALaterTurn(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.echo()
		id := d.do(askBot, toAda("ours")).RequestID
		d.Gateway.SetScript(nil)
		d.Gateway.Type("ada", "a job of hours")
		d.Gateway.Turn("ada").Start()
		d.do(checkMessage, forAda("request_id", id, "wait_seconds", 60)).says("re: ours").has(d.overtaken())
	})
}

func TestAbortedTurnIsNotCalledFinished(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		reply := d.begin(askBot, toAda("ours"))
		turn := d.turnOn("ours")
		turn.Start()
		turn.Say("step 1 of 9")
		d.Gateway.Type("ada", "stop that")
		reply().says("step 1 of 9").has(d.overtaken())
	})
}

func TestInterruptFreesABotThatHadNotReplied(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full, "--allow-control")
	d.begin(askBot, toAda("ours"))
	d.turnOn("ours").Start()
	d.awaitLook()
	d.do(interruptBot, forAda())
	d.do(waitForBot, forAda()).has(harness.Object{"stop_reason": "idle"})
	d.echo()
	harness.Eventually(t, "the Bot to be free", func() bool { return !d.call(askBot, toAda("next")).IsError })
}

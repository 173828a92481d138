package bots

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestAskBotResultOfManyShortMessagesFits(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		for range 51 {
			turn.Say("test passed")
		}
	})
	d.Do(botrig.AskBot, botrig.ToAda("go")).Has(d.Replied())
}

func TestAskBotResultOfEscapedTextFits(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	quotes := strings.Repeat(`"`, 20_000)
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		turn.Say(quotes)
		turn.Ask(quotes, strings.Fields(strings.Repeat(quotes[:300]+" ", 20))...)
		<-turn.Over()
	})
	d.Do(botrig.AskBot, botrig.ToAda("go")).Has(harness.Object{"stop_reason": "question"})
}

func TestQuestionOfALaterTurnIsNotOurReply(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Echo()
		id := d.Do(botrig.AskBot, botrig.ToAda("ours")).RequestID
		d.Gateway.SetScript(nil)
		d.Gateway.Type("ada", "clean up the database")
		d.Gateway.Turn("ada").Ask("Drop every table?", "Yes", "No")
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Says("re: ours").Has(harness.Object{"stop_reason": "overtaken", "question": nil})
	})
}

func TestAPersonsAttachmentBreaksTheLink(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Minimal)
	reply := d.Begin(botrig.AskBot, botrig.ToAda("ours"))
	d.TurnOn("ours")
	d.Gateway.AddRawEntry("ada", `{"kind":"user-attachment","file_name":"cat.png","file_path":"/cat.png"}`)
	d.Gateway.Say("ada", "What a nice cat")
	reply().Has(harness.Object{"correlation": "not_claimed"})
}

func TestFinishedReplyDoesNotWaitForALaterTurn(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Echo()
		id := d.Do(botrig.AskBot, botrig.ToAda("ours")).RequestID
		d.Gateway.SetScript(nil)
		d.Gateway.Type("ada", "a job of hours")
		d.Gateway.Turn("ada").Start()
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id, "wait_seconds", 60)).Says("re: ours").Has(d.Overtaken())
	})
}

func TestAbortedTurnIsNotCalledFinished(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		reply := d.Begin(botrig.AskBot, botrig.ToAda("ours"))
		turn := d.TurnOn("ours")
		turn.Start()
		turn.Say("step 1 of 9")
		d.Gateway.Type("ada", "stop that")
		reply().Says("step 1 of 9").Has(d.Overtaken())
	})
}

func TestInterruptFreesABotThatHadNotReplied(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full, "--allow-control")
	d.Begin(botrig.AskBot, botrig.ToAda("ours"))
	d.TurnOn("ours").Start()
	d.AwaitLook()
	d.Do(botrig.InterruptBot, botrig.ForAda())
	d.Do(botrig.WaitForBot, botrig.ForAda()).Has(harness.Object{"stop_reason": "idle"})
	d.Echo()
	harness.Eventually(t, "the Bot to be free", func() bool { return !d.Call(botrig.AskBot, botrig.ToAda("next")).IsError })
}

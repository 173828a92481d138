package bots

import (
	"slices"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBotsQuestionIsShownAndAnswered(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		reply := d.Begin(botrig.AskBot, botrig.ToAda("deploy"))
		turn := d.TurnOn("deploy")
		turn.Start()
		turn.Say("ready")
		entry := turn.Ask("Where to?", "Staging", "Production")
		asked := reply().Says("ready").Has(harness.Object{"stop_reason": "question", "status": "replied"})
		for _, shown := range []botrig.BotAnswer{asked, d.Do(botrig.ReadBot, botrig.ForAda())} {
			if q := shown.Question; q.ID != asked.Question.ID || q.Prompt != "Where to?" || !slices.Equal(q.Options, []string{"Staging", "Production"}) {
				t.Fatalf("the question is %+v", q)
			}
		}

		answer := botrig.ForAda("question_id", asked.Question.ID, "answer", " staging")
		d.Do(botrig.AnswerBot, answer)
		d.Fails(botrig.AnswerBot, answer, "[QUESTION_STALE]")
		if got := d.Gateway.Answers(); !slices.Equal(got, []gateway.Answer{{BotID: "ada", EntryID: entry, Value: "Staging"}}) {
			t.Errorf("the gateway took %v", got)
		}
		turn.Say("deployed")
		turn.Settle()
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", asked.RequestID, "wait_seconds", 60)).Has(d.Replied()).Says("ready", "deployed").Has(harness.Object{"question": nil})
		d.WantDelivered("ada: deploy")
	}, "--allow-control")
}

func TestStaleOrForeignQuestionIsNotAnswered(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		ask := func() (entry, id string) {
			entry = d.Gateway.Ask("ada", "Sure?", "Yes")
			return entry, d.Do(botrig.WaitForBot, botrig.ForAda()).Has(harness.Object{"stop_reason": "awaiting_user"}).Question.ID
		}
		refused := func(bot, id string) {
			t.Helper()
			d.Fails(botrig.AnswerBot, harness.Object{"bot_id": bot, "question_id": id, "answer": "Yes"}, "[QUESTION_STALE]")
		}
		entry, id := ask()
		d.Gateway.Ask("bob", "Sure?", "Yes") // the same words, under the same entry id
		refused("bob", id)
		d.Gateway.Choose("ada", entry, "Yes")
		refused("ada", id)

		_, passedOver := ask()
		d.Gateway.Type("ada", "never mind")
		refused("ada", passedOver)
		ask()
		refused("ada", passedOver)
		if sent := d.Gateway.Requests(gateway.Respond); len(sent) != 0 {
			t.Errorf("the gateway was sent %v", sent)
		}
	}, "--allow-control")
}

func TestApprovalsAreShownButNeverAnswered(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		for _, kind := range []string{gateway.ReviewApproval, gateway.ToolPermission, gateway.SecretRequest} {
			reply := d.Begin(botrig.AskBot, botrig.ToAda(kind))
			turn := d.TurnOn(kind)
			turn.Start()
			entry := turn.RequestApproval(kind)
			held := reply().Has(harness.Object{"stop_reason": "awaiting_approval", "awaiting_approval": kind, "question": nil})
			d.Do(botrig.ReadBot, botrig.ForAda()).Has(harness.Object{"awaiting_approval": kind})
			d.Fails(botrig.AnswerBot, botrig.ForAda("question_id", entry, "answer", "approved"), "[QUESTION_STALE]")

			d.Gateway.Choose("ada", entry, "approved")
			turn.Say("thanks")
			turn.Settle()
			d.Do(botrig.CheckMessage, botrig.ForAda("request_id", held.RequestID)).Has(d.Replied()).Says("thanks").Has(harness.Object{"awaiting_approval": nil})
		}
		if sent := d.Gateway.Requests(gateway.Respond, "resolveAutoReviewApproval", "resolveLocalToolPermission"); len(sent) != 0 {
			t.Errorf("the gateway was sent %v", sent)
		}
	}, "--allow-control")
}

func TestInterruptBotOnlyRequestsAStop(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Gateway.Type("ada", "a long job")
		d.Gateway.Turn("ada").Start()
		d.Do(botrig.InterruptBot, botrig.ForAda()).Has(harness.Object{"had_active_run": true, "completion_boundary": "requested_not_stopped"})
		d.Do(botrig.InterruptBot, botrig.ForAda()).Has(harness.Object{"had_active_run": false})
		d.Fails(botrig.InterruptBot, harness.Object{"bot_id": "room"}, "[BOT_NOT_FOUND]")
		d.Gateway.SetPersonality(gateway.Personality{})
		d.Fails(botrig.InterruptBot, botrig.ForAda(), "[GATEWAY_REJECTED]")
		if got := d.Gateway.Interrupts(); !slices.Equal(got, []string{"ada", "ada"}) {
			t.Errorf("interrupted %v", got)
		}
	}, "--allow-control")
}

func TestSupervisionNeedsTheOperatorsLeave(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Gateway.Ask("ada", "Sure?", "Yes")
		id := d.Do(botrig.ReadBot, botrig.ForAda()).Question.ID
		d.Fails(botrig.AnswerBot, botrig.ForAda("question_id", id, "answer", "Yes"), "[NOT_PERMITTED]", "--allow-control")
		d.Fails(botrig.InterruptBot, botrig.ForAda(), "[NOT_PERMITTED]", "--allow-control")
		if sent := d.Gateway.Requests(gateway.Respond, gateway.Interrupt); len(sent) != 0 {
			t.Errorf("the gateway was sent %v", sent)
		}
	})
}

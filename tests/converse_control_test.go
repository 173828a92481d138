package tests

import (
	"slices"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBotsQuestionIsShownAndAnswered(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		reply := d.begin(askBot, toAda("deploy"))
		turn := d.turnOn("deploy")
		turn.Start()
		turn.Say("ready")
		entry := turn.Ask("Where to?", "Staging", "Production")
		asked := reply().says("ready").has(harness.Object{"stop_reason": "question", "status": "replied"})
		for _, shown := range []botAnswer{asked, d.do(readBot, forAda())} {
			if q := shown.Question; q.ID != asked.Question.ID || q.Prompt != "Where to?" || !slices.Equal(q.Options, []string{"Staging", "Production"}) {
				t.Fatalf("the question is %+v", q)
			}
		}

		answer := forAda("question_id", asked.Question.ID, "answer", " staging")
		d.do(answerBot, answer)
		d.fails(answerBot, answer, "[QUESTION_STALE]")
		if got := d.Gateway.Answers(); !slices.Equal(got, []gateway.Answer{{BotID: "ada", EntryID: entry, Value: "Staging"}}) {
			t.Errorf("the gateway took %v", got)
		}
		turn.Say("deployed")
		turn.Settle()
		d.do(checkMessage, forAda("request_id", asked.RequestID, "wait_seconds", 60)).has(d.replied()).says("ready", "deployed").has(harness.Object{"question": nil})
		d.wantDelivered("ada: deploy")
	}, "--allow-control")
}

func TestStaleOrForeignQuestionIsNotAnswered(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		ask := func() (entry, id string) {
			entry = d.Gateway.Ask("ada", "Sure?", "Yes")
			return entry, d.do(waitForBot, forAda()).has(harness.Object{"stop_reason": "awaiting_user"}).Question.ID
		}
		refused := func(bot, id string) {
			t.Helper()
			d.fails(answerBot, harness.Object{"bot_id": bot, "question_id": id, "answer": "Yes"}, "[QUESTION_STALE]")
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
	onBothGateways(t, func(t *testing.T, d dialogue) {
		for _, kind := range []string{gateway.ReviewApproval, gateway.ToolPermission, gateway.SecretRequest} {
			reply := d.begin(askBot, toAda(kind))
			turn := d.turnOn(kind)
			turn.Start()
			entry := turn.RequestApproval(kind)
			held := reply().has(harness.Object{"stop_reason": "awaiting_approval", "awaiting_approval": kind, "question": nil})
			d.do(readBot, forAda()).has(harness.Object{"awaiting_approval": kind})
			d.fails(answerBot, forAda("question_id", entry, "answer", "approved"), "[QUESTION_STALE]")

			d.Gateway.Choose("ada", entry, "approved")
			turn.Say("thanks")
			turn.Settle()
			d.do(checkMessage, forAda("request_id", held.RequestID)).has(d.replied()).says("thanks").has(harness.Object{"awaiting_approval": nil})
		}
		if sent := d.Gateway.Requests(gateway.Respond, "resolveAutoReviewApproval", "resolveLocalToolPermission"); len(sent) != 0 {
			t.Errorf("the gateway was sent %v", sent)
		}
	}, "--allow-control")
}

func TestInterruptBotOnlyRequestsAStop(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.Gateway.Type("ada", "a long job")
		d.Gateway.Turn("ada").Start()
		d.do(interruptBot, forAda()).has(harness.Object{"had_active_run": true, "completion_boundary": "requested_not_stopped"})
		d.do(interruptBot, forAda()).has(harness.Object{"had_active_run": false})
		d.fails(interruptBot, harness.Object{"bot_id": "room"}, "[BOT_NOT_FOUND]")
		d.Gateway.SetPersonality(gateway.Personality{})
		d.fails(interruptBot, forAda(), "[GATEWAY_REJECTED]")
		if got := d.Gateway.Interrupts(); !slices.Equal(got, []string{"ada", "ada"}) {
			t.Errorf("interrupted %v", got)
		}
	}, "--allow-control")
}

func TestSupervisionNeedsTheOperatorsLeave(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.Gateway.Ask("ada", "Sure?", "Yes")
		id := d.do(readBot, forAda()).Question.ID
		d.fails(answerBot, forAda("question_id", id, "answer", "Yes"), "[NOT_PERMITTED]", "--allow-control")
		d.fails(interruptBot, forAda(), "[NOT_PERMITTED]", "--allow-control")
		if sent := d.Gateway.Requests(gateway.Respond, gateway.Interrupt); len(sent) != 0 {
			t.Errorf("the gateway was sent %v", sent)
		}
	})
}

package bots

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestAskBotWaitsForALateStartAndForRest(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Gateway.Say("ada", "old news")
		reply := d.Begin(botrig.AskBot, botrig.ToAda(" status?\n"))
		turn := d.TurnOn(" status?\n")
		d.AwaitLook()
		turn.Start()
		turn.Say("looking")
		d.AwaitLook()
		turn.Say("all green")
		turn.Settle()
		reply().Has(d.Replied()).Says("looking", "all green").Has(harness.Object{"bot_name": "Ada", "untrusted_external_content": true})
		d.WantDelivered("ada:  status?\n")
	})
}

func TestAskBotTimeoutIsAResultToGoOnFrom(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Gateway.SetScript(func(turn *gateway.Turn) {
			turn.Start()
			turn.Say("so far")
			<-turn.Over()
		})
		first := d.Do(botrig.AskBot, botrig.ForAda("message", "go", "timeout_seconds", 1)).Says("so far").Has(harness.Object{"stop_reason": "timeout"})
		rest := d.Begin(botrig.CheckMessage, botrig.ForAda("request_id", first.RequestID, "wait_seconds", 60))
		turn := d.TurnOn("go")
		turn.Say("done")
		turn.Settle()
		rest().Has(d.Replied()).Says("so far", "done")
		d.WantDelivered("ada: go")
	})
}

func TestAskBotLeavesABusyBotAlone(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		ask := botrig.ForAda("message", "hi", "request_id", botrig.NthRequestID(1))
		for _, busy := range []gateway.Bot{{Running: true}, {Composing: true}, {Tasks: 1}, {Subagents: 1}} {
			busy.ID, busy.Name = "ada", "Ada"
			d.Gateway.Update("ada", func(b *gateway.Bot) { *b = busy })
			d.Fails(botrig.AskBot, ask, "[BOT_BUSY]", "delivered nothing")
		}
		d.WantDelivered()

		d.Gateway.Update("ada", func(b *gateway.Bot) { b.Subagents = 0 })
		d.Gateway.Type("ada", "a long job")
		d.Gateway.Turn("ada").Start()
		d.Echo()
		ask["interrupt"] = true // a refusal has not used up the id
		d.Do(botrig.AskBot, ask).Has(d.Replied()).Says("re: hi")
		d.WantDelivered("ada: hi")
	})
}

func TestAskBotFromTwoCallers(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		other := d.AnotherCaller()
		mine := botrig.ForAda("message", "mine", "request_id", botrig.NthRequestID(1))
		reply := d.Begin(botrig.AskBot, mine)
		turn := d.TurnOn("mine")
		other.Fails(botrig.AskBot, botrig.ToAda("theirs"), "[BOT_BUSY]") // though the Bot has not started
		turn.Start()
		joined := other.Begin(botrig.AskBot, mine) // its receipt counts before the Bot's being busy
		turn.Say("for you")
		turn.Settle()
		reply().Has(d.Replied()).Says("for you")
		joined().Has(d.Replied()).Says("for you")

		d.Echo()
		other.Do(botrig.AskBot, botrig.ToAda("theirs")).Has(d.Replied()).Says("re: theirs")
		d.Do(botrig.AskBot, mine).Has(d.Overtaken()).Says("for you").Has(harness.Object{"other_message_count": 1})
		d.WantDelivered("ada: mine", "ada: theirs")
	})
}

func TestAskBotRaceHasOneWinner(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		const racers = 6
		callers, results := []botrig.Dialogue{d, d.AnotherCaller()}, make(chan harness.Result, racers)
		for i := range racers {
			done := callers[i%2].CallLater(t.Context(), botrig.AskBot, botrig.ToAda(fmt.Sprint("ask ", i)))
			go func() { results <- <-done }()
		}
		for range racers - 1 {
			check.Text(t, (<-results).Text(), "[BOT_BUSY]")
		}
		turn := d.Gateway.Turn("ada")
		turn.Say("the winner")
		check.Text(t, (<-results).Text(), "the winner", turn.Nonce)
		d.WantDelivered("ada: " + turn.Text)
	})
}

func TestAskBotNeverClaimsTheReplyToAPerson(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		reply := d.Begin(botrig.AskBot, botrig.ToAda("ours"))
		d.TurnOn("ours").Start()
		d.Echo()
		d.Gateway.Type("ada", "a person's")
		reply().Says("re: a person's").Has(harness.Object{"status": "observed", "correlation": "not_claimed"})

		d.Gateway.SetScript(nil)
		reply = d.Begin(botrig.AskBot, botrig.ToAda("ours again"))
		turn := d.TurnOn("ours again")
		turn.Start()
		turn.Say("half")
		d.Echo()
		d.Gateway.Type("ada", "another")
		reply().Says("half").Has(harness.Object{"correlation": d.Either("request_id", "after_message")})
	})
}

func TestAskBotTellsTheSameWordsApart(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		var ids []string
		for _, answer := range []string{"first", "second"} {
			d.Gateway.SetReply(func(gateway.Delivery) string { return answer })
			ids = append(ids, d.Do(botrig.AskBot, botrig.ToAda("again")).Has(d.Replied()).Says(answer).RequestID)
		}
		if earlier := d.Do(botrig.CheckMessage, botrig.ForAda("request_id", ids[0])); d.Full {
			earlier.Has(d.Overtaken()).Says("first")
		} else {
			earlier.Has(harness.Object{"status": "accepted", "correlation": "not_claimed"})
		}
	})
}

func TestAskBotOnGatewaysWithSomeFeatures(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gateway.Personality
		correlation string
	}{
		"none":        {gateway.Personality{}, "after_message"},
		"only nonces": {gateway.Personality{Nonces: true}, "after_message"},
		"only links":  {gateway.Personality{Links: true}, "request_id"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := botrig.NewDialogue(t, c.Personality)
			d.Echo()
			d.Do(botrig.AskBot, botrig.ToAda("hi")).Says("re: hi").Has(harness.Object{"status": "replied", "correlation": c.correlation})
		})
	}
}

func TestAskTwentyBotsAtOnce(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		replies := map[string]func() botrig.BotAnswer{}
		for i := range 20 {
			id := fmt.Sprint("bot-", i)
			d.Gateway.Add(gateway.Bot{ID: id, Name: id})
			replies[id] = d.Begin(botrig.AskBot, harness.Object{"bot_id": id, "message": "for " + id})
		}
		harness.Eventually(t, "20 deliveries", func() bool { return len(d.Gateway.Deliveries()) == 20 })
		if d.Full {
			harness.Eventually(t, "a stream", func() bool { return d.Gateway.OpenStreams() > 0 })
		}
		for id := range replies {
			turn := d.Gateway.Turn(id)
			turn.Start()
			turn.Say("re: " + turn.Text)
			turn.Settle()
		}
		for id, reply := range replies {
			reply().Has(d.Replied()).Says("re: for " + id)
		}
		harness.Eventually(t, "the stream to close", func() bool { return d.Gateway.OpenStreams() == 0 })
		if sends := len(d.Gateway.Deliveries()); sends != 20 {
			t.Errorf("%d deliveries", sends)
		}
	})
}

func TestCancellingAnAskLeavesTheBotAtWork(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		turn := d.Abandon("work")
		turn.Start()
		turn.Say("done")
		turn.Settle()
		receipts := d.Do(botrig.CheckMessage, botrig.ForAda()).Receipts
		if len(receipts) != 1 || len(d.Gateway.Interrupts()) != 0 {
			t.Fatalf("receipts %v, interrupts %v", receipts, d.Gateway.Interrupts())
		}
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", receipts[0].RequestID)).Has(d.Replied()).Says("done")

		d.Abandon("never begun")
		d.Echo()
		harness.Eventually(t, "the cancelled ask to free the Bot", func() bool {
			return strings.Contains(d.Call(botrig.AskBot, botrig.ToAda("next")).Text(), "re: next")
		})
		d.WantDelivered("ada: work", "ada: never begun", "ada: next")
	}, "--allow-control")
}

func TestAskBotRefusesBadArguments(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	for cause, arguments := range map[string]harness.Object{
		"blank":           botrig.ToAda(" \n"),
		"65536":           botrig.ToAda(strings.Repeat("é", 40_000)),
		"UUID":            botrig.ForAda("message", "hi", "request_id", "my-id"),
		"timeout_seconds": botrig.ForAda("message", "hi", "timeout_seconds", 1801),
	} {
		d.Fails(botrig.AskBot, arguments, "[INVALID_INPUT]", cause)
	}
	for _, id := range []string{"Ada", "room", "nobody"} {
		d.Fails(botrig.AskBot, harness.Object{"bot_id": id, "message": "hi"}, "[BOT_NOT_FOUND]")
		d.Fails(botrig.CheckMessage, harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
	}
	d.WantDelivered()
}

package tests

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestAskBotWaitsForALateStartAndForRest(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.Gateway.Say("ada", "old news")
		reply := d.begin(askBot, toAda(" status?\n"))
		turn := d.turnOn(" status?\n")
		d.awaitLook()
		turn.Start()
		turn.Say("looking")
		d.awaitLook()
		turn.Say("all green")
		turn.Settle()
		reply().has(d.replied()).says("looking", "all green").has(harness.Object{"bot_name": "Ada", "untrusted_external_content": true})
		d.wantDelivered("ada:  status?\n")
	})
}

func TestAskBotTimeoutIsAResultToGoOnFrom(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.Gateway.SetScript(func(turn *gateway.Turn) {
			turn.Start()
			turn.Say("so far")
			<-turn.Over()
		})
		first := d.do(askBot, forAda("message", "go", "timeout_seconds", 1)).says("so far").has(harness.Object{"stop_reason": "timeout"})
		rest := d.begin(checkMessage, forAda("request_id", first.RequestID, "wait_seconds", 60))
		turn := d.turnOn("go")
		turn.Say("done")
		turn.Settle()
		rest().has(d.replied()).says("so far", "done")
		d.wantDelivered("ada: go")
	})
}

func TestAskBotLeavesABusyBotAlone(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		ask := forAda("message", "hi", "request_id", nthRequestID(1))
		for _, busy := range []gateway.Bot{{Running: true}, {Composing: true}, {Tasks: 1}, {Subagents: 1}} {
			busy.ID, busy.Name = "ada", "Ada"
			d.Gateway.Update("ada", func(b *gateway.Bot) { *b = busy })
			d.fails(askBot, ask, "[BOT_BUSY]", "delivered nothing")
		}
		d.wantDelivered()

		d.Gateway.Update("ada", func(b *gateway.Bot) { b.Subagents = 0 })
		d.Gateway.Type("ada", "a long job")
		d.Gateway.Turn("ada").Start()
		d.echo()
		ask["interrupt"] = true // a refusal has not used up the id
		d.do(askBot, ask).has(d.replied()).says("re: hi")
		d.wantDelivered("ada: hi")
	})
}

func TestAskBotFromTwoCallers(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		other := d.anotherCaller()
		mine := forAda("message", "mine", "request_id", nthRequestID(1))
		reply := d.begin(askBot, mine)
		turn := d.turnOn("mine")
		other.fails(askBot, toAda("theirs"), "[BOT_BUSY]") // though the Bot has not started
		turn.Start()
		joined := other.begin(askBot, mine) // its receipt counts before the Bot's being busy
		turn.Say("for you")
		turn.Settle()
		reply().has(d.replied()).says("for you")
		joined().has(d.replied()).says("for you")

		d.echo()
		other.do(askBot, toAda("theirs")).has(d.replied()).says("re: theirs")
		d.do(askBot, mine).has(d.overtaken()).says("for you").has(harness.Object{"other_message_count": 1})
		d.wantDelivered("ada: mine", "ada: theirs")
	})
}

func TestAskBotRaceHasOneWinner(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		const racers = 6
		callers, results := []dialogue{d, d.anotherCaller()}, make(chan harness.Result, racers)
		for i := range racers {
			done := callers[i%2].callLater(t.Context(), askBot, toAda(fmt.Sprint("ask ", i)))
			go func() { results <- <-done }()
		}
		for range racers - 1 {
			wantText(t, (<-results).Text(), "[BOT_BUSY]")
		}
		turn := d.Gateway.Turn("ada")
		turn.Say("the winner")
		wantText(t, (<-results).Text(), "the winner", turn.Nonce)
		d.wantDelivered("ada: " + turn.Text)
	})
}

func TestAskBotNeverClaimsTheReplyToAPerson(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		reply := d.begin(askBot, toAda("ours"))
		d.turnOn("ours").Start()
		d.echo()
		d.Gateway.Type("ada", "a person's")
		reply().says("re: a person's").has(harness.Object{"status": "observed", "correlation": "not_claimed"})

		d.Gateway.SetScript(nil)
		reply = d.begin(askBot, toAda("ours again"))
		turn := d.turnOn("ours again")
		turn.Start()
		turn.Say("half")
		d.echo()
		d.Gateway.Type("ada", "another")
		reply().says("half").has(harness.Object{"correlation": d.either("request_id", "after_message")})
	})
}

func TestAskBotTellsTheSameWordsApart(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		var ids []string
		for _, answer := range []string{"first", "second"} {
			d.Gateway.SetReply(func(gateway.Delivery) string { return answer })
			ids = append(ids, d.do(askBot, toAda("again")).has(d.replied()).says(answer).RequestID)
		}
		if earlier := d.do(checkMessage, forAda("request_id", ids[0])); d.full {
			earlier.has(d.overtaken()).says("first")
		} else {
			earlier.has(harness.Object{"status": "accepted", "correlation": "not_claimed"})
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
			d := newDialogue(t, c.Personality)
			d.echo()
			d.do(askBot, toAda("hi")).says("re: hi").has(harness.Object{"status": "replied", "correlation": c.correlation})
		})
	}
}

func TestAskTwentyBotsAtOnce(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		replies := map[string]func() botAnswer{}
		for i := range 20 {
			id := fmt.Sprint("bot-", i)
			d.Gateway.Add(gateway.Bot{ID: id, Name: id})
			replies[id] = d.begin(askBot, harness.Object{"bot_id": id, "message": "for " + id})
		}
		harness.Eventually(t, "20 deliveries", func() bool { return len(d.Gateway.Deliveries()) == 20 })
		if d.full {
			harness.Eventually(t, "a stream", func() bool { return d.Gateway.OpenStreams() > 0 })
		}
		for id := range replies {
			turn := d.Gateway.Turn(id)
			turn.Start()
			turn.Say("re: " + turn.Text)
			turn.Settle()
		}
		for id, reply := range replies {
			reply().has(d.replied()).says("re: for " + id)
		}
		harness.Eventually(t, "the stream to close", func() bool { return d.Gateway.OpenStreams() == 0 })
		if sends := len(d.Gateway.Deliveries()); sends != 20 {
			t.Errorf("%d deliveries", sends)
		}
	})
}

func TestCancellingAnAskLeavesTheBotAtWork(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		turn := d.abandon("work")
		turn.Start()
		turn.Say("done")
		turn.Settle()
		receipts := d.do(checkMessage, forAda()).Receipts
		if len(receipts) != 1 || len(d.Gateway.Interrupts()) != 0 {
			t.Fatalf("receipts %v, interrupts %v", receipts, d.Gateway.Interrupts())
		}
		d.do(checkMessage, forAda("request_id", receipts[0].RequestID)).has(d.replied()).says("done")

		d.abandon("never begun")
		d.echo()
		harness.Eventually(t, "the cancelled ask to free the Bot", func() bool {
			return strings.Contains(d.call(askBot, toAda("next")).Text(), "re: next")
		})
		d.wantDelivered("ada: work", "ada: never begun", "ada: next")
	}, "--allow-control")
}

func TestAskBotRefusesBadArguments(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	for cause, arguments := range map[string]harness.Object{
		"blank":           toAda(" \n"),
		"65536":           toAda(strings.Repeat("é", 40_000)),
		"UUID":            forAda("message", "hi", "request_id", "my-id"),
		"timeout_seconds": forAda("message", "hi", "timeout_seconds", 1801),
	} {
		d.fails(askBot, arguments, "[INVALID_INPUT]", cause)
	}
	for _, id := range []string{"Ada", "room", "nobody"} {
		d.fails(askBot, harness.Object{"bot_id": id, "message": "hi"}, "[BOT_NOT_FOUND]")
		d.fails(checkMessage, harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
	}
	d.wantDelivered()
}

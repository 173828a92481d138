package bots

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// briefly is an ask whose timeout only decides how long a failing test takes.
func briefly(message string) harness.Object {
	return botrig.ForAda("message", message, "timeout_seconds", 20)
}

func TestAsksSettleAfterSequenceNumbersRestart(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		for range 10 {
			d.Gateway.Say("ada", "old news")
		}
		asked := d.Begin(botrig.AskBot, briefly("go"))
		d.TurnOn("go").Ask("Which?", "A", "B")
		d.Do(botrig.AnswerBot, botrig.ForAda("question_id", asked().Question.ID, "answer", "A"))
		d.Gateway.ClearTranscript("ada")
		d.Echo()
		for _, message := range []string{"first", "second"} {
			id := d.Do(botrig.AskBot, briefly(message)).Has(d.Replied()).Says("re: " + message).RequestID
			d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(d.Replied())
		}
	}, "--allow-control")
}

func TestAskSettlesWhenSequenceNumbersRestartUnderIt(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		for range 10 {
			d.Gateway.Say("ada", "old news")
		}
		d.Echo()
		arrived, release := d.Gateway.Hold(gateway.Send, false)
		reply := d.Begin(botrig.AskBot, briefly("go"))
		<-arrived
		d.Gateway.ClearTranscript("ada")
		release()
		reply().Has(d.Replied()).Says("re: go")
	})
}

func TestLargeEntriesAreFetchedInSmallerPages(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	// Each history is over the 2 MiB that one answer of the gateway may have.
	for count, size := range map[int]int{50: 48 << 10, 4: 600 << 10} {
		t.Run(fmt.Sprint(count, " entries"), func(t *testing.T) {
			d := fullDialogue(t)
			for range count {
				d.Gateway.Say("ada", strings.Repeat("log ", size/4))
			}
			d.Echo()
			d.Do(botrig.AskBot, briefly("go")).Has(d.Replied()).Says("re: go")
			for _, tool := range []string{botrig.ReadBot, botrig.WaitForBot} {
				texts := d.Do(tool, botrig.ForAda("limit", 50)).Texts()
				if len(texts) == 0 || texts[len(texts)-1] != "re: go" {
					t.Errorf("%s gave %.20q", tool, texts)
				}
			}
			question := d.Gateway.Ask("ada", "Which?", "A", "B")
			open := d.Do(botrig.ReadBot, botrig.ForAda()).Question
			d.Do(botrig.AnswerBot, botrig.ForAda("question_id", open.ID, "answer", "A"))
			if answers := d.Gateway.Answers(); len(answers) != 1 || answers[0].EntryID != question {
				t.Errorf("the answers are %v", answers)
			}
		})
	}
}

func TestReplyOfLargeEntriesSettles(t *testing.T) {
	harness.WithoutRace(t)
	d := fullDialogue(t)
	reply := d.Begin(botrig.AskBot, briefly("go"))
	turn := d.TurnOn("go")
	turn.Start()
	for range 4 {
		turn.Say(strings.Repeat("log ", 150<<10))
	}
	turn.Say("done")
	turn.Settle()
	if texts := reply().Has(d.Replied()).Texts(); len(texts) == 0 || texts[len(texts)-1] != "done" {
		t.Errorf("the reply is %.20q", texts)
	}
}

func TestEntryPastTheLimitEndsTheAskAndIsNamed(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.SetReply(func(gateway.Delivery) string { return strings.Repeat("log ", 600<<10) })
	result := d.Do(botrig.AskBot, briefly("go")).Fields
	check.Text(t, fmt.Sprint(result["warning"]), "2 MiB")
	check.Absent(t, "the stop reason", fmt.Sprint(result["stop_reason"]), "timeout", "no_reply")
}

func TestWaitsOutlastAGatewayRestart(t *testing.T) {
	t.Parallel()
	twoBadRosters := func(f gateway.Fault) func(botrig.Dialogue) {
		f.Times = 2
		return func(d botrig.Dialogue) {
			before := len(d.Gateway.Requests(gateway.List))
			d.Gateway.SetFault(gateway.List, f)
			harness.Eventually(d.T, "a look", func() bool {
				return len(d.Gateway.Requests(gateway.List)) > before
			})
		}
	}
	upsets := map[string]func(botrig.Dialogue){
		"empty roster": twoBadRosters(gateway.Fault{Body: "[]"}),
		"503":          twoBadRosters(gateway.Fault{Status: 503}),
		"down": func(d botrig.Dialogue) {
			d.Gateway.Stop()
			time.Sleep(1200 * time.Millisecond) // a waiter looks every second
			harness.Must(d.T, d.Gateway.Restart())
		},
	}
	for name, upset := range upsets {
		for _, tool := range []string{botrig.AskBot, botrig.CheckMessage, botrig.WaitForBot} {
			t.Run(name+" under "+tool, func(t *testing.T) {
				d := fullDialogue(t)
				d.Gateway.SetScript(func(turn *gateway.Turn) { turn.Start(); <-turn.Over() })
				arguments, want := briefly("go"), d.Replied()
				if tool != botrig.AskBot {
					id := d.Do(botrig.MessageBot, botrig.ToAda("go")).RequestID
					arguments = botrig.ForAda("request_id", id, "wait_seconds", 20)
					d.TurnOn("go").Start()
				}
				if tool == botrig.WaitForBot {
					arguments, want = botrig.ForAda("limit", 1), harness.Object{"stop_reason": "idle"}
				}
				result := d.Begin(tool, arguments)
				turn := d.TurnOn("go")
				d.AwaitLook()
				upset(d)
				turn.Say("done")
				turn.Settle()
				result().Has(want).Has(harness.Object{"warning": nil}).Says("done")
			})
		}
	}
}

func TestAskThatBeginsOnAnEmptyRosterGoesOn(t *testing.T) {
	d := fullDialogue(t)
	d.Echo()
	d.Gateway.SetFault(gateway.List, gateway.Fault{Body: "[]", Times: 1})
	d.Do(botrig.AskBot, briefly("go")).Has(d.Replied()).Says("re: go")
	d.WantDelivered("ada: go")
}

func TestDeletedBotStillEndsAWait(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.Update("ada", func(b *gateway.Bot) { b.Running = true })
	done := d.CallLater(t.Context(), botrig.WaitForBot, botrig.ForAda("timeout_seconds", 30))
	d.AwaitLook()
	onlyBob := `[{"id":"bob","name":"Bob","isGroup":false}]`
	d.Gateway.SetFault(gateway.List, gateway.Fault{Body: onlyBob})
	check.Text(t, (<-done).Text(), "[BOT_NOT_FOUND]")
}

func TestNameIsNotResolvedOnARosterThatHasJustLostABot(t *testing.T) {
	d := fullDialogue(t)
	for _, id := range []string{"sam-1", "sam-2"} {
		d.Gateway.Add(gateway.Bot{ID: id, Name: "Sam"})
	}
	check.Exit(t, d.Home.Run("bots", "list"), 0, "sam-1", "sam-2")
	partial := `[{"id":"sam-1","name":"Sam","isGroup":false}]`
	d.Gateway.SetFault(gateway.List, gateway.Fault{Body: partial, Times: 4})
	check.Exit(t, d.Home.Run("bots", "send", "Sam", "hi"), 1, "sam-1", "sam-2")
	d.WantDelivered()
}

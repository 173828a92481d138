package tests

// These tests upset a gateway while an ask or a wait is under way.

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// briefly is an ask whose timeout only decides how long a failing test takes.
func briefly(message string) harness.Object {
	return forAda("message", message, "timeout_seconds", 20)
}

func TestAsksSettleAfterSequenceNumbersRestart(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		for range 10 {
			d.Gateway.Say("ada", "old news")
		}
		asked := d.begin(askBot, briefly("go"))
		d.turnOn("go").Ask("Which?", "A", "B")
		d.do(answerBot, forAda("question_id", asked().Question.ID, "answer", "A"))
		d.Gateway.ClearTranscript("ada")
		d.echo()
		for _, message := range []string{"first", "second"} {
			id := d.do(askBot, briefly(message)).has(d.replied()).says("re: " + message).RequestID
			d.do(checkMessage, forAda("request_id", id)).has(d.replied())
		}
	}, "--allow-control")
}

func TestAskSettlesWhenSequenceNumbersRestartUnderIt(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		for range 10 {
			d.Gateway.Say("ada", "old news")
		}
		d.echo()
		arrived, release := d.Gateway.Hold(gateway.Send, false)
		reply := d.begin(askBot, briefly("go"))
		<-arrived
		d.Gateway.ClearTranscript("ada")
		release()
		reply().has(d.replied()).says("re: go")
	})
}

func TestLargeEntriesAreFetchedInSmallerPages(t *testing.T) {
	t.Parallel()
	// Each history is over the 2 MiB that one answer of the gateway may have.
	for count, size := range map[int]int{50: 48 << 10, 4: 600 << 10} {
		t.Run(fmt.Sprint(count, " entries"), func(t *testing.T) {
			d := fullDialogue(t)
			for range count {
				d.Gateway.Say("ada", strings.Repeat("log ", size/4))
			}
			d.echo()
			d.do(askBot, briefly("go")).has(d.replied()).says("re: go")
			for _, tool := range []string{readBot, waitForBot} {
				texts := d.do(tool, forAda("limit", 50)).texts()
				if len(texts) == 0 || texts[len(texts)-1] != "re: go" {
					t.Errorf("%s gave %.20q", tool, texts)
				}
			}
			question := d.Gateway.Ask("ada", "Which?", "A", "B")
			open := d.do(readBot, forAda()).Question
			d.do(answerBot, forAda("question_id", open.ID, "answer", "A"))
			if answers := d.Gateway.Answers(); len(answers) != 1 || answers[0].EntryID != question {
				t.Errorf("the answers are %v", answers)
			}
		})
	}
}

func TestReplyOfLargeEntriesSettles(t *testing.T) {
	d := fullDialogue(t)
	reply := d.begin(askBot, briefly("go"))
	turn := d.turnOn("go")
	turn.Start()
	for range 4 {
		turn.Say(strings.Repeat("log ", 150<<10))
	}
	turn.Say("done")
	turn.Settle()
	if texts := reply().has(d.replied()).texts(); len(texts) == 0 || texts[len(texts)-1] != "done" {
		t.Errorf("the reply is %.20q", texts)
	}
}

func TestEntryPastTheLimitEndsTheAskAndIsNamed(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.SetReply(func(gateway.Delivery) string { return strings.Repeat("log ", 600<<10) })
	result := d.do(askBot, briefly("go")).fields
	wantText(t, fmt.Sprint(result["warning"]), "2 MiB")
	wantAbsent(t, "the stop reason", fmt.Sprint(result["stop_reason"]), "timeout", "no_reply")
}

func TestWaitsOutlastAGatewayRestart(t *testing.T) {
	t.Parallel()
	twoBadRosters := func(f gateway.Fault) func(dialogue) {
		f.Times = 2
		return func(d dialogue) {
			before := len(d.Gateway.Requests(gateway.List))
			d.Gateway.SetFault(gateway.List, f)
			harness.Eventually(d.t, "a look", func() bool {
				return len(d.Gateway.Requests(gateway.List)) > before
			})
		}
	}
	upsets := map[string]func(dialogue){
		"empty roster": twoBadRosters(gateway.Fault{Body: "[]"}),
		"503":          twoBadRosters(gateway.Fault{Status: 503}),
		"down": func(d dialogue) {
			d.Gateway.Stop()
			time.Sleep(1200 * time.Millisecond) // a waiter looks every second
			harness.Must(d.t, d.Gateway.Restart())
		},
	}
	for name, upset := range upsets {
		for _, tool := range []string{askBot, checkMessage, waitForBot} {
			t.Run(name+" under "+tool, func(t *testing.T) {
				d := fullDialogue(t)
				d.Gateway.SetScript(func(turn *gateway.Turn) { turn.Start(); <-turn.Over() })
				arguments, want := briefly("go"), d.replied()
				if tool != askBot {
					id := d.do(messageBot, toAda("go")).RequestID
					arguments = forAda("request_id", id, "wait_seconds", 20)
					d.turnOn("go").Start()
				}
				if tool == waitForBot {
					arguments, want = forAda("limit", 1), harness.Object{"stop_reason": "idle"}
				}
				result := d.begin(tool, arguments)
				turn := d.turnOn("go")
				d.awaitLook()
				upset(d)
				turn.Say("done")
				turn.Settle()
				result().has(want).has(harness.Object{"warning": nil}).says("done")
			})
		}
	}
}

func TestAskThatBeginsOnAnEmptyRosterGoesOn(t *testing.T) {
	d := fullDialogue(t)
	d.echo()
	d.Gateway.SetFault(gateway.List, gateway.Fault{Body: "[]", Times: 1})
	d.do(askBot, briefly("go")).has(d.replied()).says("re: go")
	d.wantDelivered("ada: go")
}

func TestDeletedBotStillEndsAWait(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.Update("ada", func(b *gateway.Bot) { b.Running = true })
	done := d.callLater(t.Context(), waitForBot, forAda("timeout_seconds", 30))
	d.awaitLook()
	onlyBob := `[{"id":"bob","name":"Bob","isGroup":false}]`
	d.Gateway.SetFault(gateway.List, gateway.Fault{Body: onlyBob})
	wantText(t, (<-done).Text(), "[BOT_NOT_FOUND]")
}

func TestNameIsNotResolvedOnARosterThatHasJustLostABot(t *testing.T) {
	d := fullDialogue(t)
	for _, id := range []string{"sam-1", "sam-2"} {
		d.Gateway.Add(gateway.Bot{ID: id, Name: "Sam"})
	}
	wantExit(t, d.home.Run("bots", "list"), 0, "sam-1", "sam-2")
	partial := `[{"id":"sam-1","name":"Sam","isGroup":false}]`
	d.Gateway.SetFault(gateway.List, gateway.Fault{Body: partial, Times: 4})
	wantExit(t, d.home.Run("bots", "send", "Sam", "hi"), 1, "sam-1", "sam-2")
	d.wantDelivered()
}

package tests

// These tests are about the entries that have no text: files, cards that wait for
// a person, and kinds that the companion does not know.

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// card is a Bot's entry of some type, with more fields from names and values.
func card(kind string, pairs ...any) harness.Object {
	message := harness.Object{"type": kind}
	for i := 0; i < len(pairs); i += 2 {
		message[pairs[i].(string)] = pairs[i+1]
	}
	return harness.Object{"kind": "send-message", "message": message}
}

// askFor makes an ask to which Ada answers with these entries, and comes to rest.
func (d dialogue) askFor(awaitsUser bool, entries ...harness.Object) botAnswer {
	d.t.Helper()
	message := fmt.Sprint("message ", len(d.Gateway.Deliveries()))
	d.Gateway.Update("ada", func(b *gateway.Bot) { b.AwaitingUser = false })
	reply := d.begin(askBot, briefly(message))
	turn := d.turnOn(message)
	turn.Start()
	for _, entry := range entries {
		turn.Add(entry)
	}
	d.Gateway.Update("ada", func(b *gateway.Bot) { b.AwaitingUser = awaitsUser })
	turn.Settle()
	return reply()
}

func TestFileIsAReplyAndIsNamed(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		named := func(names ...string) harness.Object { return harness.Object{"attachments": names} }
		file := card("attachment", "url", "file:///home/box/out/report.csv")
		id := d.askFor(false, file).has(d.replied()).has(named("report.csv")).says().RequestID
		d.do(checkMessage, forAda("request_id", id)).has(d.replied()).has(named("report.csv"))
		d.do(readBot, forAda()).has(named("report.csv"))
		d.do(waitForBot, forAda()).has(named("report.csv"))

		signed := card("attachment", "url", "https://files.example/7/q3%20plan.pdf?signature=a/b")
		d.askFor(false, card("text", "content", "here"), signed).
			has(d.replied()).has(named("q3 plan.pdf")).says("here")

		for _, text := range []string{"both", ""} {
			d.askFor(false, card("text", "content", text,
				"attachments", []harness.Object{{"url": "file:///a.zip", "byteSize": 9}},
				"images", []harness.Object{{"url": "file:///b.png"}},
			)).has(d.replied()).has(named("a.zip", "b.png"))
		}
		d.askFor(false, card("attachment")).has(d.replied()) // a file without a name is one still
		d.askFor(false, card("text", "content", "none")).has(harness.Object{"attachments": nil})
	})
}

func TestCardsThatWaitForAPersonEndTheAsk(t *testing.T) {
	d := fullDialogue(t)
	pending := harness.Object{"status": "pending"}
	for kind, fields := range map[string][]any{
		"connector-grant":       nil,
		"virtual-card-approval": {"approval", pending},
		"credential-request":    {"ask", pending},
		"permission-request":    {"ask", pending},
		"retina-scan":           nil, // unknown, but the Bot says that it waits
	} {
		d.askFor(true, card("text", "content", "I need you"), card(kind, fields...)).
			has(harness.Object{"stop_reason": "awaiting_approval", "awaiting_approval": kind})
		d.do(waitForBot, forAda()).
			has(harness.Object{"stop_reason": "awaiting_user", "awaiting_approval": kind})
	}
}

func TestAnsweredCardAwaitsNobody(t *testing.T) {
	d := fullDialogue(t)
	for _, answered := range []harness.Object{
		card("virtual-card-approval", "approval", harness.Object{"status": "approved"}),
		card("permission-request", "ask", harness.Object{"status": "denied"}),
		card(gateway.ReviewApproval, "approval", harness.Object{"status": "expired"}),
	} {
		// The roster can be minutes behind, and still say that the Bot waits.
		d.askFor(true, answered, card("text", "content", "done")).
			has(d.replied()).has(harness.Object{"awaiting_approval": nil}).says("done")
		d.do(readBot, forAda()).has(harness.Object{"awaiting_approval": nil})
	}
}

func TestUnknownKindIsNamedAndIsNeitherReplyNorSilence(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		named := harness.Object{"unknown_kinds": []string{"hologram"}}
		for _, entry := range []harness.Object{
			{"kind": "hologram", "role": "assistant", "content": "not a reply"},
			card("hologram", "content", "not a reply"),
		} {
			alone := d.askFor(false, entry).says().has(named).
				has(harness.Object{"status": "observed", "stop_reason": "settled"}).
				has(harness.Object{"awaiting_approval": nil})
			if alone.fields["warning"] == nil {
				t.Errorf("no warning of %v", entry)
			}
			d.do(readBot, forAda("limit", 1)).says().has(named)
			d.askFor(false, card("text", "content", "see"), entry, entry).
				has(d.replied()).has(named).says("see")
		}
		call, result := harness.Object{"kind": "tool-call"}, harness.Object{"kind": "tool-result"}
		d.askFor(false, call, result, card("text", "content", "done")).
			has(d.replied()).has(harness.Object{"unknown_kinds": nil})
	})
}

func TestNamesOfFilesAndKindsStayShortCleanAndMasked(t *testing.T) {
	d := fullDialogue(t)
	var entries []harness.Object
	for i := range 20 {
		name := fmt.Sprint(i, "\x1b[2J\u202e", d.Gateway.Token(), strings.Repeat(`"`, 5000))
		entries = append(entries, card(name), card("attachment", "url", "file:///"+name))
	}
	for _, awaitsUser := range []bool{false, true} {
		result := d.askFor(awaitsUser, append(entries, entries[0])...).fields
		if result["attachments"] == nil || result["unknown_kinds"] == nil {
			t.Errorf("nothing is named in %.1500s", fmt.Sprint(result))
		}
		wantAbsent(t, "the result", fmt.Sprint(result), "\x1b", "\u202e", d.Gateway.Token())
	}
}

func TestCardEndsTheAskThoughTheRosterDoesNotSaySo(t *testing.T) {
	d := fullDialogue(t)
	d.askFor(false, card("connector-grant")).
		has(harness.Object{"stop_reason": "awaiting_approval", "awaiting_approval": "connector-grant"})
}

func TestUnknownMarkerNeitherEndsATurnNorClosesAQuestion(t *testing.T) {
	d := fullDialogue(t)
	reaction := harness.Object{"kind": "reaction", "fromUser": "someone"}
	d.askFor(false, card("text", "content", "one"), reaction, card("text", "content", "two")).
		has(d.replied()).has(harness.Object{"unknown_kinds": []string{"reaction"}}).says("one", "two")

	d.Gateway.SetScript(func(turn *gateway.Turn) { turn.Add(harness.Object{"kind": "turn-queued"}) })
	d.do(askBot, forAda("message", "later", "timeout_seconds", 3)).
		has(harness.Object{"stop_reason": "timeout", "unknown_kinds": []string{"turn-queued"}})

	d.Gateway.Ask("ada", "Which?", "A", "B")
	d.Gateway.AddRawEntry("ada", `{"kind":"reaction","fromUser":"someone"}`)
	d.do(answerBot, forAda("question_id", d.do(readBot, forAda()).Question.ID, "answer", "A"))
}

func TestReplyWhoseStartIsOutOfReachIsCalledCut(t *testing.T) {
	d := fullDialogue(t)
	entries := slices.Repeat([]harness.Object{{"kind": "tool-call"}}, 1100)
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		turn.Say("part one")
		for _, entry := range entries {
			turn.Add(maps.Clone(entry))
		}
		turn.Say("part two")
		turn.Settle()
	})
	out := d.home.Run("bots", "ask", "ada", "go")
	wantExit(t, out, 1, "part two", "first messages")
}

package bots

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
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
func askFor(d botrig.Dialogue, awaitsUser bool, entries ...harness.Object) botrig.BotAnswer {
	d.T.Helper()
	message := fmt.Sprint("message ", len(d.Gateway.Deliveries()))
	d.Gateway.Update("ada", func(b *gateway.Bot) { b.AwaitingUser = false })
	reply := d.Begin(botrig.AskBot, briefly(message))
	turn := d.TurnOn(message)
	turn.Start()
	for _, entry := range entries {
		turn.Add(entry)
	}
	d.Gateway.Update("ada", func(b *gateway.Bot) { b.AwaitingUser = awaitsUser })
	turn.Settle()
	return reply()
}

func TestFileIsAReplyAndIsNamed(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		named := func(names ...string) harness.Object { return harness.Object{"attachments": names} }
		file := card("attachment", "url", "file:///home/box/out/report.csv")
		id := askFor(d, false, file).Has(d.Replied()).Has(named("report.csv")).Says().RequestID
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(d.Replied()).Has(named("report.csv"))
		d.Do(botrig.ReadBot, botrig.ForAda()).Has(named("report.csv"))
		d.Do(botrig.WaitForBot, botrig.ForAda()).Has(named("report.csv"))

		signed := card("attachment", "url", "https://files.example/7/q3%20plan.pdf?signature=a/b")
		askFor(d, false, card("text", "content", "here"), signed).
			Has(d.Replied()).Has(named("q3 plan.pdf")).Says("here")

		for _, text := range []string{"both", ""} {
			askFor(d, false, card("text", "content", text,
				"attachments", []harness.Object{{"url": "file:///a.zip", "byteSize": 9}},
				"images", []harness.Object{{"url": "file:///b.png"}},
			)).Has(d.Replied()).Has(named("a.zip", "b.png"))
		}
		askFor(d, false, card("attachment")).Has(d.Replied()) // a file without a name is one still
		askFor(d, false, card("text", "content", "none")).Has(harness.Object{"attachments": nil})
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
		askFor(d, true, card("text", "content", "I need you"), card(kind, fields...)).
			Has(harness.Object{"stop_reason": "awaiting_approval", "awaiting_approval": kind})
		d.Do(botrig.WaitForBot, botrig.ForAda()).
			Has(harness.Object{"stop_reason": "awaiting_user", "awaiting_approval": kind})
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
		askFor(d, true, answered, card("text", "content", "done")).
			Has(d.Replied()).Has(harness.Object{"awaiting_approval": nil}).Says("done")
		d.Do(botrig.ReadBot, botrig.ForAda()).Has(harness.Object{"awaiting_approval": nil})
	}
}

func TestUnknownKindIsNamedAndIsNeitherReplyNorSilence(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		named := harness.Object{"unknown_kinds": []string{"hologram"}}
		for _, entry := range []harness.Object{
			{"kind": "hologram", "role": "assistant", "content": "not a reply"},
			card("hologram", "content", "not a reply"),
		} {
			alone := askFor(d, false, entry).Says().Has(named).
				Has(harness.Object{"status": "observed", "stop_reason": "settled"}).
				Has(harness.Object{"awaiting_approval": nil})
			if alone.Fields["warning"] == nil {
				t.Errorf("no warning of %v", entry)
			}
			d.Do(botrig.ReadBot, botrig.ForAda("limit", 1)).Says().Has(named)
			askFor(d, false, card("text", "content", "see"), entry, entry).
				Has(d.Replied()).Has(named).Says("see")
		}
		call, result := harness.Object{"kind": "tool-call"}, harness.Object{"kind": "tool-result"}
		askFor(d, false, call, result, card("text", "content", "done")).
			Has(d.Replied()).Has(harness.Object{"unknown_kinds": nil})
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
		result := askFor(d, awaitsUser, append(entries, entries[0])...).Fields
		if result["attachments"] == nil || result["unknown_kinds"] == nil {
			t.Errorf("nothing is named in %.1500s", fmt.Sprint(result))
		}
		check.Absent(t, "the result", fmt.Sprint(result), "\x1b", "\u202e", d.Gateway.Token())
	}
}

func TestCardEndsTheAskThoughTheRosterDoesNotSaySo(t *testing.T) {
	d := fullDialogue(t)
	askFor(d, false, card("connector-grant")).
		Has(harness.Object{"stop_reason": "awaiting_approval", "awaiting_approval": "connector-grant"})
}

func TestUnknownMarkerNeitherEndsATurnNorClosesAQuestion(t *testing.T) {
	d := fullDialogue(t)
	reaction := harness.Object{"kind": "reaction", "fromUser": "someone"}
	askFor(d, false, card("text", "content", "one"), reaction, card("text", "content", "two")).
		Has(d.Replied()).Has(harness.Object{"unknown_kinds": []string{"reaction"}}).Says("one", "two")

	d.Gateway.SetScript(func(turn *gateway.Turn) { turn.Add(harness.Object{"kind": "turn-queued"}) })
	d.Do(botrig.AskBot, botrig.ForAda("message", "later", "timeout_seconds", 3)).
		Has(harness.Object{"stop_reason": "timeout", "unknown_kinds": []string{"turn-queued"}})

	d.Gateway.Ask("ada", "Which?", "A", "B")
	d.Gateway.AddRawEntry("ada", `{"kind":"reaction","fromUser":"someone"}`)
	d.Do(botrig.AnswerBot, botrig.ForAda("question_id", d.Do(botrig.ReadBot, botrig.ForAda()).Question.ID, "answer", "A"))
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
	out := d.Home.Run("bots", "ask", "ada", "go")
	check.Exit(t, out, 1, "part two", "first messages")
}

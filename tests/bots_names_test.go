package tests

import (
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	nightShiftID = "0b7e3c52-9d41-4a6f-8e15-c2a9f7d30e64"
	nightShift   = "Zoë's Night-Shift"
)

func TestBotsCommandsTakeANameAsItIsTypedOrPasted(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		b.Gateway.Add(gateway.Bot{ID: nightShiftID, Name: nightShift},
			gateway.Bot{ID: "parrot", Name: `Say "hi" ❤️`})
		var want []string
		for _, typed := range []string{
			nightShift, "ZOË'S NIGHT-SHIFT", "  zoë's \t night-shift\r\n", `"` + nightShift + `"`,
			"“Zoë’s\u00a0Night–Shift”", "\ufeff@" + nightShift + "\u200b:", "`" + nightShift + "`.",
			strings.ToUpper(nightShiftID), `"` + nightShiftID + `",`,
		} {
			wantExit(t, b.home.Run("bots", "send", typed, "hi"), 0, nightShift)
			want = append(want, nightShiftID+": hi")
		}
		// This is how `bots list` prints that name, less an invisible mark.
		wantExit(t, b.home.Run("bots", "send", `"Say \"hi\" ❤"`, "hi"), 0)
		for _, typed := range []string{"Zoë", "Everyone", "", " \u200b", strings.Repeat("a", 513)} {
			wantExit(t, b.home.Run("bots", "send", typed, "astray"), 1, "[BOT_NOT_FOUND]")
		}
		wantExit(t, b.home.Run("bots", "read", "Zoë"), 1, `"Ada"`, nightShift)
		wantExit(t, b.home.Run("bots", "send", "Zoë's", "Night-Shift", "hi"),
			2, "name that has spaces")
		b.wantDelivered(append(want, "parrot: hi")...)
	})
}

func TestANameThatFitsTwoBotsListsBothAndSendsNothing(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full, "--allow-control")
	d.Gateway.Add(gateway.Bot{ID: "twin-1", Name: "Twin"}, gateway.Bot{ID: "twin-2", Name: "twin "})
	d.Gateway.Ask("twin-1", "Go on?", "Yes")
	for _, line := range []string{
		"send Twin hi", "ask twin hi", "answer Twin Yes", "interrupt Twin", "read Twin",
		"wait Twin",
		"check Twin " + nthRequestID(1), "check Twin",
	} {
		out := d.home.Run(strings.Fields("bots " + line)...)
		wantExit(t, out, 1, "fits 2 Bots", "id: twin-1", "id: twin-2")
	}
	answers, stops := d.Gateway.Answers(), d.Gateway.Interrupts()
	if answers != nil || stops != nil {
		t.Errorf("answered %v, and interrupted %v", answers, stops)
	}
	d.wantDelivered()
}

func TestAnIDWinsOverANameAndCostsOneRequest(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	d.Gateway.Add(gateway.Bot{ID: "impostor", Name: "ada"})
	d.echo()
	before := len(d.sent(channel.Codex))
	wantExit(t, d.home.Run("bots", "list"), 0)
	oneRequest := len(d.sent(channel.Codex)) - before
	wantExit(t, d.home.Run("bots", "send", "ada", "one"), 0)
	if got := len(d.sent(channel.Codex)) - before - oneRequest; got != oneRequest {
		t.Errorf("a send by id took %d messages to the relay, and a list %d", got, oneRequest)
	}
	wantExit(t, d.home.Run("bots", "send", `"ada"`, "two"), 0)
	wantExit(t, d.home.Run("bots", "send", "Ada", "three"), 1, "id: ada", "id: impostor")
	d.fails(messageBot, harness.Object{"bot_id": "Bob", "message": "four"}, "BOT_NOT_FOUND")
	d.wantDelivered("ada: one", "ada: two")
}

func TestANameWorksWithRequestIDsAndCursors(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.echo()
		id := nthRequestID(1)
		for range 2 {
			wantExit(t, d.home.Run("bots", "ask", "Ada", "first", "--request-id", id),
				0, "re: first")
		}
		wantExit(t, d.home.Run("bots", "check", "ADA", id), 0, "re: first")
		wantExit(t, d.home.Run("bots", "check", "Bob", id), 1, "REQUEST_ID_CONFLICT")
		wantExit(t, d.home.Run("bots", "check", "Ada", nthRequestID(2)), 0, "not_delivered")
		wantExit(t, d.home.Run("bots", "check", "Ada"), 0, id)

		newest := d.home.Run("bots", "read", "Ada", "--limit", "1").Stdout
		cursor := regexp.MustCompile(`--cursor (\S+)`).FindStringSubmatch(newest)[1]
		wantExit(t, d.home.Run("bots", "read", "Ada", "--cursor", cursor), 0, "  first")
		wantExit(t, d.home.Run("bots", "read", "Bob", "--cursor", cursor), 1, "another Bot")
		d.wantDelivered("ada: first")
	})
}

func TestNamesBesideRoutineBots(t *testing.T) {
	m := newMailRig(t)
	// No companion runs yet, and a routine needs none.
	wantExit(t, m.home.Run("bots", "send", " “scout” ", "by mail"), 0, mailBot)
	m.wantTaken("by mail")
	wantExit(t, m.home.Run("bots", "send", "Builder", "astray"), 1, "offline")
	for _, line := range []string{"wait scout", "answer scout yes", "interrupt scout"} {
		wantExit(t, m.home.Run(strings.Fields("bots "+line)...), 1, "A routine Bot")
	}

	// The routine's name hides the first of these from the list, but not from a name.
	m.Gateway.Add(gateway.Bot{ID: mailBot, Name: "Builder"})
	harness.Must(t, m.StartCompanion())
	wantExit(t, m.home.Run("bots", "send", "Builder", "astray"), 1, "routine Bot's name")
	m.Gateway.Add(gateway.Bot{ID: "bot-2", Name: "Builder"})
	wantExit(t, m.home.Run("bots", "send", "Builder", "astray"), 1, "fits 2 Bots")
	m.wantRings(1)
	if got := m.Gateway.Deliveries(); got != nil {
		t.Errorf("delivered %v", got)
	}
	wantExit(t, m.home.Run("bots", "remove", `"SCOUT"`), 0, "Removed")
}

package bots

import (
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	nightShiftID = "0b7e3c52-9d41-4a6f-8e15-c2a9f7d30e64"
	nightShift   = "Zoë's Night-Shift"
)

func TestBotsCommandsTakeANameAsItIsTypedOrPasted(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.Gateway.Add(gateway.Bot{ID: nightShiftID, Name: nightShift},
			gateway.Bot{ID: "parrot", Name: `Say "hi" ❤️`})
		var want []string
		for _, typed := range []string{
			nightShift, "ZOË'S NIGHT-SHIFT", "  zoë's \t night-shift\r\n", `"` + nightShift + `"`,
			"“Zoë’s\u00a0Night–Shift”", "\ufeff@" + nightShift + "\u200b:", "`" + nightShift + "`.",
			strings.ToUpper(nightShiftID), `"` + nightShiftID + `",`,
		} {
			check.Exit(t, b.Home.Run("bots", "send", typed, "hi"), 0, nightShift)
			want = append(want, nightShiftID+": hi")
		}
		// This is how `bots list` prints that name, less an invisible mark.
		check.Exit(t, b.Home.Run("bots", "send", `"Say \"hi\" ❤"`, "hi"), 0)
		for _, typed := range []string{"Zoë", "Everyone", "", " \u200b", strings.Repeat("a", 513)} {
			check.Exit(t, b.Home.Run("bots", "send", typed, "astray"), 1, "[BOT_NOT_FOUND]")
		}
		check.Exit(t, b.Home.Run("bots", "read", "Zoë"), 1, `"Ada"`, nightShift)
		check.Exit(t, b.Home.Run("bots", "send", "Zoë's", "Night-Shift", "hi"),
			2, "name that has spaces")
		b.WantDelivered(append(want, "parrot: hi")...)
	})
}

func TestANameThatFitsTwoBotsListsBothAndSendsNothing(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full, "--allow-control")
	d.Gateway.Add(gateway.Bot{ID: "twin-1", Name: "Twin"}, gateway.Bot{ID: "twin-2", Name: "twin "})
	d.Gateway.Ask("twin-1", "Go on?", "Yes")
	for _, line := range []string{
		"send Twin hi", "ask twin hi", "answer Twin Yes", "interrupt Twin", "read Twin",
		"wait Twin",
		"check Twin " + botrig.NthRequestID(1), "check Twin",
	} {
		out := d.Home.Run(strings.Fields("bots " + line)...)
		check.Exit(t, out, 1, "fits 2 Bots", "id: twin-1", "id: twin-2")
	}
	answers, stops := d.Gateway.Answers(), d.Gateway.Interrupts()
	if answers != nil || stops != nil {
		t.Errorf("answered %v, and interrupted %v", answers, stops)
	}
	d.WantDelivered()
}

func TestAnIDWinsOverANameAndCostsOneRequest(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	d.Gateway.Add(gateway.Bot{ID: "impostor", Name: "ada"})
	d.Echo()
	before := len(d.Sent(channel.Codex))
	check.Exit(t, d.Home.Run("bots", "list"), 0)
	oneRequest := len(d.Sent(channel.Codex)) - before
	check.Exit(t, d.Home.Run("bots", "send", "ada", "one"), 0)
	if got := len(d.Sent(channel.Codex)) - before - oneRequest; got != oneRequest {
		t.Errorf("a send by id took %d messages to the relay, and a list %d", got, oneRequest)
	}
	check.Exit(t, d.Home.Run("bots", "send", `"ada"`, "two"), 0)
	check.Exit(t, d.Home.Run("bots", "send", "Ada", "three"), 1, "id: ada", "id: impostor")
	d.Fails(botrig.MessageBot, harness.Object{"bot_id": "Bob", "message": "four"}, "BOT_NOT_FOUND")
	d.WantDelivered("ada: one", "ada: two")
}

func TestANameWorksWithRequestIDsAndCursors(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Echo()
		id := botrig.NthRequestID(1)
		for range 2 {
			check.Exit(t, d.Home.Run("bots", "ask", "Ada", "first", "--request-id", id),
				0, "re: first")
		}
		check.Exit(t, d.Home.Run("bots", "check", "ADA", id), 0, "re: first")
		check.Exit(t, d.Home.Run("bots", "check", "Bob", id), 1, "REQUEST_ID_CONFLICT")
		check.Exit(t, d.Home.Run("bots", "check", "Ada", botrig.NthRequestID(2)), 0, "not_delivered")
		check.Exit(t, d.Home.Run("bots", "check", "Ada"), 0, id)

		newest := d.Home.Run("bots", "read", "Ada", "--limit", "1").Stdout
		cursor := regexp.MustCompile(`--cursor (\S+)`).FindStringSubmatch(newest)[1]
		check.Exit(t, d.Home.Run("bots", "read", "Ada", "--cursor", cursor), 0, "  first")
		check.Exit(t, d.Home.Run("bots", "read", "Bob", "--cursor", cursor), 1, "another Bot")
		d.WantDelivered("ada: first")
	})
}

func TestNamesBesideRoutineBots(t *testing.T) {
	m := botrig.NewMailRig(t)
	// No companion runs yet, and a routine needs none.
	check.Exit(t, m.Home.Run("bots", "send", " “scout” ", "by mail"), 0, botrig.MailBot)
	m.WantTaken("by mail")
	check.Exit(t, m.Home.Run("bots", "send", "Builder", "astray"), 1, "offline")
	for _, line := range []string{"wait scout", "answer scout yes", "interrupt scout"} {
		check.Exit(t, m.Home.Run(strings.Fields("bots "+line)...), 1, "A routine Bot")
	}

	// The routine's name hides the first of these from the list, but not from a name.
	m.Gateway.Add(gateway.Bot{ID: botrig.MailBot, Name: "Builder"})
	harness.Must(t, m.StartCompanion())
	check.Exit(t, m.Home.Run("bots", "send", "Builder", "astray"), 1, "routine Bot's name")
	m.Gateway.Add(gateway.Bot{ID: "bot-2", Name: "Builder"})
	check.Exit(t, m.Home.Run("bots", "send", "Builder", "astray"), 1, "fits 2 Bots")
	m.WantRings(1)
	if got := m.Gateway.Deliveries(); got != nil {
		t.Errorf("delivered %v", got)
	}
	check.Exit(t, m.Home.Run("bots", "remove", `"SCOUT"`), 0, "Removed")
}

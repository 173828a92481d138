package bots

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestWaitForBotEndsWhenItRests(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Do(botrig.WaitForBot, botrig.ForAda()).Has(harness.Object{"stop_reason": "idle", "observed_working": false})
		d.Gateway.Type("ada", "work")
		turn := d.Gateway.Turn("ada")
		turn.Start()
		d.Do(botrig.WaitForBot, botrig.ForAda("timeout_seconds", 1)).Has(harness.Object{"stop_reason": "timeout", "activity_state": "working"})
		waited := d.Begin(botrig.WaitForBot, botrig.ForAda())
		d.AwaitLook()
		turn.Say("done")
		turn.Settle()
		waited().Says("work", "done").Has(harness.Object{"stop_reason": "idle", "observed_working": true, "correlation": "not_claimed"})
		d.Do("grok_list_bots", nil).Has(harness.Object{"bot_count": 2})
		d.Do("grok_bridge_status", nil).Has(harness.Object{"link_mode": "session"})
		d.WantDelivered()
	})
}

func TestWaitersShareOneEventStream(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	d.Gateway.Type("ada", "work")
	d.Gateway.Turn("ada").Start()
	d.Do(botrig.ReadBot, botrig.ForAda())
	waiters := []func() botrig.BotAnswer{d.Begin(botrig.WaitForBot, botrig.ForAda())}
	harness.Eventually(t, "a stream", func() bool { return d.Gateway.OpenStreams() == 1 })
	for range 3 {
		waiters = append(waiters, d.AnotherCaller().Begin(botrig.WaitForBot, botrig.ForAda()))
	}
	d.Do(botrig.WaitForBot, botrig.ForAda("timeout_seconds", 1)) // one leaving must not close it
	if open, opened := d.Gateway.OpenStreams(), len(d.Gateway.Requests(gateway.Events)); open != 1 || opened != 1 {
		t.Errorf("%d streams are open, of %d", open, opened)
	}
	d.Gateway.Turn("ada").Settle()
	for _, waited := range waiters {
		waited().Has(harness.Object{"stop_reason": "idle"})
	}
	harness.Eventually(t, "the stream to close", func() bool { return d.Gateway.OpenStreams() == 0 })
}

func TestAskBotDespiteABadEventStream(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*gateway.Server){
		"missing":    func(g *gateway.Server) { g.SetFault(gateway.Events, gateway.Fault{Status: 404}) },
		"a web page": func(g *gateway.Server) { g.SetFault(gateway.Events, gateway.Fault{Body: "<html>"}) },
		"hanging":    func(g *gateway.Server) { g.Hold(gateway.Events, false) },
		"silent":     func(g *gateway.Server) { g.SetStreamMode(gateway.Silent) },
		"garbled":    func(g *gateway.Server) { g.SetStreamMode(gateway.Garbled) },
		"flooding":   func(g *gateway.Server) { g.SetStreamMode(gateway.Flooding) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := botrig.NewDialogue(t, gateway.Full)
			spoil(d.Gateway)
			began := time.Now()
			reply := d.Begin(botrig.AskBot, botrig.ToAda("hi"))
			turn := d.TurnOn("hi")
			turn.Start()
			d.AwaitLook()
			turn.Say("hello")
			turn.Settle()
			reply().Has(d.Replied()).Says("hello")
			// A slow machine only raises the allowance.
			if looks := len(d.Gateway.Requests(gateway.Tail)); looks > 15+int(time.Since(began)/(100*time.Millisecond)) {
				t.Errorf("%d looks in %v", looks, time.Since(began))
			}
			harness.Eventually(t, "the stream to close", func() bool { return d.Gateway.OpenStreams() == 0 })
		})
	}
}

func TestLongReplyIsFetchedWhole(t *testing.T) {
	harness.WithoutRace(t)
	var long strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&long, "%d: \"é\" 世界 🙂…\n", i)
	}
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Gateway.SetReply(func(gateway.Delivery) string { return long.String() })
		starts := []botrig.BotAnswer{d.Do(botrig.AskBot, botrig.ToAda("all of it")), d.Do(botrig.ReadBot, botrig.ForAda("limit", 1))}
		for range 60 {
			d.Gateway.Say("ada", "later")
		}
		for _, page := range starts {
			cursor := page.Has(harness.Object{"truncated": true}).Messages[0].RestCursor
			d.Fails(botrig.ReadBot, harness.Object{"bot_id": "bob", "cursor": cursor}, "cursor")
			d.Fails(botrig.ReadBot, botrig.ForAda("cursor", cursor[:len(cursor)-1]), "cursor")
			var whole string
			for ; page.Messages[0].RestCursor != ""; page = d.Do(botrig.ReadBot, botrig.ForAda("cursor", page.Messages[0].RestCursor)) {
				whole += strings.TrimSuffix(page.Messages[0].Text, "…")
			}
			if whole += page.Messages[0].Text; whole != long.String() {
				t.Errorf("the pieces make %d bytes, not the %d that were said", len(whole), long.Len())
			}
		}
	})
}

func TestReplyOfManyMessagesIsPaged(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		var said []string
		for i := range 120 {
			said = append(said, fmt.Sprint(i, strings.Repeat(" step", 50)))
		}
		d.Gateway.SetScript(func(turn *gateway.Turn) {
			turn.Start()
			for _, text := range said {
				turn.Say(text)
			}
		})
		page := d.Do(botrig.AskBot, botrig.ToAda("go")).Has(d.Replied()).Has(harness.Object{"truncated": true})
		got := page.Texts()
		if rest := page.Messages[0].RestCursor; rest != "" {
			got[0] = strings.TrimSuffix(got[0], "…") + d.Do(botrig.ReadBot, botrig.ForAda("cursor", rest)).Messages[0].Text
		}
		for page.NextCursor != "" {
			page = d.Do(botrig.ReadBot, botrig.ForAda("cursor", page.NextCursor, "limit", 50))
			got = append(page.Texts(), got...)
		}
		if !slices.Equal(got, append([]string{"go"}, said...)) {
			t.Errorf("the pages hold %.4q", got)
		}
	})
}

package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestWaitForBotEndsWhenItRests(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.do(waitForBot, forAda()).has(harness.Object{"stop_reason": "idle", "observed_working": false})
		d.Gateway.Type("ada", "work")
		turn := d.Gateway.Turn("ada")
		turn.Start()
		d.do(waitForBot, forAda("timeout_seconds", 1)).has(harness.Object{"stop_reason": "timeout", "activity_state": "working"})
		waited := d.begin(waitForBot, forAda())
		d.awaitLook()
		turn.Say("done")
		turn.Settle()
		waited().says("work", "done").has(harness.Object{"stop_reason": "idle", "observed_working": true, "correlation": "not_claimed"})
		d.do("grok_list_bots", nil).has(harness.Object{"bot_count": 2})
		d.do("grok_bridge_status", nil).has(harness.Object{"link_mode": "session"})
		d.wantDelivered()
	})
}

func TestWaitersShareOneEventStream(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	d.Gateway.Type("ada", "work")
	d.Gateway.Turn("ada").Start()
	d.do(readBot, forAda())
	waiters := []func() botAnswer{d.begin(waitForBot, forAda())}
	harness.Eventually(t, "a stream", func() bool { return d.Gateway.OpenStreams() == 1 })
	for range 3 {
		waiters = append(waiters, d.anotherCaller().begin(waitForBot, forAda()))
	}
	d.do(waitForBot, forAda("timeout_seconds", 1)) // one leaving must not close it
	if open, opened := d.Gateway.OpenStreams(), len(d.Gateway.Requests(gateway.Events)); open != 1 || opened != 1 {
		t.Errorf("%d streams are open, of %d", open, opened)
	}
	d.Gateway.Turn("ada").Settle()
	for _, waited := range waiters {
		waited().has(harness.Object{"stop_reason": "idle"})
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
			d := newDialogue(t, gateway.Full)
			spoil(d.Gateway)
			began := time.Now()
			reply := d.begin(askBot, toAda("hi"))
			turn := d.turnOn("hi")
			turn.Start()
			d.awaitLook()
			turn.Say("hello")
			turn.Settle()
			reply().has(d.replied()).says("hello")
			// A slow machine only raises the allowance.
			if looks := len(d.Gateway.Requests(gateway.Tail)); looks > 15+int(time.Since(began)/(100*time.Millisecond)) {
				t.Errorf("%d looks in %v", looks, time.Since(began))
			}
			harness.Eventually(t, "the stream to close", func() bool { return d.Gateway.OpenStreams() == 0 })
		})
	}
}

func TestLongReplyIsFetchedWhole(t *testing.T) {
	var long strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&long, "%d: \"é\" 世界 🙂…\n", i)
	}
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.Gateway.SetReply(func(gateway.Delivery) string { return long.String() })
		starts := []botAnswer{d.do(askBot, toAda("all of it")), d.do(readBot, forAda("limit", 1))}
		for range 60 {
			d.Gateway.Say("ada", "later")
		}
		for _, page := range starts {
			cursor := page.has(harness.Object{"truncated": true}).Messages[0].RestCursor
			d.fails(readBot, harness.Object{"bot_id": "bob", "cursor": cursor}, "cursor")
			d.fails(readBot, forAda("cursor", cursor[:len(cursor)-1]), "cursor")
			var whole string
			for ; page.Messages[0].RestCursor != ""; page = d.do(readBot, forAda("cursor", page.Messages[0].RestCursor)) {
				whole += strings.TrimSuffix(page.Messages[0].Text, "…")
			}
			if whole += page.Messages[0].Text; whole != long.String() {
				t.Errorf("the pieces make %d bytes, not the %d that were said", len(whole), long.Len())
			}
		}
	})
}

func TestReplyOfManyMessagesIsPaged(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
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
		page := d.do(askBot, toAda("go")).has(d.replied()).has(harness.Object{"truncated": true})
		got := page.texts()
		if rest := page.Messages[0].RestCursor; rest != "" {
			got[0] = strings.TrimSuffix(got[0], "…") + d.do(readBot, forAda("cursor", rest)).Messages[0].Text
		}
		for page.NextCursor != "" {
			page = d.do(readBot, forAda("cursor", page.NextCursor, "limit", 50))
			got = append(page.texts(), got...)
		}
		if !slices.Equal(got, append([]string{"go"}, said...)) {
			t.Errorf("the pages hold %.4q", got)
		}
	})
}

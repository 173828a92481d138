package bots

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestRequestIDDeliversOnceAcrossRestarts(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Echo()
		id := botrig.NthRequestID(1)
		send := botrig.ForAda("message", "once", "request_id", id)
		d.Do(botrig.MessageBot, send).Has(harness.Object{"request_id": id, "repeated": nil})
		for _, restart := range []func() error{
			func() error { return nil },
			func() error { d.Client.Close(); d = d.AnotherCaller(); return nil },
			func() error { d.Companion.Kill(); return d.StartCompanion() },
			func() error { d.Gateway.ForgetAcceptances(); return d.Gateway.Restart() },
			func() error { _, err := d.Pair(); harness.Must(t, err); return d.StartCompanion() },
		} {
			harness.Must(t, restart())
			d.Do(botrig.MessageBot, send).Has(harness.Object{"request_id": id, "accepted": true, "repeated": true})
			d.Do(botrig.AskBot, send).Has(d.Replied()).Says("re: once")
		}
		d.Do(botrig.MessageBot, botrig.ForAda("message", "once", "request_id", " "+strings.ToUpper(id)+"\n")).Has(harness.Object{"repeated": true})
		d.WantDelivered("ada: once")
	})
}

func TestRequestIDReusedOrRetired(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		used, retired := botrig.NthRequestID(1), botrig.NthRequestID(2)
		d.Do(botrig.MessageBot, botrig.ForAda("message", "one", "request_id", used))
		unseen := d.Do(botrig.CheckMessage, botrig.ForAda("request_id", retired, "wait_seconds", 600)).Has(harness.Object{"status": "not_delivered"}).Says()
		if unseen.Fields["since"] == nil {
			t.Error("not_delivered does not say since when")
		}
		d.Companion.Kill()
		harness.Must(t, d.StartCompanion())
		for _, tool := range []string{botrig.MessageBot, botrig.AskBot} {
			d.Fails(tool, botrig.ForAda("message", "two", "request_id", used), "[REQUEST_ID_CONFLICT]")
			d.Fails(tool, harness.Object{"bot_id": "bob", "message": "one", "request_id": used}, "[REQUEST_ID_CONFLICT]")
			d.Fails(tool, botrig.ForAda("message", "late", "request_id", retired), "[REQUEST_ID_RETIRED]")
		}
		d.Fails(botrig.CheckMessage, harness.Object{"bot_id": "bob", "request_id": used}, "[REQUEST_ID_CONFLICT]")
		d.WantDelivered("ada: one")
	})
}

func TestCheckMessageFollowsAMessage(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		first := d.Do(botrig.MessageBot, botrig.ToAda("first")).RequestID
		d.Do(botrig.MessageBot, harness.Object{"bot_id": "bob", "message": "for a busy Bot"})
		second := d.Do(botrig.MessageBot, botrig.ToAda("second")).RequestID
		if r := d.Do(botrig.CheckMessage, botrig.ForAda()).Receipts; len(r) != 2 || r[0].RequestID != second || r[1].RequestID != first || r[0].Status != "accepted" {
			t.Errorf("Ada's receipts are %v", r)
		}
		check := botrig.ForAda("request_id", second)
		d.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500, Times: 1})
		if blind := d.Do(botrig.CheckMessage, check).Has(harness.Object{"status": "accepted"}); blind.Fields["warning"] == nil {
			t.Error("no warning that the transcript could not be read")
		}
		d.Do(botrig.CheckMessage, check).Has(harness.Object{"status": "observed"}).Says()
		d.TurnOn("second").Say("here")
		d.Do(botrig.CheckMessage, check).Has(d.Replied()).Says("here")
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", first)).Has(harness.Object{"status": "observed", "correlation": "not_claimed"})
		d.WantDelivered("ada: first", "bob: for a busy Bot", "ada: second")
	})
}

func TestCheckMessageSettlesASendThatTheGatewayLeftInDoubt(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		send := func(n int, message string) harness.Object {
			arguments := botrig.ForAda("message", message, "request_id", botrig.NthRequestID(n))
			// The companion asks both at once, and must get no answer yet.
			d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Status: 500, Times: 1})
			d.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500, Times: 1})
			d.Fails(botrig.MessageBot, arguments, botrig.NthRequestID(n))
			return arguments
		}
		wantStatus := func(n int, onFull string) {
			t.Helper()
			d.Do(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(n))).Has(harness.Object{"status": d.Either(onFull, "outcome_unknown")})
		}
		for n, after := range []bool{false, true, false, true} {
			d.Gateway.SetFault(gateway.Send, gateway.Fault{Drop: true, After: after, Times: 1})
			send(n, []string{"lost", "arrived", "lost and forgotten", "arrived and forgotten"}[n])
		}
		d.Gateway.SetSendStatus(gateway.Rejected)
		send(4, "rejected")
		d.Gateway.SetSendStatus(gateway.Pending)
		pending := send(5, "pending")
		d.Gateway.SetSendStatus(gateway.Accepted)

		wantStatus(0, "outcome_unknown") // it may yet arrive
		d.AgeReceipts(time.Hour)
		wantStatus(0, "not_delivered")
		wantStatus(1, "observed")
		wantStatus(4, "not_delivered")
		wantStatus(5, "outcome_unknown")
		d.Fails(botrig.MessageBot, pending, "[UNAVAILABLE]", botrig.NthRequestID(5))
		d.Gateway.SetAcceptance("ada", botrig.NthRequestID(5), gateway.Accepted)
		wantStatus(5, "accepted")
		d.Gateway.ForgetAcceptances()
		wantStatus(2, "outcome_unknown")
		wantStatus(3, "observed")
		d.WantDelivered("ada: arrived", "ada: arrived and forgotten")
	})
}

func TestAskBotOutlivesABrokenLink(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		for what, crash := range map[string]func(){
			"companion": func() { d.Companion.Kill(); harness.Must(t, d.StartCompanion()) },
			"relay":     func() { d.StopRelay(); harness.Must(t, d.StartRelay()) },
			"gateway":   func() { harness.Must(t, d.Gateway.Restart()) },
		} {
			reply := d.Begin(botrig.AskBot, botrig.ToAda(what))
			turn := d.TurnOn(what)
			turn.Start()
			d.Do(botrig.CheckMessage, botrig.ForAda("request_id", turn.Nonce)) // returns once the receipt is settled
			crash()
			turn.Say("despite the " + what)
			turn.Settle()
			reply().Has(d.Replied()).Says("despite the " + what)
		}
		if all := d.Gateway.Deliveries(); len(all) != 3 {
			t.Errorf("delivered %v", all)
		}
	})
}

func TestConversationsLeaveNoTextBehind(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	d.Echo()
	id := d.Do(botrig.AskBot, botrig.ToAda("a private matter")).Says("re: a private matter").RequestID
	kept := d.Companion.Log() + d.Relay.Log() + d.Client.Stderr()
	var files string
	for _, home := range []string{d.VM, d.Workstation} {
		harness.Must(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, _ := os.ReadFile(path) // a temporary file may have gone
			files += string(data)
			return nil
		}))
	}
	check.Text(t, files, id)
	check.Absent(t, "a file or log", files+kept, "private matter")
}

func TestConversationsNeedASession(t *testing.T) {
	t.Parallel()
	direct := botrig.UnpairedBridge(t)
	direct.Home.Setenv("GROKBOT_GATEWAY_URL", direct.Gateway.URL())
	direct.Home.Setenv("SAND_GATEWAY_TOKEN", direct.Gateway.Token())
	direct.Client = direct.Home.Serve(harness.Options{})
	for part, b := range map[string]*botrig.Bridge{"Update the relay": botrig.PairedBridge(t, botrig.ClassicRelay), "direct mode": direct} {
		b.Gateway.SetPersonality(gateway.Full)
		for tool, arguments := range map[string]harness.Object{
			botrig.AskBot:       botrig.ToAda("hi"),
			botrig.MessageBot:   botrig.ForAda("message", "hi", "request_id", botrig.NthRequestID(1)),
			botrig.CheckMessage: botrig.ForAda("request_id", botrig.NthRequestID(1)),
			botrig.AnswerBot:    botrig.ForAda("question_id", "q-1", "answer", "yes"),
			botrig.InterruptBot: botrig.ForAda(),
		} {
			b.Fails(tool, arguments, "[UPGRADE_REQUIRED]", part)
		}
		check.Exit(t, b.Home.Run("bots", "ask", "ada", "hi"), 1, "UPGRADE_REQUIRED", part)
		check.Exit(t, b.Home.Run("bots", "check", "ada"), 1, "UPGRADE_REQUIRED", part)
		b.OK(botrig.MessageBot, botrig.ToAda("plain"), `{"accepted":true}`)
		b.WantDelivered("ada: plain")
	}
}

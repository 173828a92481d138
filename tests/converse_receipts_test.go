package tests

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestRequestIDDeliversOnceAcrossRestarts(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		d.echo()
		id := nthRequestID(1)
		send := forAda("message", "once", "request_id", id)
		d.do(messageBot, send).has(harness.Object{"request_id": id, "repeated": nil})
		for _, restart := range []func() error{
			func() error { return nil },
			func() error { d.client.Close(); d = d.anotherCaller(); return nil },
			func() error { d.Companion.Kill(); return d.StartCompanion() },
			func() error { d.Gateway.ForgetAcceptances(); return d.Gateway.Restart() },
			func() error { _, err := d.Pair(); harness.Must(t, err); return d.StartCompanion() },
		} {
			harness.Must(t, restart())
			d.do(messageBot, send).has(harness.Object{"request_id": id, "accepted": true, "repeated": true})
			d.do(askBot, send).has(d.replied()).says("re: once")
		}
		d.do(messageBot, forAda("message", "once", "request_id", " "+strings.ToUpper(id)+"\n")).has(harness.Object{"repeated": true})
		d.wantDelivered("ada: once")
	})
}

func TestRequestIDReusedOrRetired(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		used, retired := nthRequestID(1), nthRequestID(2)
		d.do(messageBot, forAda("message", "one", "request_id", used))
		unseen := d.do(checkMessage, forAda("request_id", retired, "wait_seconds", 600)).has(harness.Object{"status": "not_delivered"}).says()
		if unseen.fields["since"] == nil {
			t.Error("not_delivered does not say since when")
		}
		d.Companion.Kill()
		harness.Must(t, d.StartCompanion())
		for _, tool := range []string{messageBot, askBot} {
			d.fails(tool, forAda("message", "two", "request_id", used), "[REQUEST_ID_CONFLICT]")
			d.fails(tool, harness.Object{"bot_id": "bob", "message": "one", "request_id": used}, "[REQUEST_ID_CONFLICT]")
			d.fails(tool, forAda("message", "late", "request_id", retired), "[REQUEST_ID_RETIRED]")
		}
		d.fails(checkMessage, harness.Object{"bot_id": "bob", "request_id": used}, "[REQUEST_ID_CONFLICT]")
		d.wantDelivered("ada: one")
	})
}

func TestCheckMessageFollowsAMessage(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		first := d.do(messageBot, toAda("first")).RequestID
		d.do(messageBot, harness.Object{"bot_id": "bob", "message": "for a busy Bot"})
		second := d.do(messageBot, toAda("second")).RequestID
		if r := d.do(checkMessage, forAda()).Receipts; len(r) != 2 || r[0].RequestID != second || r[1].RequestID != first || r[0].Status != "accepted" {
			t.Errorf("Ada's receipts are %v", r)
		}
		check := forAda("request_id", second)
		d.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500, Times: 1})
		if blind := d.do(checkMessage, check).has(harness.Object{"status": "accepted"}); blind.fields["warning"] == nil {
			t.Error("no warning that the transcript could not be read")
		}
		d.do(checkMessage, check).has(harness.Object{"status": "observed"}).says()
		d.turnOn("second").Say("here")
		d.do(checkMessage, check).has(d.replied()).says("here")
		d.do(checkMessage, forAda("request_id", first)).has(harness.Object{"status": "observed", "correlation": "not_claimed"})
		d.wantDelivered("ada: first", "bob: for a busy Bot", "ada: second")
	})
}

func TestCheckMessageSettlesASendThatTheGatewayLeftInDoubt(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		send := func(n int, message string) harness.Object {
			arguments := forAda("message", message, "request_id", nthRequestID(n))
			// The companion asks both at once, and must get no answer yet.
			d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Status: 500, Times: 1})
			d.Gateway.SetFault(gateway.Tail, gateway.Fault{Status: 500, Times: 1})
			d.fails(messageBot, arguments, nthRequestID(n))
			return arguments
		}
		wantStatus := func(n int, onFull string) {
			t.Helper()
			d.do(checkMessage, forAda("request_id", nthRequestID(n))).has(harness.Object{"status": d.either(onFull, "outcome_unknown")})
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
		d.ageReceipts(time.Hour)
		wantStatus(0, "not_delivered")
		wantStatus(1, "observed")
		wantStatus(4, "not_delivered")
		wantStatus(5, "outcome_unknown")
		d.fails(messageBot, pending, "[UNAVAILABLE]", nthRequestID(5))
		d.Gateway.SetAcceptance("ada", nthRequestID(5), gateway.Accepted)
		wantStatus(5, "accepted")
		d.Gateway.ForgetAcceptances()
		wantStatus(2, "outcome_unknown")
		wantStatus(3, "observed")
		d.wantDelivered("ada: arrived", "ada: arrived and forgotten")
	})
}

func TestAskBotOutlivesABrokenLink(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		for what, crash := range map[string]func(){
			"companion": func() { d.Companion.Kill(); harness.Must(t, d.StartCompanion()) },
			"relay":     func() { d.StopRelay(); harness.Must(t, d.StartRelay()) },
			"gateway":   func() { harness.Must(t, d.Gateway.Restart()) },
		} {
			reply := d.begin(askBot, toAda(what))
			turn := d.turnOn(what)
			turn.Start()
			d.do(checkMessage, forAda("request_id", turn.Nonce)) // returns once the receipt is settled
			crash()
			turn.Say("despite the " + what)
			turn.Settle()
			reply().has(d.replied()).says("despite the " + what)
		}
		if all := d.Gateway.Deliveries(); len(all) != 3 {
			t.Errorf("delivered %v", all)
		}
	})
}

func TestConversationsLeaveNoTextBehind(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	d.echo()
	id := d.do(askBot, toAda("a private matter")).says("re: a private matter").RequestID
	kept := d.Companion.Log() + d.Relay.Log() + d.client.Stderr()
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
	wantText(t, files, id)
	wantAbsent(t, "a file or log", files+kept, "private matter")
}

func TestConversationsNeedASession(t *testing.T) {
	t.Parallel()
	direct := unpairedBridge(t)
	direct.home.Setenv("GROKBOT_GATEWAY_URL", direct.Gateway.URL())
	direct.home.Setenv("SAND_GATEWAY_TOKEN", direct.Gateway.Token())
	direct.client = direct.home.Serve(harness.Options{})
	for part, b := range map[string]*bridged{"Update the relay": pairedBridge(t, classicRelay), "direct mode": direct} {
		b.Gateway.SetPersonality(gateway.Full)
		for tool, arguments := range map[string]harness.Object{
			askBot:       toAda("hi"),
			messageBot:   forAda("message", "hi", "request_id", nthRequestID(1)),
			checkMessage: forAda("request_id", nthRequestID(1)),
			answerBot:    forAda("question_id", "q-1", "answer", "yes"),
			interruptBot: forAda(),
		} {
			b.fails(tool, arguments, "[UPGRADE_REQUIRED]", part)
		}
		wantExit(t, b.home.Run("bots", "ask", "ada", "hi"), 1, "UPGRADE_REQUIRED", part)
		wantExit(t, b.home.Run("bots", "check", "ada"), 1, "UPGRADE_REQUIRED", part)
		b.ok(messageBot, toAda("plain"), `{"accepted":true}`)
		b.wantDelivered("ada: plain")
	}
}

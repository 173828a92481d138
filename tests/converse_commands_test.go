package tests

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBotsAskAndCheckCommands(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		wantReply := func(out harness.Outcome, reply string) {
			t.Helper()
			if out.Code != 0 || out.Stdout != reply+"\n" || !strings.Contains(out.Stderr, "(replied)") {
				t.Errorf("want only %q on stdout: %+v", reply, out)
			}
		}
		d.echo()
		id := nthRequestID(1)
		wantReply(d.home.Run("bots", "ask", "ada", "is it \x1b\u202egreen?", "--request-id", id), "re: is it green?")
		wantReply(d.home.Run("bots", "check", "ada", id), "re: is it green?")
		wantExit(t, d.home.Run("bots", "check", "ada"), 0, id, "accepted")

		piped := d.home.Command(harness.Binary(t, harness.Server), "bots", "ask", "ada", "--json")
		piped.Stdin = strings.NewReader("from a pipe")
		var fields harness.Object
		harness.Must(t, json.Unmarshal([]byte(harness.Run(t, piped).Stdout), &fields))
		botAnswer{t: t, fields: fields}.has(d.replied())

		wantExit(t, d.home.Run("bots", "ask", "bob", "hi"), 1, "BOT_BUSY")
		wantReply(d.home.Run("bots", "ask", "bob", "hi", "--interrupt"), "re: hi")
		wantExit(t, d.home.Run("bots", "check", "ada", nthRequestID(2)), 0, "not_delivered")
		wantExit(t, d.home.Run("bots", "ask", "ada", "hi", "--request-id", nthRequestID(2)), 1, "REQUEST_ID_RETIRED")
		wantExit(t, d.home.Run("bots", "check", "ada", "yesterday's"), 1, "UUID")
		wantExit(t, d.home.Run("bots", "ask", "ada", "hi", "--timeout", "soon"), 2, "seconds")
		d.wantDelivered("ada: is it \x1b\u202egreen?", "ada: from a pipe", "bob: hi")
	})
}

func TestBotsAskSaysHowToGoOn(t *testing.T) {
	onBothGateways(t, func(t *testing.T, d dialogue) {
		out := d.home.Run("bots", "ask", "ada", "slow", "--timeout", "10ms")
		turn := d.turnOn("slow")
		wantExit(t, out, 0, "bots check ada "+turn.Nonce)
		turn.Ask("Where to?", "Staging", "Production")
		wantExit(t, d.home.Run("bots", "check", "ada", turn.Nonce, "--wait", "60"), 0, "Where to?", "- Staging", "- Production")
		wantExit(t, d.home.Run("bots", "read", "ada"), 0, "Where to?", "- Staging")
	})
}

func TestCtrlCEndsBotsAskWithItsID(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full, "--allow-control")
	var stderr strings.Builder
	cmd := d.home.Command(harness.Binary(t, harness.Server), "bots", "ask", "ada", "work")
	cmd.Stderr = &stderr
	harness.Must(t, cmd.Start())
	turn := d.turnOn("work")
	harness.Must(t, cmd.Process.Signal(os.Interrupt))
	if cmd.Wait() == nil || len(d.Gateway.Interrupts()) != 0 {
		t.Errorf("%v; interrupts %v", cmd.ProcessState, d.Gateway.Interrupts())
	}
	wantText(t, stderr.String(), turn.Nonce)
}

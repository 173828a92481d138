package bots

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBotsAskAndCheckCommands(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		wantReply := func(out harness.Outcome, reply string) {
			t.Helper()
			if out.Code != 0 || out.Stdout != reply+"\n" || !strings.Contains(out.Stderr, "(replied)") {
				t.Errorf("want only %q on stdout: %+v", reply, out)
			}
		}
		d.Echo()
		id := botrig.NthRequestID(1)
		wantReply(d.Home.Run("bots", "ask", "ada", "is it \x1b\u202egreen?", "--request-id", id), "re: is it green?")
		wantReply(d.Home.Run("bots", "check", "ada", id), "re: is it green?")
		check.Exit(t, d.Home.Run("bots", "check", "ada"), 0, id, "accepted")

		piped := d.Home.Command(harness.Binary(t, harness.Server), "bots", "ask", "ada", "--json")
		piped.Stdin = strings.NewReader("from a pipe")
		var fields harness.Object
		harness.Must(t, json.Unmarshal([]byte(harness.Run(t, piped).Stdout), &fields))
		botrig.BotAnswer{T: t, Fields: fields}.Has(d.Replied())

		check.Exit(t, d.Home.Run("bots", "ask", "bob", "hi"), 1, "BOT_BUSY")
		wantReply(d.Home.Run("bots", "ask", "bob", "hi", "--interrupt"), "re: hi")
		check.Exit(t, d.Home.Run("bots", "check", "ada", botrig.NthRequestID(2)), 0, "not_delivered")
		check.Exit(t, d.Home.Run("bots", "ask", "ada", "hi", "--request-id", botrig.NthRequestID(2)), 1, "REQUEST_ID_RETIRED")
		check.Exit(t, d.Home.Run("bots", "check", "ada", "yesterday's"), 1, "UUID")
		check.Exit(t, d.Home.Run("bots", "ask", "ada", "hi", "--timeout", "soon"), 2, "seconds")
		d.WantDelivered("ada: is it \x1b\u202egreen?", "ada: from a pipe", "bob: hi")
	})
}

func TestBotsAskSaysHowToGoOn(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		out := d.Home.Run("bots", "ask", "ada", "slow", "--timeout", "10ms")
		turn := d.TurnOn("slow")
		check.Exit(t, out, 0, "bots check ada "+turn.Nonce)
		turn.Ask("Where to?", "Staging", "Production")
		check.Exit(t, d.Home.Run("bots", "check", "ada", turn.Nonce, "--wait", "60"), 0, "Where to?", "- Staging", "- Production")
		check.Exit(t, d.Home.Run("bots", "read", "ada"), 0, "Where to?", "- Staging")
	})
}

func TestCtrlCEndsBotsAskWithItsID(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full, "--allow-control")
	var stderr strings.Builder
	cmd := d.Home.Command(harness.Binary(t, harness.Server), "bots", "ask", "ada", "work")
	cmd.Stderr = &stderr
	harness.Must(t, cmd.Start())
	turn := d.TurnOn("work")
	harness.Must(t, cmd.Process.Signal(os.Interrupt))
	if cmd.Wait() == nil || len(d.Gateway.Interrupts()) != 0 {
		t.Errorf("%v; interrupts %v", cmd.ProcessState, d.Gateway.Interrupts())
	}
	check.Text(t, stderr.String(), turn.Nonce)
}

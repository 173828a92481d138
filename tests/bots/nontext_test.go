package bots

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// replyWithCard has Ada answer with one entry, whose message has these JSON members.
func replyWithCard(d botrig.Dialogue, members string) {
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		d.Gateway.AddRawEntry("ada", `{"kind":"send-message","message":{`+members+`}}`)
	})
}

// wantNamedOnStderr also looks at what read and wait show of the same entry.
func wantNamedOnStderr(d botrig.Dialogue, name, stdout string, code int, outs ...harness.Outcome) {
	d.T.Helper()
	for _, out := range outs {
		if out.Code != code || out.Stdout != stdout || !strings.Contains(out.Stderr, name) {
			d.T.Errorf("want exit %d, %q, and %s on stderr: %+v", code, stdout, name, out)
		}
	}
	for _, command := range []string{"read", "wait"} {
		out := d.Home.Run("bots", command, "ada")
		if out.Code != 0 || !strings.Contains(out.Stderr, name) {
			d.T.Errorf("%s does not name %s: %+v", command, name, out)
		}
	}
}

func TestBotsCommandsNameAttachedFilesBesideTheReply(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Minimal)
	replyWithCard(d, `"type":"attachment","url":"file:///out/chart.png"`)
	asked := d.Home.Run("bots", "ask", "ada", "chart", "--request-id", botrig.NthRequestID(1))
	check.Text(t, asked.Stderr, "(replied)")
	checked := d.Home.Run("bots", "check", "ada", botrig.NthRequestID(1))
	wantNamedOnStderr(d, `"chart.png"`, "", 0, asked, checked)

	replyWithCard(d, `"type":"text","content":"a,b","attachments":[{"url":"file:///out/all.csv"}]`)
	wantNamedOnStderr(d, `"all.csv"`, "a,b\n", 0, d.Home.Run("bots", "ask", "ada", "table"))
}

func TestAnUnknownEntryIsShownAsNeitherAReplyNorSilence(t *testing.T) {
	t.Parallel()
	d, id := botrig.NewDialogue(t, gateway.Full), botrig.NthRequestID(1)
	replyWithCard(d, `"type":"hologram"`)
	asked := d.Home.Run("bots", "ask", "ada", "show", "--request-id", id)
	checked := d.Home.Run("bots", "check", "ada", id)
	wantNamedOnStderr(d, `"hologram"`, "", 1, asked, checked)
	check.Text(t, asked.Stderr, "(observed)", "not known", "do not send it again")
	check.Absent(t, "stderr", asked.Stderr+checked.Stderr, "has spoken", "without text")
	check.Exit(t, d.Home.Run("bots", "check", "ada", id, "--json"), 1, `"unknown_kinds":["hologram"]`)
}

func TestAReplyOverTheGatewaysLimitFails(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	replyWith(d, "Here it is:", strings.Repeat("x", 2<<20), "That is all.")
	check.Exit(t, d.Home.Run("bots", "ask", "ada", "dump", "--timeout", "20"), 1, "2 MiB", "incomplete")
}

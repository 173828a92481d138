package tests

import (
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// replyWithCard has Ada answer with one entry, whose message has these JSON members.
func (d dialogue) replyWithCard(members string) {
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		d.Gateway.AddRawEntry("ada", `{"kind":"send-message","message":{`+members+`}}`)
	})
}

// wantNamedOnStderr also looks at what read and wait show of the same entry.
func (d dialogue) wantNamedOnStderr(name, stdout string, code int, outs ...harness.Outcome) {
	d.t.Helper()
	for _, out := range outs {
		if out.Code != code || out.Stdout != stdout || !strings.Contains(out.Stderr, name) {
			d.t.Errorf("want exit %d, %q, and %s on stderr: %+v", code, stdout, name, out)
		}
	}
	for _, command := range []string{"read", "wait"} {
		out := d.home.Run("bots", command, "ada")
		if out.Code != 0 || !strings.Contains(out.Stderr, name) {
			d.t.Errorf("%s does not name %s: %+v", command, name, out)
		}
	}
}

func TestBotsCommandsNameAttachedFilesBesideTheReply(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Minimal)
	d.replyWithCard(`"type":"attachment","url":"file:///out/chart.png"`)
	asked := d.home.Run("bots", "ask", "ada", "chart", "--request-id", nthRequestID(1))
	wantText(t, asked.Stderr, "(replied)")
	checked := d.home.Run("bots", "check", "ada", nthRequestID(1))
	d.wantNamedOnStderr(`"chart.png"`, "", 0, asked, checked)

	d.replyWithCard(`"type":"text","content":"a,b","attachments":[{"url":"file:///out/all.csv"}]`)
	d.wantNamedOnStderr(`"all.csv"`, "a,b\n", 0, d.home.Run("bots", "ask", "ada", "table"))
}

func TestAnUnknownEntryIsShownAsNeitherAReplyNorSilence(t *testing.T) {
	t.Parallel()
	d, id := newDialogue(t, gateway.Full), nthRequestID(1)
	d.replyWithCard(`"type":"hologram"`)
	asked := d.home.Run("bots", "ask", "ada", "show", "--request-id", id)
	checked := d.home.Run("bots", "check", "ada", id)
	d.wantNamedOnStderr(`"hologram"`, "", 1, asked, checked)
	wantText(t, asked.Stderr, "(observed)", "not known", "do not send it again")
	wantAbsent(t, "stderr", asked.Stderr+checked.Stderr, "has spoken", "without text")
	wantExit(t, d.home.Run("bots", "check", "ada", id, "--json"), 1, `"unknown_kinds":["hologram"]`)
}

func TestAReplyOverTheGatewaysLimitFails(t *testing.T) {
	t.Parallel()
	d := newDialogue(t, gateway.Full)
	d.replyWith("Here it is:", strings.Repeat("x", 2<<20), "That is all.")
	wantExit(t, d.home.Run("bots", "ask", "ada", "dump", "--timeout", "20"), 1, "2 MiB", "incomplete")
}

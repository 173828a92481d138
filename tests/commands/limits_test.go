package commands

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// The limits of a prompt, a message, a JSON-RPC line, a WebSocket message and a
// change are tested with those features.

func TestLimitsOfAJobsText(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool, field string
		limit       int
		reply       standin.Reply
	}{
		{"grok_review", "focus", 8192, grokrig.Judging("approve")},
		{"grok_consult", "question", 65536, grokrig.Answering("Yes.")},
	} {
		d, most := grokrig.NewDesk(t, c.reply), strings.Repeat("é", c.limit/2)
		d.Fails(c.tool, harness.Object{c.field: most + "x"}, "INVALID_INPUT", c.field, fmt.Sprint("limit of ", c.limit))
		d.Do(c.tool, harness.Object{c.field: most})
		check.Text(t, d.WantPrompts(1)[0].Text, most)
	}
	check.Exit(t, harness.NewHome(t).Run("review", "--focus", strings.Repeat("x", 65537)), 1, "focus is over the limit of")
}

func TestLimitOfAConsultsFiles(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Answering("Yes."))
	var files []string
	command := []string{"consult", "Why?"}
	for n := range 101 {
		name := fmt.Sprint("file", n)
		d.Repo.Write(name, "the text of "+name+"\n")
		files, command = append(files, name), append(command, "--file", name)
	}
	d.Fails("grok_consult", harness.Object{"question": "Why?", "files": files}, "INVALID_INPUT", "files", "100")
	check.Exit(t, d.Home.Run(command...), 1, "limit of 100 files")
	d.Do("grok_consult", harness.Object{"question": "Why?", "files": files[:100]})
	check.Text(t, d.WantPrompts(1)[0].Text, "the text of file0\n", "the text of file99\n")
}

func TestLimitOfAConversation(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Answering(strings.Repeat("a long answer\n", 600_000/14)))
	first := d.Do("grok_consult", harness.Object{"question": "Tell me everything."})
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": first.ID}, "INVALID_INPUT", "limit of 600 KB")
	d.WantPrompts(1)
}

func TestLimitOfAnAnswer(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	most := strings.Repeat("x", 4<<20)
	for name, use := range map[string]func(*harness.Home, ...standin.Reply) *standin.Server{
		"api": (*harness.Home).UseAPI,
		"cli": func(h *harness.Home, replies ...standin.Reply) *standin.Server {
			return h.UseGrok(harness.Binary(t, harness.StandInGrok), replies...)
		},
	} {
		home := harness.NewHome(t)
		use(home, standin.Reply{Text: most}, standin.Reply{Text: most + "x"})
		if out := home.Run("ask", "Go on."); out.Code != 0 || strings.TrimSpace(out.Stdout) != most {
			t.Errorf("%s: at the limit, got %d bytes and %s", name, len(out.Stdout), out.Stderr)
		}
		check.Exit(t, home.Run("ask", "Go on."), 1, "[OUTPUT_LIMIT]", "limit of 4 MiB")
	}
}

func TestLimitsOfTheCLIsOutput(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	for says, script := range map[string]string{
		"limit of 64 MiB": `echo '{"type":"available_commands","tools":[]}'; yes '{"type":"thought","data":"` + strings.Repeat("x", 60_000) + `"}'`,
		"limit of 4 MiB":  `yes x | tr -d '\n'`,
	} {
		home, _ := grokrig.SignedIn(t)
		home.WriteScript("bin/grok", script) // it never ends by itself
		check.Exit(t, home.Run("ask", "Go on."), 1, "[OUTPUT_LIMIT]", says)
	}
}

func TestLimitOfARoster(t *testing.T) {
	t.Parallel()
	b := botrig.SessionBridge(t)
	for n := range 498 {
		b.Gateway.Add(gateway.Bot{ID: botrig.NthRequestID(n), Name: fmt.Sprint("Bot ", n)})
	}
	b.OK("grok_list_bots", nil, `{"bot_count":500}`)
	b.Gateway.Add(gateway.Bot{ID: "last", Name: "Last"})
	b.Fails("grok_list_bots", nil, "limit of 500 Bots")
	b.Fails(botrig.MessageBot, botrig.ToAda("hello"), "limit of 500 Bots", "delivered nothing")
	b.WantDelivered()
}

func TestLimitsOfATranscript(t *testing.T) {
	harness.WithoutRace(t)
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		for range 51 {
			b.Gateway.Say("ada", "hello")
		}
		b.OK(botrig.ReadBot, botrig.ForAda("limit", 50), `{"message_count":50,"has_more":true}`)
		b.Fails(botrig.ReadBot, botrig.ForAda("limit", 51), "[INVALID_INPUT]", "limit", "50")

		for range 2 {
			b.Gateway.Say("ada", strings.Repeat("x", 1<<20))
		}
		// Together they pass the limit of one answer, so the page is made smaller.
		b.OK(botrig.ReadBot, botrig.ForAda("limit", 2), `{"message_count":1,"truncated":true,"has_more":true}`)

		b.Gateway.Say("ada", strings.Repeat("x", 2<<20))
		b.Fails(botrig.ReadBot, botrig.ForAda("limit", 2), "[OUTPUT_LIMIT]", "limit of 2 MiB")
	})
}

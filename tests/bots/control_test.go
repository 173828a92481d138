package bots

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBotsWaitPrintsEachMessageOnceUntilTheBotRests(t *testing.T) {
	harness.WithoutRace(t)
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		d.Gateway.Say("bob", "too old")
		d.Gateway.Say("bob", "the latest")
		check.Exit(t, d.Home.Run("bots", "wait", "Bob", "--timeout", "10ms"),
			1, "the latest", "[TIMEOUT]")
		check.Exit(t, d.Home.Run("bots", "wait", "Bob", "--timeout", "0", "--json"),
			1, `"stop_reason":"timeout"`)

		run := redirect(d, "bots", "wait", "Bob", "--limit", "1")
		run.await("the latest")
		texts := append(manyTexts("step"), "half way")
		for _, text := range texts {
			d.Gateway.Say("bob", text)
		}
		run.await("half way")
		d.Gateway.Say("bob", "done")
		d.Gateway.Update("bob", func(bot *gateway.Bot) { bot.Running = false })
		out := run.end()
		check.Exit(t, out, 0, `"Bob" is idle`)
		var got []string
		for _, message := range check.FirstGroups(`(?m)^bot, .*:\n((?:  .*\n)+)`, out.Stdout) {
			got = append(got, strings.TrimSpace(strings.ReplaceAll(message, "\n  ", "\n")))
		}
		want := slices.Concat([]string{"the latest"}, texts, []string{"done"})
		if !slices.Equal(got, want) {
			t.Errorf("printed %.20q, want %.20q", got, want)
		}
	})
}

func TestBotsAnswer(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		check.Exit(t, d.Home.Run("bots", "answer", "Ada", "Yes"), 1, "no open question")
		d.Gateway.Ask("ada", "Where to?", "Staging", "Production")
		out := d.Home.Run("bots", "wait", "Ada")
		check.Exit(t, out, 0, "Where to?", "- Staging", "bots answer ada --question ")
		first := regexp.MustCompile(`--question (\S+)`).FindStringSubmatch(out.Stdout)[1]
		check.Exit(t, d.Home.Run("bots", "answer", "Ada", "--question", first, "staging"),
			0, "took the answer")

		d.Gateway.Ask("ada", "Which tag?")
		check.Exit(t, d.Home.Run("bots", "answer", "Ada", "--question", first, "v1"),
			1, "QUESTION_STALE")
		check.Exit(t, d.Home.Run("bots", "answer", "Ada", "--question=", "v1"), 2, "a question's id")
		check.Exit(t, d.Home.Run("bots", "answer", "Ada", " "), 1, "blank")
		piped := d.Home.Command(harness.Binary(t, harness.Server),
			"bots", "answer", "Ada", "--json")
		piped.Stdin = strings.NewReader("\ufeffv2\r\n")
		check.Exit(t, harness.Run(t, piped), 0, `"bot_name":"Ada"`)

		d.Gateway.RequestApproval("ada", gateway.ToolPermission)
		check.Exit(t, d.Home.Run("bots", "answer", "Ada", "Allow"), 1, "only a person")
		var values []string
		for _, answer := range d.Gateway.Answers() {
			values = append(values, answer.Value)
		}
		if !slices.Equal(values, []string{"Staging", "v2"}) {
			t.Errorf("the answers were %q", values)
		}
	}, "--allow-control")
}

func TestBotsInterrupt(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full, "--allow-control")
	check.Exit(t, d.Home.Run("bots", "interrupt", "Bob"), 0, `"Bob" was asked to stop`)
	check.Exit(t, d.Home.Run("bots", "interrupt", "ada"), 0, "no run to stop")
	check.Exit(t, d.Home.Run("bots", "interrupt", "ada", "--json"), 0, `"had_active_run":false`)
	check.Exit(t, d.Home.Run("bots", "interrupt"), 2, "bots list")
	if got := d.Gateway.Interrupts(); !slices.Equal(got, []string{"bob", "ada", "ada"}) {
		t.Errorf("interrupted %v", got)
	}
}

func TestBotsAnswerAndInterruptNeedControl(t *testing.T) {
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	d.Gateway.Ask("ada", "Go on?", "Yes")
	check.Exit(t, d.Home.Run("bots", "answer", "Ada", "Yes"), 1, "NOT_PERMITTED", "--allow-control")
	check.Exit(t, d.Home.Run("bots", "interrupt", "Bob"), 1, "NOT_PERMITTED", "--allow-control")
}

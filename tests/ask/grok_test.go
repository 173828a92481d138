package ask

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestGrokAsk(t *testing.T) {
	t.Parallel()
	const text = "private answer"
	for name, tc := range map[string]struct {
		reply standin.Reply
		fails bool
		says  []string
	}{
		"success":     {standin.Reply{Text: text, Model: "grok-4.7", CostTicks: 5e9}, false, []string{"text:" + text, "model:grok-4.7", "cost_usd:0.5", "input_tokens:100", "truncated:false"}},
		"truncated":   {standin.Reply{Text: text, Ending: standin.Truncated}, false, []string{"text:" + text, "truncated:true", "Warning: The answer is truncated"}},
		"wrong model": {standin.Reply{Text: text, Model: "other-1"}, true, []string{"[WRONG_MODEL]", "other-1"}},
		"silence":     {standin.Reply{Text: text, Ending: standin.Stalled}, true, []string{"[STALLED]", "not an answer; untrusted):\n" + text}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, model := grokrig.SignedIn(t, tc.reply)
			if tc.reply.Ending == standin.Stalled {
				home.Setenv("GROK_MCP_IDLE_TIMEOUT_MS", "3000")
			}
			client := home.Serve(harness.Options{})
			result := grokrig.AskGrok(t, client, grokrig.Hello)
			check.Text(t, result.Text()+fmt.Sprint(result.Structured), tc.says...)
			if result.IsError != tc.fails || len(model.Prompts()) != 1 || !model.Saw("private question") || len(grokrig.RunDirs(home)) > 0 {
				t.Errorf("got %+v after %d prompts, leaving %v", result, len(model.Prompts()), grokrig.RunDirs(home))
			}
			client.Close()
			if log := client.Stderr(); strings.Contains(log, "private") || strings.Count(log, "grok_request_") != 2 {
				t.Errorf("want a start and an end with no prompt or answer, got %s", log)
			}
		})
	}
}

func TestFifthAskIsBusy(t *testing.T) {
	t.Parallel()
	home, model := grokrig.SignedIn(t, standin.Reply{Ending: standin.Stalled})
	client := home.Serve(harness.Options{})
	for id := range 4 {
		client.SendLine(fmt.Sprintf(`{"jsonrpc":"2.0","id":"%d","method":"tools/call","params":{"name":"grok_ask","arguments":{"prompt":"x"}}}`, id))
	}
	harness.Eventually(t, "four runs", func() bool { return len(model.Prompts()) == 4 })
	check.Text(t, grokrig.AskGrok(t, client, grokrig.Hello).Text(), "[BUSY]")
	model.Script(standin.Reply{Text: "free"})
	client.Notify("notifications/cancelled", harness.Object{"requestId": "0"})
	harness.Eventually(t, "a free place", func() bool { return !grokrig.AskGrok(t, client, grokrig.Hello).IsError })
}

func TestServerOutlivesBadInput(t *testing.T) {
	t.Parallel()
	home, model := grokrig.SignedIn(t)
	client := home.Serve(harness.Options{Version: harness.Legacy})
	client.SendLine("{not json")
	client.SendLine(strings.Repeat("x", 9<<20))
	for says, arguments := range map[string]harness.Object{
		"is required": nil, "must be a string": {"prompt": 1}, "is blank": {"prompt": " \n"},
		"unknown field": {"prompt": "x", "cwd": "/"}, "65536": {"prompt": strings.Repeat("x", 65537)},
		"Grok id": {"prompt": "x", "model": "other-1"}, "one of": {"prompt": "x", "effort": "max"},
	} {
		check.Text(t, grokrig.AskGrok(t, client, arguments).Text(), "[INVALID_INPUT]", says)
	}
	check.Text(t, grokrig.AskGrok(t, client, harness.Object{"prompt": strings.Repeat("x", 65536)}).Text(), standin.Greeting)
	others := client.Others()
	if len(others) != 2 || len(model.Prompts()) != 1 {
		t.Fatalf("got %d refusals and %d prompts, want 2 and 1", len(others), len(model.Prompts()))
	}
	check.Text(t, fmt.Sprint(others[0].Error, others[1].Error), "-32700", "4 MiB")
}

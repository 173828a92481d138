package tests

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// signedIn returns a user whose Grok gives these replies.
func signedIn(t *testing.T, replies ...standin.Reply) (*harness.Home, *standin.Server) {
	home := harness.NewHome(t)
	return home, home.UseGrok(harness.Binary(t, harness.StandInGrok), replies...)
}

func askGrok(t *testing.T, client *harness.Client, arguments harness.Object) harness.Result {
	t.Helper()
	result, err := client.Call(t.Context(), "grok_ask", arguments)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in %.2000q", part, got)
		}
	}
}

var hello = harness.Object{"prompt": "private question"}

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
			home, model := signedIn(t, tc.reply)
			if tc.reply.Ending == standin.Stalled {
				home.Setenv("GROK_MCP_IDLE_TIMEOUT_MS", "3000")
			}
			client := home.Serve(harness.Options{})
			result := askGrok(t, client, hello)
			wantText(t, result.Text()+fmt.Sprint(result.Structured), tc.says...)
			if result.IsError != tc.fails || len(model.Prompts()) != 1 || !model.Saw("private question") || len(runDirs(home)) > 0 {
				t.Errorf("got %+v after %d prompts, leaving %v", result, len(model.Prompts()), runDirs(home))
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
	home, model := signedIn(t, standin.Reply{Ending: standin.Stalled})
	client := home.Serve(harness.Options{})
	for id := range 4 {
		client.SendLine(fmt.Sprintf(`{"jsonrpc":"2.0","id":"%d","method":"tools/call","params":{"name":"grok_ask","arguments":{"prompt":"x"}}}`, id))
	}
	harness.Eventually(t, "four runs", func() bool { return len(model.Prompts()) == 4 })
	wantText(t, askGrok(t, client, hello).Text(), "[BUSY]")
	model.Script(standin.Reply{Text: "free"})
	client.Notify("notifications/cancelled", harness.Object{"requestId": "0"})
	harness.Eventually(t, "a free place", func() bool { return !askGrok(t, client, hello).IsError })
}

func TestServerOutlivesBadInput(t *testing.T) {
	t.Parallel()
	home, model := signedIn(t)
	client := home.Serve(harness.Options{Version: harness.Legacy})
	client.SendLine("{not json")
	client.SendLine(strings.Repeat("x", 9<<20))
	for says, arguments := range map[string]harness.Object{
		"is required": nil, "must be a string": {"prompt": 1}, "is blank": {"prompt": " \n"},
		"unknown field": {"prompt": "x", "cwd": "/"}, "65536": {"prompt": strings.Repeat("x", 65537)},
		"Grok id": {"prompt": "x", "model": "other-1"}, "one of": {"prompt": "x", "effort": "max"},
	} {
		wantText(t, askGrok(t, client, arguments).Text(), "[INVALID_INPUT]", says)
	}
	wantText(t, askGrok(t, client, harness.Object{"prompt": strings.Repeat("x", 65536)}).Text(), standin.Greeting)
	others := client.Others()
	if len(others) != 2 || len(model.Prompts()) != 1 {
		t.Fatalf("got %d refusals and %d prompts, want 2 and 1", len(others), len(model.Prompts()))
	}
	wantText(t, fmt.Sprint(others[0].Error, others[1].Error), "-32700", "4 MiB")
}

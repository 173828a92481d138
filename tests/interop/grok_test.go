package interop

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// mustAsk asks through MCP and expects the stand-in's greeting. It may be
// called from any goroutine.
func mustAsk(t *testing.T, server *harness.Client, prompt string) {
	t.Helper()
	result, err := server.Call(t.Context(), "grok_ask", harness.Object{"prompt": prompt})
	if err != nil || result.Structured["text"] != standin.Greeting {
		t.Errorf("asking %.40q: %v %s", prompt, err, result.Text())
	}
}

func TestShortAskSendsLittleAndOffersNoTool(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	model := home.UseGrok(grokBinary(t))
	mustAsk(t, home.Serve(harness.Options{}), "Say hello.")

	prompts := model.Prompts()
	if len(prompts) != 1 || !strings.Contains(prompts[0].Text, "Say hello.") {
		t.Fatalf("want the prompt once, got %d model calls", len(prompts))
	}
	if len(prompts[0].Tools) != 0 {
		t.Errorf("offered %v", prompts[0].Tools)
	}
	sent := model.BytesReceived()
	t.Logf("sent %d bytes", sent)
	if sent > 4000 {
		t.Errorf("sent %d bytes, want at most 4000", sent)
	}
}

func TestSlashCommandsReachTheModelAsText(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	model := home.UseGrok(grokBinary(t))
	server := home.Serve(harness.Options{})
	for i, prompt := range []string{"/always-approve on", "/compact", "\n /session-info"} {
		mustAsk(t, server, prompt)
		if prompts := model.Prompts(); len(prompts) != i+1 || !strings.Contains(prompts[i].Text, prompt) {
			t.Fatalf("%q did not reach the model", prompt)
		}
	}
}

func TestConcurrentAsksShareOneRefreshedLogin(t *testing.T) {
	for _, layout := range []string{"file", "symlink"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			model := home.UseGrok(grokBinary(t))
			login := harness.AuthFile
			if layout == "symlink" {
				login = "dotfiles/grok.json"
				os.Remove(home.Path(harness.AuthFile))
				if err := os.Symlink(home.Path(login), home.Path(harness.AuthFile)); err != nil {
					t.Fatal(err)
				}
			}
			home.WriteFile(login, string(model.Login(time.Now().Add(-time.Hour))))

			// No answer leaves until all four runs are waiting for one.
			release := make(chan struct{})
			model.Respond(func(standin.Request) standin.Reply {
				select {
				case <-release:
				case <-t.Context().Done():
				}
				return standin.Reply{Text: standin.Greeting}
			})
			server := home.Serve(harness.Options{})
			var asks sync.WaitGroup
			t.Cleanup(asks.Wait)
			for i := range 4 {
				asks.Go(func() { mustAsk(t, server, fmt.Sprint("Question ", i)) })
			}
			harness.Eventually(t, "four prompts at once", func() bool { return len(model.Prompts()) >= 4 || t.Failed() })
			close(release)
			asks.Wait()

			if granted, refused := model.Refreshes(); granted != 1 || refused != 0 {
				t.Errorf("%d refreshes granted and %d refused, want 1 and 0", granted, refused)
			}
			if !strings.Contains(home.ReadFile(login), model.RefreshToken()) {
				t.Error("the user's file lacks the rotated token")
			}
		})
	}
}

// The tests that need only Go trust the stand-in CLI, so it must lead the
// product to the same verdict as the real one.
func TestStandInCLIAgreesWithTheRealOne(t *testing.T) {
	for name, reply := range map[string]standin.Reply{
		"answer":       {Text: standin.Greeting, CostTicks: 1_200_000},
		"truncated":    {Text: "Cut off", Ending: standin.Truncated},
		"refused":      {Text: "I cannot", Ending: standin.Refused},
		"disconnected": {Text: "Partial", Ending: standin.Disconnected},
		"empty":        {},
		"other model":  {Text: standin.Greeting, Model: "other-model-1"},
		"no credit":    {Status: http.StatusPaymentRequired},
		"rate limit":   {Status: http.StatusTooManyRequests},
		"server error": {Status: http.StatusInternalServerError},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := func(cli string) string {
				home := harness.NewHome(t)
				model := home.UseGrok(cli, reply)
				result, err := home.Serve(harness.Options{}).Call(t.Context(), "grok_ask", harness.Object{"prompt": "Say hello."})
				if err != nil {
					t.Fatal(err)
				}
				if got := len(model.Prompts()); got != 1 {
					t.Errorf("%s made %d model calls, want 1", cli, got)
				}
				if result.IsError {
					return result.Text()
				}
				delete(result.Structured, "elapsed_ms")
				return fmt.Sprint(result.Structured)
			}
			verdicts := []string{verdict(grokBinary(t)), verdict(harness.Binary(t, harness.StandInGrok))}
			t.Log(verdicts[0])
			if verdicts[0] != verdicts[1] {
				t.Errorf("real CLI: %s\nstand-in: %s", verdicts[0], verdicts[1])
			}
		})
	}
}

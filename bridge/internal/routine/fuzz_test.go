package routine

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
)

// Whatever is accepted must be safe to call, and must load again once it is saved.
func FuzzPastedWebhook(f *testing.F) {
	f.Add(`POST to "https://example.invalid/hook"`, "Authorization: Bearer made-up")
	f.Add("http://127.0.0.1:1/a%20b", "Bearer Bearer :x")
	f.Add("http://localhost.example.invalid/", "a\r\nX-Other: b")
	f.Fuzz(func(t *testing.T, url, key string) {
		bot, err := newBot("a", url, plain.NewSecret(key))
		if err != nil {
			return
		}
		req, err := http.NewRequest(http.MethodPost, bot.url, nil)
		if err != nil {
			t.Fatalf("%q cannot be called", bot.url)
		}
		ip, _ := netip.ParseAddr(req.URL.Hostname())
		if req.URL.Scheme != "https" && !ip.IsLoopback() && !strings.EqualFold(req.URL.Hostname(), "localhost") || strings.ContainsAny(bot.key.Reveal(), " \r\n") {
			t.Errorf("accepted %q and %q", bot.url, bot.key.Reveal())
		}
		if again, err := newBot("a", bot.url, bot.key); err != nil || again.url != bot.url {
			t.Errorf("%q and %q load as %q, %v", bot.url, bot.key.Reveal(), again.url, err)
		}
	})
}

func FuzzWebhookAnswer(f *testing.F) {
	f.Add(uint16(200), `{"success":true}`)
	f.Add(uint16(400), `{"success":true,"error":"canary is disabled"}`)
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		certainlyNoRun, failure := Bot{}.classifyResponse(int(status), []byte(body+" "))
		var answer struct{ Success bool }
		switch began := status == 200 && json.Unmarshal([]byte(body), &answer) == nil && answer.Success; {
		case began != (failure == nil):
			t.Errorf("a run began: %t, but got %v", began, failure)
		case certainlyNoRun && (status < 300 || status >= 500):
			t.Error("that counts as certain")
		case failure != nil && strings.Contains(failure.Detail, "canary"):
			t.Error("the answer's text is passed on")
		}
	})
}

package ask

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// Each stream takes half as long again as the idle limit to finish its first
// event, and is never silent for more than a twentieth of the limit.
func TestAnyByteFromTheServiceHoldsOffTheIdleLimit(t *testing.T) {
	t.Parallel()
	const pause, pieces = 100 * time.Millisecond, 30
	const answer = `data: {"type":"response.output_text.delta","delta":"Still here."}` + "\n\n" +
		`data: {"type":"response.completed","response":{"model":"grok-4.6"}}` + "\n\n"
	for name, stream := range map[string][]string{
		"comments":   append(slices.Repeat([]string{": keep-alive\n\n"}, pieces), answer),
		"slow event": strings.SplitN(answer, "", pieces+1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				for _, piece := range stream {
					time.Sleep(pause)
					io.WriteString(w, piece)
					http.NewResponseController(w).Flush()
				}
			}))
			defer service.Close()
			home := harness.NewHome(t)
			home.UseAPI()
			home.Setenv("GROK_BASE_URL", service.URL)
			home.Setenv("GROK_MCP_IDLE_TIMEOUT_MS", "2000")
			if out := home.Run("ask", "Are you there?"); out.Stdout != "Still here.\n" {
				t.Errorf("got %+v", out)
			}
		})
	}
}

package bench

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// Ours is the refusal of an input just past its limit, and the baseline is one
// near the limit being served. The target is a ratio under 1.
func BenchmarkPastALimit(b *testing.B) {
	home := harness.NewHome(b)
	_, err := home.NewRig(gateway.Bot{ID: "ada", Name: "Ada"}).Pair()
	harness.Must(b, err)
	server := home.Serve(harness.Options{})

	var files []string
	for n := range 101 {
		files = append(files, fmt.Sprintf("file%d.txt", n))
	}
	past := func(limit int) string { return strings.Repeat("x", limit+1) }
	for _, input := range []struct {
		name, tool string
		arguments  harness.Object
		limit      string // as the refusal names it
		served     func(b *testing.B, size int) load
		size       int
	}{
		{"prompt", "grok_ask", harness.Object{"prompt": past(65536)}, "65536", promptLoad, 65000},
		{"message", "grok_send_bot_message", harness.Object{"bot_id": "ada", "message": past(65536)}, "65536", messageLoad, 65000},
		{"focus", "grok_review", harness.Object{"focus": past(8192)}, "8192", focusLoad, 8000},
		{"files", "grok_consult", harness.Object{"question": "Why?", "files": files}, "100", filesLoad, 100},
		{"line", "grok_ask", harness.Object{"prompt": past(4 << 20)}, "4 MiB", lineLoad, 4_000_000},
	} {
		b.Run(input.name, func(b *testing.B) {
			refuse := func() {
				result, err := server.Call(b.Context(), input.tool, input.arguments)
				if said := fmt.Sprint(err, result.Text()); err == nil && !result.IsError || !strings.Contains(said, input.limit) {
					b.Fatalf("%s was not refused for its limit: %.500s", input.name, said)
				}
			}
			compare(b, "ms", timed(refuse), timed(input.served(b, input.size).handle))
		})
	}
}

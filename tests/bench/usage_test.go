package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// Ours is `usage` over a year of 100,000 calls, and the baseline is over 10,000.
// The targets are a ratio under 10.5, and a peak under 32 MiB.
func BenchmarkUsage(b *testing.B) {
	binary := harness.Binary(b, harness.Server)
	peak := 0.0
	usageOver := func(calls int) func() float64 {
		home := harness.NewHome(b)
		home.WriteFile(".local/state/codex-grok-mcp/usage.jsonl", yearOfCalls(calls))
		return func() float64 {
			start := time.Now()
			out, peakMiB := runMetered(b, home.Command(binary, "usage", "--json"))
			elapsed := millisecondsSince(start)
			if !strings.Contains(out.Stdout, strconv.Itoa(calls*1234)) {
				b.Fatalf("usage: %.500s %s", out.Stdout, out.Stderr)
			}
			peak = max(peak, peakMiB)
			return elapsed
		}
	}
	compare(b, "ms", usageOver(100_000), usageOver(10_000))
	b.ReportMetric(peak, "peak-MiB")
}

func yearOfCalls(calls int) string {
	const start, year = 1_767_225_600, 365 * 24 * 3600
	const line = `{"version":1,"time":%d,"kind":%q,"model":"grok-4.%d","usage":{"input_tokens":1234,` +
		`"cached_input_tokens":200,"output_tokens":300,"reasoning_tokens":50,"total_tokens":1534},"cost_usd":0.0123}`
	kinds := []string{"ask", "consult", "review"}
	var ledger strings.Builder
	for n := range calls {
		fmt.Fprintf(&ledger, "\n"+line+"\n", start+n*(year/calls), kinds[n%3], 5+n%2)
	}
	return ledger.String()
}

package bench

import (
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// The baseline is the CLI run directly, and the target is under 10 ms added.
// The stand-in CLI takes milliseconds, so the difference is not lost in noise.
func BenchmarkAskOverhead(b *testing.B) {
	const prompt = "Say hello."
	home := harness.NewHome(b)
	home.UseGrok(harness.Binary(b, harness.StandInGrok))
	promptFile := home.WriteFile("prompt.txt", prompt)
	binary := harness.Binary(b, harness.Server)

	timeCommand := func(b *testing.B, want, program string, args ...string) func() float64 {
		return func() float64 {
			start := time.Now()
			run := harness.Run(b, home.Command(program, args...))
			elapsed := millisecondsSince(start)
			if run.Code != 0 || !strings.Contains(run.Stdout, want) {
				b.Fatalf("%s: %+v", program, run)
			}
			return elapsed
		}
	}
	cliAlone := func(b *testing.B) func() float64 {
		return timeCommand(b, "end_turn", home.Path("bin/grok"), "--prompt-file", promptFile)
	}

	b.Run("command", func(b *testing.B) {
		compare(b, "ms", timeCommand(b, standin.Greeting, binary, "ask", prompt), cliAlone(b))
	})
	server := home.Serve(harness.Options{})
	b.Run("tool", func(b *testing.B) {
		compare(b, "ms", func() float64 {
			start := time.Now()
			result, err := server.Call(b.Context(), "grok_ask", harness.Object{"prompt": prompt})
			elapsed := millisecondsSince(start)
			if err != nil || result.Structured["text"] != standin.Greeting {
				b.Fatalf("grok_ask: %v %s", err, result.Text())
			}
			return elapsed
		}, cliAlone(b))
	})
}

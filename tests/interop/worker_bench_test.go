package interop

import (
	"fmt"
	"slices"
	"testing"

	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

// BenchmarkGoRelayAgainstWorker measures the two relays in turn, so that a change
// in the machine's load falls on both. The ratio is Go's median to the Worker's.
func BenchmarkGoRelayAgainstWorker(b *testing.B) {
	goURL, workerURL := startGoRelay(b), startWorker(b, workerToken, "").URL

	compare := func(name, unit string, measure func(b *testing.B, url string) float64) {
		b.Run(name, func(b *testing.B) {
			// The first runs pay for cold caches and for compiling the JavaScript.
			measure(b, goURL)
			measure(b, workerURL)
			var onGo, onWorker []float64
			for b.Loop() {
				onGo = append(onGo, measure(b, goURL))
				onWorker = append(onWorker, measure(b, workerURL))
			}
			slices.Sort(onGo)
			slices.Sort(onWorker)
			middle := len(onGo) / 2
			b.ReportMetric(0, "ns/op") // hides the time for both together
			b.ReportMetric(onGo[middle], "go-"+unit)
			b.ReportMetric(onWorker[middle], "worker-"+unit)
			b.ReportMetric(onGo[middle]/onWorker[middle], "ratio")
		})
	}
	compare("latency", "µs", func(b *testing.B, url string) float64 {
		return conformance.Latency(b, url, workerMaster).Seconds() * 1e6
	})
	compare("throughput", "msg/s", func(b *testing.B, url string) float64 {
		return conformance.MessagesPerSecond(b, url, workerMaster)
	})
}

func startGoRelay(b *testing.B) (url string) {
	home := harness.NewHome(b)
	home.Setenv("RELAY_ACCESS_TOKEN", workerToken)
	cmd := home.Command(harness.Binary(b, harness.Relay), "--listen", "127.0.0.1:0")
	stderr, err := cmd.StderrPipe()
	harness.Must(b, err)
	harness.Must(b, cmd.Start())
	b.Cleanup(func() { cmd.Wait() })
	_, err = fmt.Fscanf(stderr, "codex-grok-relay: listening on %s", &url)
	harness.Must(b, err)
	return url
}

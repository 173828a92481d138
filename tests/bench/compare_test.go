// Package bench measures the built binaries. Each figure comes with a baseline
// from the same run and their ratio, which carries over between machines where
// the figure itself does not. Run it with `make bench [BENCH=regexp]`.
package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// compare takes the two measurements in turn, so that a change in the machine's
// load falls on both. It reports their medians, the difference and the ratio.
func compare(b *testing.B, unit string, ours, baseline func() float64) (ratio float64) {
	// The first runs pay for cold caches.
	ours()
	baseline()

	var ourSamples, baseSamples []float64
	for b.Loop() {
		ourSamples = append(ourSamples, ours())
		baseSamples = append(baseSamples, baseline())
	}
	our, base := median(ourSamples), median(baseSamples)
	b.ReportMetric(0, "ns/op") // hides the time for both together
	b.ReportMetric(our, "ours-"+unit)
	b.ReportMetric(base, "baseline-"+unit)
	b.ReportMetric(our-base, "added-"+unit)
	b.ReportMetric(our/base, "ratio")
	return our / base
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func millisecondsSince(start time.Time) float64 {
	return time.Since(start).Seconds() * 1000
}

// runMetered runs a command that must succeed, and returns the most that it had resident.
func runMetered(b *testing.B, cmd *exec.Cmd) (out harness.Outcome, peakMiB float64) {
	report := filepath.Join(b.TempDir(), "peak")
	cmd.Path = harness.Binary(b, "codex-grok-mcp/tests/bench/peak")
	cmd.Args = append([]string{cmd.Path, report}, cmd.Args...)
	if out = harness.Run(b, cmd); out.Code != 0 {
		b.Fatalf("%q: %+v", cmd.Args[2:], out)
	}
	written, err := os.ReadFile(report)
	harness.Must(b, err)
	kib, err := strconv.ParseFloat(string(written), 64)
	harness.Must(b, err)
	return out, kib / 1024
}

package bench

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

// startRelay runs the binary with nothing in front of it.
func startRelay(b *testing.B) (url string, master []byte, pid int) {
	master = make([]byte, relay.MasterSize)
	rand.Read(master)
	home := harness.NewHome(b)
	home.Setenv("RELAY_ACCESS_TOKEN", base64.RawURLEncoding.EncodeToString(master))
	cmd := home.Command(harness.Binary(b, harness.Relay), "--listen", "127.0.0.1:0")
	stderr, err := cmd.StderrPipe()
	harness.Must(b, err)
	harness.Must(b, cmd.Start())
	b.Cleanup(func() { cmd.Wait() }) // the home has stopped it by then
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	url, ok := strings.CutPrefix(strings.TrimSpace(line), "codex-grok-relay: listening on ")
	if !ok {
		b.Fatalf("the relay said %q", line)
	}
	return url, master, cmd.Process.Pid
}

// The target is under 300 MiB. Every channel is used before the measurement, so
// that its stacks have grown, and after it, to show that it was still held.
// Each of the two processes needs over 10,000 file descriptors.
func BenchmarkRelayIdleChannels(b *testing.B) {
	const channels, targetMiB = 5000, 300
	url, master, pid := startRelay(b)
	empty := residentMiB(b, pid)
	uses := make([]func(), channels)
	for i := range uses {
		uses[i] = conformance.OpenChannel(b, url, master)
		uses[i]()
	}
	var full float64
	for b.Loop() {
		full = max(full, residentMiB(b, pid))
	}
	for _, use := range uses {
		use()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(full, "ours-MiB")
	b.ReportMetric(empty, "empty-MiB")
	b.ReportMetric((full-empty)*1024/channels, "KiB/channel")
	if full >= targetMiB {
		b.Errorf("%d channels take %.0f MiB; the target is under %d", channels, full, targetMiB)
	}
}

package bench

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

const bareResponder = "codex-grok-mcp/tests/bench/bare"

// The target is a ratio of at most 1.35.
func BenchmarkSpawnToToolsList(b *testing.B) {
	home := harness.NewHome(b)
	measure := func(binary string) func() float64 {
		return func() float64 {
			server, elapsed := listTools(b, home.Command(binary))
			server.Close()
			return elapsed
		}
	}
	compare(b, "ms", measure(harness.Binary(b, harness.Server)), measure(harness.Binary(b, bareResponder)))
}

// The target is under 8 MiB. Most of the figure is pages of the binary, and how many
// the kernel maps at once depends on how the file was written. So it is measured both
// on a copy made as `make install` does, and on the file that the compiler left.
func BenchmarkResidentMemory(b *testing.B) {
	home := harness.NewHome(b)
	measure := func(binary string) func() float64 {
		return func() float64 {
			server, _ := listTools(b, home.Command(binary))
			defer server.Close()
			return residentMiB(b, server.Process().Pid)
		}
	}
	ours, bare := harness.Binary(b, harness.Server), harness.Binary(b, bareResponder)
	b.Run("installed", func(b *testing.B) {
		compare(b, "MiB", measure(install(b, ours)), measure(install(b, bare)))
	})
	b.Run("built", func(b *testing.B) { compare(b, "MiB", measure(ours), measure(bare)) })
}

func install(b *testing.B, binary string) string {
	installed := filepath.Join(b.TempDir(), filepath.Base(binary))
	harness.Must(b, exec.Command("install", "-m", "755", binary, installed).Run())
	return installed
}

// listTools opens a server as Codex does, and times that until the tool list
// has arrived. Parsing it is the client's time.
func listTools(b *testing.B, cmd *exec.Cmd) (server *harness.Client, milliseconds float64) {
	start := time.Now()
	server, err := harness.Start(cmd, harness.Options{})
	if err != nil {
		b.Fatal(err)
	}
	if _, err := server.Open(b.Context()); err != nil {
		b.Fatal(err)
	}
	reply, err := server.Request(b.Context(), "tools/list", nil)
	milliseconds = server.LastArrival().Sub(start).Seconds() * 1000

	var list struct{ Tools []harness.Tool }
	if err != nil || json.Unmarshal(reply, &list) != nil || len(list.Tools) == 0 {
		b.Fatalf("tools/list: %v %s", err, reply)
	}
	return server, milliseconds
}

func residentMiB(b *testing.B, pid int) float64 {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		b.Fatal(err)
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	if err != nil {
		b.Fatal(err)
	}
	return kib / 1024
}

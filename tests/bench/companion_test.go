package bench

import (
	"encoding/json"
	"os"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// The target is under 8 MB.
func BenchmarkCompanionSize(b *testing.B) {
	measure := func(binary string) func() float64 {
		return func() float64 {
			info, err := os.Stat(binary)
			harness.Must(b, err)
			return float64(info.Size()) / 1e6
		}
	}
	compare(b, "MB", measure(harness.Binary(b, harness.Companion)), measure(harness.Binary(b, bareResponder)))
}

// The target is under 15 MiB. The companion is connected, and has served one call.
func BenchmarkCompanionIdleMemory(b *testing.B) {
	home := harness.NewHome(b)
	rig := home.NewRig(gateway.Bot{ID: "ada", Name: "Ada"})
	_, err := rig.Pair()
	harness.Must(b, err)
	companion := func() float64 {
		harness.Must(b, rig.StartCompanion())
		if out := home.Run("bots", "list"); out.Code != 0 {
			b.Fatalf("%+v", out)
		}
		cmd, err := rig.InVM("status")
		harness.Must(b, err)
		var status struct{ PID int }
		harness.Must(b, json.Unmarshal([]byte(harness.Run(b, cmd).Stdout), &status))
		return residentMiB(b, status.PID)
	}
	bare := func() float64 {
		server, _ := listTools(b, home.Command(harness.Binary(b, bareResponder)))
		defer server.Close()
		return residentMiB(b, server.Process().Pid)
	}
	compare(b, "MiB", companion, bare)
}

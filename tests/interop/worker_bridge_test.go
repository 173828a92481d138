package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestWorkerCarriesTheRealBinaries(t *testing.T) {
	t.Parallel()
	bots := []gateway.Bot{{ID: "ada", Name: "Ada"}, {ID: "bob", Name: "Bob"}, {ID: "cy", Name: "Cy"}}
	home := harness.NewHome(t)
	rig := home.NewRig(bots...)
	rig.Gateway.SetReply(func(d gateway.Delivery) string { return "answer from " + d.BotID })
	w := startWorker(t, rig.Master, "worker_probe.js")
	moveToWorker(t, rig, w)
	harness.Must(t, rig.StartCompanion())

	// Each Bot has a server process of its own, and all share the pairing.
	servers := map[string]*harness.Client{}
	for _, bot := range bots {
		servers[bot.ID] = home.Serve(harness.Options{})
	}
	rounds := 0
	converse := func() {
		rounds++
		var all sync.WaitGroup
		for bot, server := range servers {
			all.Go(func() { converseOnSession(t, server, bot) })
		}
		all.Wait()
		if got := len(rig.Gateway.Deliveries()); got != rounds*len(bots) {
			t.Fatalf("%d deliveries after round %d", got, rounds)
		}
	}

	converse()
	hibernate()
	converse()
	if got := w.rebuilds(); got == 0 {
		t.Error("the channel never hibernated")
	}
	if log := rig.Companion.Log(); strings.Count(log, "relay: connected") != 1 {
		t.Errorf("the companion lost its socket:\n%s", log)
	}

	rig.Companion.Kill()
	harness.Must(t, rig.StartCompanion())
	converse()
}

// moveToWorker pairs on the Go relay and then changes only the address.
func moveToWorker(t *testing.T, rig *harness.Rig, w worker) {
	_, err := rig.Pair()
	harness.Must(t, err)
	rig.StopRelay()
	changeRelayAddress(t, rig, w.URL)
}

// changeRelayAddress points both ends of a new pairing at url.
func changeRelayAddress(t *testing.T, rig *harness.Rig, url string) {
	for _, home := range []string{rig.Workstation, rig.VM} {
		path := filepath.Join(home, harness.PairingFile)
		pairing, err := os.ReadFile(path)
		harness.Must(t, err)
		moved := strings.Replace(string(pairing), strings.TrimPrefix(rig.Tap.URL(), "http"), strings.TrimPrefix(url, "http"), 1)
		harness.Must(t, os.WriteFile(path, []byte(moved), 0o600))
	}
}

func converseOnSession(t *testing.T, server *harness.Client, bot string) {
	// The largest legal message, which JSON escaping spreads over several parts.
	message := "x" + strings.Repeat(`"`, 65535)
	for _, c := range []struct {
		tool      string
		arguments harness.Object
		want      string
	}{
		{"grok_bridge_status", nil, `"link_mode":"session"`},
		{"grok_send_bot_message", harness.Object{"bot_id": bot, "message": message}, `"accepted":true`},
		{"grok_read_bot", harness.Object{"bot_id": bot, "limit": 1}, fmt.Sprintf(`"text":"answer from %s"`, bot)},
	} {
		result, err := server.Call(t.Context(), c.tool, c.arguments)
		if err != nil || !strings.Contains(jsonText(result.Structured), c.want) {
			t.Errorf("%s for %s: %v, %.500s; want %s", c.tool, bot, err, result.Text(), c.want)
		}
	}
}

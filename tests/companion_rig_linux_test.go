package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// The companion's files, inside the VM's home.
const (
	leaseFile        = harness.PairingFile + ".lock"
	restrictionsFile = ".config/codex-grok-mcp/restrictions.json"
	companionLogFile = ".local/state/codex-grok-mcp/companion.log"
)

// background is a paired bridge whose companion is run by start and stop.
type background struct{ *bridged }

func pairedVM(t *testing.T, kind relayKind) background {
	t.Helper()
	b := background{unpairedBridge(t)}
	b.Tap.StripSubprotocols(kind == classicRelay)
	var err error
	b.code, err = b.Pair()
	harness.Must(t, err)
	b.client = b.home.Serve(harness.Options{})
	t.Cleanup(func() {
		b.command("stop")
		if t.Failed() {
			log, _ := os.ReadFile(b.path(companionLogFile))
			t.Logf("companion.log:\n%.4000s", log)
		}
	})
	return b
}

func (b background) path(name string) string { return filepath.Join(b.VM, name) }

func (b background) read(name string) string {
	b.t.Helper()
	return fileText(b.t, b.path(name))
}

func (b background) write(name, content string) {
	b.t.Helper()
	harness.Must(b.t, os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	harness.Must(b.t, os.WriteFile(b.path(name), []byte(content), 0o600))
}

func (b background) command(args ...string) harness.Outcome {
	b.t.Helper()
	return harness.Run(b.t, b.inVM(args...))
}

type companionStatus struct {
	Running                 bool
	PID                     int
	Version, Relay, Gateway string
	Restrictions, Hardening json.RawMessage
	LastSend                time.Time `json:"last_send"`
	LastError               string    `json:"last_error"`
}

// report runs a command that must succeed and print a status.
func (b background) report(args ...string) (status companionStatus) {
	b.t.Helper()
	out := b.command(args...)
	if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &status) != nil {
		b.t.Fatalf("%q: %+v", args, out)
	}
	return status
}

func (b background) awaitStatus(what string, holds func(companionStatus) bool) (status companionStatus) {
	b.t.Helper()
	harness.Eventually(b.t, what, func() bool { status = b.report("status"); return holds(status) })
	return status
}

func (b background) wantServing() {
	b.t.Helper()
	b.ok("grok_list_bots", nil, `{"bot_count":2}`)
}

// crash kills a companion that the test started.
func (b background) crash(pid int) {
	b.t.Helper()
	if pid <= 0 {
		b.t.Fatal("no companion runs")
	}
	harness.Must(b.t, syscall.Kill(pid, syscall.SIGKILL))
	harness.Eventually(b.t, "the crash", func() bool { return !processLives(pid) })
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}

// procStat returns the fields of /proc/PID/stat from the third, the state, on.
func procStat(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
}

func processLives(pid int) bool {
	stat := procStat(pid)
	return len(stat) > 0 && stat[0] != "Z"
}

package botrig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

// The companion's files, inside the VM's home.
const (
	LeaseFile        = harness.PairingFile + ".lock"
	RestrictionsFile = ".config/codex-grok-mcp/restrictions.json"
	CompanionLogFile = ".local/state/codex-grok-mcp/companion.log"
)

// Background is a paired bridge whose companion is run by start and stop.
type Background struct{ *Bridge }

// PairedVM returns a paired Background, whose companion has yet to be started.
func PairedVM(t *testing.T, kind RelayKind) Background {
	t.Helper()
	b := Background{UnpairedBridge(t)}
	b.Tap.StripSubprotocols(kind == ClassicRelay)
	var err error
	b.Code, err = b.Pair()
	harness.Must(t, err)
	b.Client = b.Home.Serve(harness.Options{})
	t.Cleanup(func() {
		b.Command("stop")
		if t.Failed() {
			log, _ := os.ReadFile(b.Path(CompanionLogFile))
			t.Logf("companion.log:\n%.4000s", log)
		}
	})
	return b
}

func (b Background) Path(name string) string { return filepath.Join(b.VM, name) }

func (b Background) Read(name string) string {
	b.T.Helper()
	return machine.FileText(b.T, b.Path(name))
}

func (b Background) Write(name, content string) {
	b.T.Helper()
	harness.Must(b.T, os.MkdirAll(filepath.Dir(b.Path(name)), 0o700))
	harness.Must(b.T, os.WriteFile(b.Path(name), []byte(content), 0o600))
}

func (b Background) Command(args ...string) harness.Outcome {
	b.T.Helper()
	return harness.Run(b.T, b.CommandInVM(args...))
}

type CompanionStatus struct {
	Running                 bool
	PID                     int
	Version, Relay, Gateway string
	Restrictions, Hardening json.RawMessage
	LastSend                time.Time `json:"last_send"`
	LastError               string    `json:"last_error"`
}

// Report runs a command that must succeed and print a status.
func (b Background) Report(args ...string) (status CompanionStatus) {
	b.T.Helper()
	out := b.Command(args...)
	if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &status) != nil {
		b.T.Fatalf("%q: %+v", args, out)
	}
	return status
}

func (b Background) AwaitStatus(what string, holds func(CompanionStatus) bool) (status CompanionStatus) {
	b.T.Helper()
	harness.Eventually(b.T, what, func() bool { status = b.Report("status"); return holds(status) })
	return status
}

func (b Background) WantServing() {
	b.T.Helper()
	b.OK("grok_list_bots", nil, `{"bot_count":2}`)
}

// Crash kills a companion that the test started.
func (b Background) Crash(pid int) {
	b.T.Helper()
	if pid <= 0 {
		b.T.Fatal("no companion runs")
	}
	harness.Must(b.T, syscall.Kill(pid, syscall.SIGKILL))
	harness.Eventually(b.T, "the crash", func() bool { return !machine.ProcessLives(pid) })
}

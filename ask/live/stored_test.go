package live

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// release11 holds what release 1.1.0 stored for a terminal and for one message.
const release11 = "../../tests/testdata/v1.1/live"

var release11Time = time.Date(2026, 12, 29, 8, 0, 0, 0, time.UTC)

func TestRelease11ReceiptOpens(t *testing.T) {
	const requestID = "00000000-0000-4000-8000-000000000001"
	want := record{
		Version:   recordVersion,
		Receipt:   Receipt{requestID, "follow_up", release11Time, stateAnswered, "end_turn"},
		SessionID: "session-1",
		Digest:    digest("session-1", "follow_up", "Run the tests."),
		LogIndex:  7,
	}
	got, found, err := storeIn(release11).find(requestID)
	if got != want || !found || err != nil {
		t.Errorf("got %+v, %v, %v, want %+v", got, found, err, want)
	}
}

// A terminal outlives an upgrade, so a newer server must find one that 1.1.0 started.
func TestRelease11TerminalIsFound(t *testing.T) {
	stored, err := os.ReadFile(filepath.Join(release11, terminalFile))
	if err != nil {
		t.Fatal(err)
	}
	stateDir := t.TempDir()
	dir := filepath.Join(stateDir, "live", "terminal-1")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	stored = bytes.Replace(stored, []byte("4242"), []byte(strconv.Itoa(os.Getpid())), 1)
	if err := os.WriteFile(filepath.Join(dir, "terminal.json"), stored, 0o600); err != nil {
		t.Fatal(err)
	}
	lock, err := openLocked(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()

	want := terminal{
		Version: terminalVersion, PID: os.Getpid(), Socket: "/tmp/live-1/leader.sock",
		GrokHome: "/home/user/.grok", Started: release11Time, dir: dir,
	}
	if got := terminals(stateDir); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

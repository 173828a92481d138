package live

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const terminalVersion = 1

// Each terminal that Run starts has a directory of its own under dirIn, with these files.
const (
	// terminalFile is the user's consent: only while it is there is the terminal supervised.
	terminalFile = "terminal.json"
	// lockFile is locked by Run for as long as the terminal lives.
	lockFile = "lock"
)

func dirIn(stateDir string) string { return filepath.Join(stateDir, "live") }

// HasBeenUsed reports whether this user has ever started a supervised terminal.
func HasBeenUsed(stateDir string) bool {
	_, err := os.Stat(dirIn(stateDir))
	return err == nil
}

// A terminal is one Grok terminal that Run has started.
type terminal struct {
	Version  int       `json:"version"`
	PID      int       `json:"pid"` // the one that the Grok CLI records for its session
	Socket   string    `json:"socket"`
	GrokHome string    `json:"grok_home"`
	Started  time.Time `json:"started"`

	dir string
}

// terminals returns those that are alive and supervised, oldest first.
func terminals(stateDir string) (all []terminal) {
	entries, _ := os.ReadDir(dirIn(stateDir))
	for _, entry := range entries {
		t := terminal{dir: filepath.Join(dirIn(stateDir), entry.Name())}
		data, _ := os.ReadFile(filepath.Join(t.dir, terminalFile))
		if json.Unmarshal(data, &t) == nil && t.Version == terminalVersion && t.isSupervised() {
			all = append(all, t)
		}
	}
	slices.SortFunc(all, func(a, b terminal) int { return a.Started.Compare(b.Started) })
	return all
}

// isSupervised is false once the terminal has ended, or its user has stopped supervision.
func (t terminal) isSupervised() bool {
	lock, err := os.Open(filepath.Join(t.dir, lockFile))
	if err != nil {
		return false
	}
	defer lock.Close()
	_, err = os.Stat(filepath.Join(t.dir, terminalFile))
	return err == nil && unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) == unix.EWOULDBLOCK
}

// sessionID returns the session that the terminal has open, or "". After /new the
// old one stays in the leader, where a prompt would run out of the user's sight.
func (t terminal) sessionID() string {
	var active []struct {
		SessionID string `json:"session_id"`
		PID       int    `json:"pid"`
	}
	data, _ := os.ReadFile(filepath.Join(t.GrokHome, "active_sessions.json"))
	json.Unmarshal(data, &active) // one that cannot be read names no session
	for _, entry := range slices.Backward(active) {
		if entry.PID == t.PID {
			return entry.SessionID
		}
	}
	return ""
}

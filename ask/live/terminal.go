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

// Each terminal that Run starts has a directory of its own under terminalsDir, with these files.
const (
	// terminalFile is the user's consent: only while it is there is the terminal supervised.
	terminalFile = "terminal.json"
	// lockFile is locked by the keeper for as long as the terminal lives.
	lockFile = "lock"
)

func terminalsDir(stateDir string) string { return filepath.Join(stateDir, "live") }

// HasBeenUsed reports whether this user has ever started a supervised terminal.
func HasBeenUsed(stateDir string) bool {
	_, err := os.Stat(terminalsDir(stateDir))
	return err == nil
}

// A terminal is one Grok terminal that Run has started.
type terminal struct {
	Version  int       `json:"version"`
	PID      int       `json:"pid"` // the Grok CLI, or its launcher
	Socket   string    `json:"socket"`
	GrokHome string    `json:"grok_home"`
	Started  time.Time `json:"started"`

	dir string
}

// terminals returns those that are alive and supervised, oldest first.
func terminals(stateDir string) (all []terminal) {
	entries, _ := os.ReadDir(terminalsDir(stateDir))
	for _, entry := range entries {
		t := terminal{dir: filepath.Join(terminalsDir(stateDir), entry.Name())}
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
	_, err := os.Stat(filepath.Join(t.dir, terminalFile))
	// The keeper holds the lock a moment longer than the terminal lives.
	return err == nil && isLocked(filepath.Join(t.dir, lockFile)) && isRunning(t.PID)
}

func isLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == unix.EWOULDBLOCK
}

func isRunning(pid int) bool { return parentOf(pid) != 0 }

// sessionID returns the session that the terminal has open, or "". After /new the
// old one stays in the leader, where a prompt would run out of the user's sight.
func (t terminal) sessionID() string { return t.activeSession().ID }

// An activeEntry is the Grok CLI's note of which session a process has open.
type activeEntry struct {
	ID  string `json:"session_id"`
	PID int    `json:"pid"`
}

func (t terminal) activeSession() activeEntry {
	var active []activeEntry
	data, _ := os.ReadFile(filepath.Join(t.GrokHome, "active_sessions.json"))
	json.Unmarshal(data, &active) // one that cannot be read names no session
	for _, entry := range slices.Backward(active) {
		if t.includes(entry.PID) {
			return entry
		}
	}
	return activeEntry{}
}

// includes reports whether pid is the terminal's process, or the CLI that a launcher
// started for it. A Grok that the agent's shell runs is in another process group.
func (t terminal) includes(pid int) bool {
	group, err := unix.Getpgid(t.PID)
	for ; err == nil && pid > 1 && pid != t.PID; pid = parentOf(pid) {
		if other, _ := unix.Getpgid(pid); other != group {
			return false
		}
	}
	return pid == t.PID
}

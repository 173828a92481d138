package live

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
)

const terminalVersion = 1

// Each terminal that Run starts has a directory of its own under terminalsDir, with these files.
const (
	// terminalFile is the user's consent. The terminal is supervised only while it exists.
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

// A terminal is one Grok terminal that Run has started. Its JSON is the terminalFile.
//
// The keeper creates the terminal's directory, and removes it when the terminal ends. Once
// the leader is ready it publishes the terminal, by writing the terminalFile, which Stop
// deletes. If a keeper is killed, its lock is released, so the terminal no longer counts as
// supervised, and a later keeper removes the directory once the leader has also gone.
type terminal struct {
	Version  int       `json:"version"`
	PID      int       `json:"pid"` // the Grok CLI, or its launcher
	Socket   string    `json:"socket"`
	GrokHome string    `json:"grok_home"`
	Started  time.Time `json:"started"`

	dir string
}

// terminals returns the terminals that are alive and supervised, oldest first.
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

// isSupervised reports whether the terminal is alive, and its user has not stopped supervision.
func (t terminal) isSupervised() bool {
	_, err := os.Stat(filepath.Join(t.dir, terminalFile))
	// The pid is checked as well as the lock, because the keeper outlives the terminal briefly.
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

// sessionID returns the session that the terminal has open, or "". The leader does not know
// that: after /new it still holds the old session, where a prompt would run unseen by the user.
func (t terminal) sessionID() string { return t.activeSession().ID }

// An activeEntry is the Grok CLI's own record of which session a process has open.
type activeEntry struct {
	ID  string `json:"session_id"`
	PID int    `json:"pid"`
}

func (t terminal) activeSession() activeEntry {
	var active []activeEntry
	data, _ := os.ReadFile(filepath.Join(t.GrokHome, "active_sessions.json"))
	json.Unmarshal(data, &active) // an unreadable file means that no session is open
	for _, entry := range slices.Backward(active) {
		if t.includes(entry.PID) {
			return entry
		}
	}
	return activeEntry{}
}

// includes reports whether pid is the terminal's process, or the Grok CLI that a launcher
// started for it: a descendant in the same process group. That excludes a Grok CLI that the
// agent runs as a shell command, since each command gets a group of its own.
func (t terminal) includes(pid int) bool {
	group, err := unix.Getpgid(t.PID)
	for ; err == nil && pid > 1 && pid != t.PID; pid = parentOf(pid) {
		if other, _ := unix.Getpgid(pid); other != group {
			return false
		}
	}
	return pid == t.PID
}

const terminalDirPrefix = "terminal-"

var errTerminalUnwritable = model.Fail(model.CodeStateUnwritable,
	"The record of the terminal could not be written. "+
		"Check the permissions and free space of the state directory, "+
		"by default ~/.local/state/codex-grok-mcp.")

// create makes the terminal's directory, and returns its lockFile, locked. That file holds the
// socket's path, so that another keeper can clean up if this one is killed.
func (t *terminal) create(stateDir string) (lock *os.File, err error) {
	parent := terminalsDir(stateDir)
	if os.MkdirAll(parent, 0o700) != nil {
		return nil, errTerminalUnwritable
	}
	// Lock the parent, or another keeper could remove the new directory as abandoned.
	creating, err := openLocked(parent, os.O_RDONLY)
	if err != nil {
		return nil, errTerminalUnwritable
	}
	defer creating.Close()
	removeAbandoned(parent)

	if t.dir, err = os.MkdirTemp(parent, terminalDirPrefix); err != nil {
		return nil, errTerminalUnwritable
	}
	if lock, err = openLocked(filepath.Join(t.dir, lockFile), os.O_WRONLY|os.O_CREATE); err != nil {
		os.RemoveAll(t.dir)
		return nil, errTerminalUnwritable
	}
	lock.WriteString(t.Socket) // if the disk is full, publish will report it
	return lock, nil
}

func openLocked(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// removeAbandoned deletes what is left of terminals that have neither keeper nor leader.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		lock := filepath.Join(dir, lockFile)
		if !strings.HasPrefix(entry.Name(), terminalDirPrefix) || isLocked(lock) {
			continue
		}
		if socket, _ := os.ReadFile(lock); socketOwner(string(socket)) == 0 {
			removeSocketDir(string(socket))
			os.RemoveAll(dir)
		}
	}
}

// publish begins supervision. The write need not be atomic, since readers skip invalid JSON.
func (t terminal) publish() error {
	data, _ := json.Marshal(t) // cannot fail for these types
	if os.WriteFile(filepath.Join(t.dir, terminalFile), data, 0o600) != nil {
		return errTerminalUnwritable
	}
	return nil
}

// unpublish ends supervision, and leaves the terminal and its leader as they are.
func (t terminal) unpublish() error {
	err := os.Remove(filepath.Join(t.dir, terminalFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errTerminalUnwritable
	}
	return nil
}

// Purge deletes all receipts and all records of terminals, which ends their supervision.
func Purge(stateDir string) error {
	removeAbandoned(terminalsDir(stateDir))
	return errors.Join(
		os.RemoveAll(terminalsDir(stateDir)),
		os.RemoveAll(string(storeIn(stateDir))),
	)
}

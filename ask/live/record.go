package live

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
)

const terminalDirPrefix = "terminal-"

var errRecordUnwritable = model.Fail(model.CodeStateUnwritable, "The record of the terminal could not be written. Check the permissions and free space of the state directory, by default ~/.local/state/codex-grok-mcp.")

// create makes the terminal's directory and returns its lock, held. The lock's file
// names the socket, for whoever cleans up after a keeper that was killed.
func (t *terminal) create(stateDir string) (lock *os.File, err error) {
	parent := terminalsDir(stateDir)
	if os.MkdirAll(parent, 0o700) != nil {
		return nil, errRecordUnwritable
	}
	// Without this lock, another keeper could take the new directory for abandoned.
	creating, err := openLocked(parent, os.O_RDONLY)
	if err != nil {
		return nil, errRecordUnwritable
	}
	defer creating.Close()
	removeAbandoned(parent)

	if t.dir, err = os.MkdirTemp(parent, terminalDirPrefix); err != nil {
		return nil, errRecordUnwritable
	}
	if lock, err = openLocked(filepath.Join(t.dir, lockFile), os.O_WRONLY|os.O_CREATE); err != nil {
		os.RemoveAll(t.dir)
		return nil, errRecordUnwritable
	}
	lock.WriteString(t.Socket) // on a full disk, publish fails too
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

// publish begins supervision. A reader skips a record that is partly written.
func (t terminal) publish() error {
	data, _ := json.Marshal(t) // plain values
	if os.WriteFile(filepath.Join(t.dir, terminalFile), data, 0o600) != nil {
		return errRecordUnwritable
	}
	return nil
}

// unpublish ends supervision, and leaves the terminal and its leader as they are.
func (t terminal) unpublish() error {
	if err := os.Remove(filepath.Join(t.dir, terminalFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errRecordUnwritable
	}
	return nil
}

// Purge deletes all that is kept about terminals, which ends their supervision.
func Purge(stateDir string) error {
	removeAbandoned(terminalsDir(stateDir))
	return errors.Join(os.RemoveAll(terminalsDir(stateDir)), os.RemoveAll(string(storeIn(stateDir))))
}

package companion

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
)

// An Error is a failed command, as the companion prints it.
type Error struct {
	Name   string `json:"error"`
	Detail string `json:"detail"`
}

func (e *Error) Error() string { return e.Detail }

// TakeLease makes this process the only companion of a configuration directory,
// until it calls release or ends. It never waits for a running companion.
//
// The lease is a flock on a file that is never deleted, so it ends with its
// holder, however that ends. Upstream's companion knows nothing of the flock, so
// the holder publishes upstream's lease file as well. People delete that one by
// hand, so the locked file names its holder too.
func TakeLease(dir string) (release func(), err error) {
	if err := private.MakeDir(dir); err != nil {
		return nil, invalidLease(dir, err)
	}
	lock, err := private.Open(lockPath(dir), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, invalidLease(lockPath(dir), err)
	}
	token := make([]byte, 32)
	rand.Read(token)
	self := leaseRecord{1, os.Getpid(), startID(os.Getpid()), plain.Base64(token)}
	record := append(plain.Marshal(self), '\n')
	if err = takeFlock(lock, dir); err == nil {
		err = publish(record, lock, leasePath(dir))
	}
	if err != nil {
		lock.Close()
		if errors.Is(err, fs.ErrExist) {
			return nil, &Error{"companion_already_running", "A companion is already running on this pairing. Nothing was changed: stop it first, or use `restart`."}
		}
		return nil, invalidLease(leasePath(dir), err)
	}
	return func() {
		if current, _ := private.Read(leasePath(dir), 1024); bytes.Equal(current, record) {
			private.Remove(leasePath(dir))
		}
		lock.Close()
	}, nil
}

// takeFlock fails with fs.ErrExist if another companion has the lock. It waits a
// moment for a lock that has no living holder: a process shows as dead before
// its last thread has let go of its files.
func takeFlock(lock *os.File, dir string) error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if Holder(dir) != 0 || time.Now().After(deadline) {
			return fs.ErrExist
		}
	}
}

func lockPath(dir string) string { return filepath.Join(dir, "companion.lock") }

func leasePath(dir string) string { return pairing.Path(dir) + ".lock" }

func invalidLease(path string, err error) error {
	return &Error{"companion_lease_invalid", path + " cannot be used (" + private.Cause(err) + "). If no companion is running, correct or remove it."}
}

// publish writes record to the locked file and to upstream's lease file at path.
// It fails with fs.ErrExist if upstream's companion may hold that.
func publish(record []byte, lock *os.File, path string) error {
	holder, err := readLease(path)
	if err == nil && holder.mayBeAlive() {
		return fs.ErrExist
	} else if err == nil {
		err = os.Remove(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	if _, err := lock.Write(record); err != nil {
		return err
	}
	return private.Create(path, record)
}

// Holder returns the pid of the running companion, ours or upstream's, or 0. It does
// not try the flock, since holding it even briefly could fail a companion that is starting.
func Holder(dir string) int {
	// The locked file's record outlasts its process, so it counts only with proof.
	if ours, err := readLease(lockPath(dir)); err == nil && ours.isAlive() {
		return ours.PID
	}
	if lease, err := readLease(leasePath(dir)); err == nil && lease.mayBeAlive() {
		return lease.PID
	}
	return 0
}

// leaseRecord names the holder of a lease, in upstream's format. Version 2 of
// that adds keys that do not matter here.
type leaseRecord struct {
	Version    int     `json:"version"`
	PID        int     `json:"pid"`
	StartID    *string `json:"process_start_id"`
	OwnerToken string  `json:"owner_token"`
}

func readLease(path string) (leaseRecord, error) {
	var lease leaseRecord
	data, err := private.Read(path, 1024)
	if err == nil && (json.Unmarshal(data, &lease) != nil || lease.PID < 1 || lease.PID >= 1<<31) {
		err = errors.New("it names no process")
	}
	return lease, err
}

// isAlive is true only with proof: the pid is still the process that wrote it.
func (l leaseRecord) isAlive() bool {
	current := startID(l.PID)
	return current != nil && l.StartID != nil && *current == *l.StartID
}

// mayBeAlive is false only with proof: the pid is gone, or is now another process.
func (l leaseRecord) mayBeAlive() bool {
	if current := startID(l.PID); current != nil && (l.StartID != nil || *current == zombie) {
		return l.isAlive()
	}
	return !errors.Is(unix.Kill(l.PID, 0), unix.ESRCH)
}

// zombie is the start id of a process that has ended and has not been reaped.
const zombie = "zombie"

// startID tells a process from every other that has had its pid, or is nil.
func startID(pid int) *string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// Field 2 is the command's name, which may hold spaces and parentheses.
	const state, startTime = 0, 19 // fields 3 and 22
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if bootErr != nil || statErr != nil || len(fields) <= startTime {
		return nil
	}
	if fields[state] == "Z" {
		return new(zombie)
	}
	return new("linux:" + strings.ToLower(strings.TrimSpace(string(boot))) + ":" + fields[startTime])
}

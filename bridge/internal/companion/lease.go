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
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

// ErrRunning is TakeLease's error while another companion lives.
var ErrRunning = &pairing.Error{Name: "companion_already_running", Detail: "A companion is already running on this pairing. Nothing was changed: stop it first, or use `restart`."}

// A Lease makes its holder the only companion of a configuration directory.
//
// It is a flock on a file that is never deleted, so it ends with its holder,
// however that ends. Upstream's companion knows nothing of the flock, so the
// holder publishes upstream's lease file as well. People delete that one by
// hand, so the locked file names its holder too.
type Lease struct {
	lock      *os.File
	path      string
	published []byte
}

// upstreamLease is the content of upstream's lease file. Its version 2 adds
// keys that do not matter here.
type upstreamLease struct {
	Version    int     `json:"version"`
	PID        int     `json:"pid"`
	StartID    *string `json:"process_start_id"`
	OwnerToken string  `json:"owner_token"`
}

// TakeLease takes the lease. It never waits for a running companion.
func TakeLease(dir string) (*Lease, error) {
	if err := private.MakeDir(dir); err != nil {
		return nil, invalidLease(dir, err)
	}
	lock, err := private.Open(lockPath(dir), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, invalidLease(lockPath(dir), err)
	}
	l := &Lease{lock: lock, path: leasePath(dir)}
	if err = takeFlock(lock, dir); err == nil {
		err = l.publish()
	}
	if err != nil {
		lock.Close()
		if err != ErrRunning {
			err = invalidLease(l.path, err)
		}
		return nil, err
	}
	return l, nil
}

// takeFlock waits a moment for a lock that has no living holder: a process
// shows as dead before its last thread has let go of its files.
func takeFlock(lock *os.File, dir string) error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if Holder(dir) != 0 || time.Now().After(deadline) {
			return ErrRunning
		}
	}
}

func lockPath(dir string) string { return filepath.Join(dir, "companion.lock") }

func leasePath(dir string) string { return pairing.Path(dir) + ".lock" }

// Holder returns the pid of the running companion, ours or upstream's, or 0. It
// leaves the flock alone, as even a test of it could make a starter lose.
func Holder(dir string) int {
	// This record outlasts its process, so it counts only with proof.
	if ours, err := readLease(lockPath(dir)); err == nil && ours.isAlive() {
		return ours.PID
	}
	if lease, err := readLease(leasePath(dir)); err == nil && lease.mayBeAlive() {
		return lease.PID
	}
	return 0
}

func invalidLease(path string, err error) error {
	return &pairing.Error{Name: "companion_lease_invalid", Detail: path + " cannot be used (" + private.Cause(err) + "). If no companion is running, correct or remove it."}
}

func (l *Lease) publish() error {
	holder, err := readLease(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case holder.mayBeAlive():
		return ErrRunning
	default:
		if _, err := private.Remove(l.path); err != nil {
			return err
		}
	}
	token := make([]byte, 32)
	rand.Read(token)
	l.published = append(wire.Marshal(upstreamLease{1, os.Getpid(), startID(os.Getpid()), wire.Base64(token)}), '\n')
	if err := l.lock.Truncate(0); err != nil {
		return err
	}
	if _, err := l.lock.Write(l.published); err != nil {
		return err
	}
	if err = private.Create(l.path, l.published); errors.Is(err, fs.ErrExist) {
		return ErrRunning // upstream's companion came first
	}
	return err
}

// Release gives the lease up.
func (l *Lease) Release() {
	if current, _ := private.Read(l.path, 1024); bytes.Equal(current, l.published) {
		private.Remove(l.path)
	}
	l.lock.Close()
}

func readLease(path string) (upstreamLease, error) {
	var lease upstreamLease
	data, err := private.Read(path, 1024)
	if err == nil && (json.Unmarshal(data, &lease) != nil || lease.PID < 1 || lease.PID >= 1<<31) {
		err = errors.New("it names no process")
	}
	return lease, err
}

func (l upstreamLease) isAlive() bool {
	current := startID(l.PID)
	return current != nil && l.StartID != nil && *current == *l.StartID
}

// mayBeAlive is false only with proof: the pid is gone, or is now another
// process.
func (l upstreamLease) mayBeAlive() bool {
	if current := startID(l.PID); current != nil && (l.StartID != nil || *current == zombie) {
		return l.StartID != nil && *current == *l.StartID
	}
	return !errors.Is(unix.Kill(l.PID, 0), unix.ESRCH)
}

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

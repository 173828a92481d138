package companion

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
)

// errRunning is TakeLease's error while another companion lives.
var errRunning = &pairing.Error{Name: "companion_already_running", Detail: "A companion is already running on this pairing. Nothing was changed: stop it first, or use `restart`."}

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
		if err != errRunning {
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
			return errRunning
		}
	}
}

func lockPath(dir string) string { return filepath.Join(dir, "companion.lock") }

func leasePath(dir string) string { return pairing.Path(dir) + ".lock" }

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
		return errRunning
	default:
		if _, err := private.Remove(l.path); err != nil {
			return err
		}
	}
	token := make([]byte, 32)
	rand.Read(token)
	l.published = append(plain.Marshal(upstreamLease{1, os.Getpid(), startID(os.Getpid()), plain.Base64(token)}), '\n')
	if err := l.lock.Truncate(0); err != nil {
		return err
	}
	if _, err := l.lock.Write(l.published); err != nil {
		return err
	}
	if err = private.Create(l.path, l.published); errors.Is(err, fs.ErrExist) {
		return errRunning // upstream's companion came first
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

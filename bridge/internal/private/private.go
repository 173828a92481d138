// Package private reads and writes files that only their owner may touch.
//
// A file is opened without following a symlink, and its owner and mode are
// checked on the descriptor, so it cannot be swapped between the check and the
// read. A file is written under a temporary name, synced, and then moved into
// place, so a crash leaves the old content or the new and never a part.
package private

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrUnsafe marks a file or directory that someone else could read or change.
var ErrUnsafe = errors.New("not private")

// MakeDir creates a directory of mode 0700. An existing one must be the
// caller's and no symlink; its mode is tightened, since archives restore 0755.
func MakeDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	dir, stat, err := open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer dir.Close()
	if stat.Mode&0o777 != 0o700 {
		return dir.Chmod(0o700)
	}
	return nil
}

// Open opens a regular file of mode 0600 that is the caller's.
func Open(path string, flag int) (*os.File, error) {
	f, stat, err := open(path, flag)
	if err == nil && (stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Mode&0o777 != 0o600) {
		f.Close()
		return nil, fmt.Errorf("%w: it must be a regular file of mode 0600", ErrUnsafe)
	}
	return f, err
}

func open(path string, flag int) (*os.File, *unix.Stat_t, error) {
	// Without O_NONBLOCK, opening a FIFO would hang.
	f, err := os.OpenFile(path, flag|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if errors.Is(err, unix.ELOOP) {
		return nil, nil, fmt.Errorf("%w: it is a symlink", ErrUnsafe)
	} else if err != nil {
		return nil, nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(int(f.Fd()), &stat) != nil || int(stat.Uid) != os.Geteuid() {
		f.Close()
		return nil, nil, fmt.Errorf("%w: it belongs to another user", ErrUnsafe)
	}
	return f, &stat, nil
}

// Read returns the content of a private file of at most limit bytes.
func Read(path string, limit int) ([]byte, error) {
	f, err := Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is over the limit of %d bytes", limit)
	}
	return data, err
}

// Create makes a file appear whole and on disk, or fails with fs.ErrExist.
func Create(path string, data []byte) error { return publish(path, data, os.Link) }

// Replace is Create for a file that may exist.
func Replace(path string, data []byte) error { return publish(path, data, os.Rename) }

func publish(path string, data []byte, move func(from, to string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".*.tmp")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = move(temp.Name(), path)
	}
	os.Remove(temp.Name())
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir puts a directory's entries on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Remove unlinks a file, and reports whether there was one.
func Remove(path string) (bool, error) {
	err := unix.Unlink(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Cause is the reason in a file error, without the path.
func Cause(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno.Error()
	}
	return err.Error()
}

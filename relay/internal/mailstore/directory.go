package mailstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A directory is the open, locked directory that holds the files. Names are
// resolved through root, so none can lead outside it.
type directory struct {
	root *os.Root
	self *os.File // holds the lock, and is what fsync is called on
}

// Exists reports whether a Store has ever been opened at path.
func Exists(path string) bool {
	_, err := os.Stat(filepath.Join(path, formatDirectory))
	return path != "" && err == nil
}

func openDirectory(path string) (*directory, error) {
	if path == "" {
		return nil, errors.New("there is no mail directory")
	}
	path = filepath.Join(path, formatDirectory)
	if err := makeDurably(path); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	self, err := root.Open(".")
	if err != nil {
		root.Close()
		return nil, err
	}
	d := &directory{root, self}
	// The kernel drops this lock when its process dies, so it is never stale.
	if err := syscall.Flock(int(self.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		d.close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another relay is using %s", path)
		}
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return d, nil
}

// makeDurably is os.MkdirAll with an fsync of each new directory's parent.
// Without that, a loss of power could take the directory and all its mail.
func makeDurably(path string) error {
	_, err := os.Stat(path)
	parentPath := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parentPath == path {
		return err
	}
	if err := makeDurably(parentPath); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := os.Open(parentPath)
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// close releases the lock last, when no further change can be made through root.
func (d *directory) close() {
	d.root.Close()
	d.self.Close()
}

// moved reports whether the directory's path now leads to another directory, or to
// none.
func (d *directory) moved() bool {
	named, err := os.Stat(d.root.Name())
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	held, err := d.self.Stat()
	return err == nil && !os.SameFile(named, held)
}

// list returns the regular files. Its error may be logged, so it leaves out the file's
// name, which holds a channel's id.
func (d *directory) list() ([]fs.FileInfo, error) {
	names, err := d.self.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	var files []fs.FileInfo
	for _, name := range names {
		info, err := d.root.Lstat(name)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", d.root.Name(), errors.Unwrap(err))
		}
		if info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files, nil
}

func (d *directory) create(name string, content []byte) error {
	return d.root.WriteFile(name, content, 0o600)
}

// remove deletes a file. A file that is already gone is not an error.
func (d *directory) remove(name string) error {
	if err := d.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sync makes the renames and removals so far durable.
func (d *directory) sync() error { return d.self.Sync() }

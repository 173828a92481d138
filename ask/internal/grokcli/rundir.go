package grokcli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	runDirPrefix = "codex-grok-mcp-run-"
	childFile    = "child.lock"
)

// A runDir is the CLI's private directory. It holds the prompt, an empty working
// directory and a fresh home.
//
// Two locks let a later process clean up after a SIGKILL, on any system. The process
// that made the directory locks the directory itself, so a free lock means that it is
// abandoned. The CLI inherits a lock on childFile, which holds its process group id, so
// a held lock means that the group is still there to be killed.
type runDir struct {
	path  string
	owner *os.File      // the open directory, which holds its lock
	swept chan struct{} // closed when the Sweep that newRunDir started has finished
}

func newRunDir(parent, cacheKey string) (*runDir, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	path, err := makeRunDir(parent, cacheKey)
	if err != nil {
		return nil, err
	}
	d := &runDir{path: path, swept: make(chan struct{})}
	go func() { Sweep(parent); close(d.swept) }()
	if d.owner, err = os.Open(path); err == nil {
		err = errors.Join(
			unix.Flock(int(d.owner.Fd()), unix.LOCK_EX),
			os.Mkdir(filepath.Join(path, "cwd"), 0o700),
			os.MkdirAll(filepath.Join(path, "home", ".grok"), 0o700),
		)
	}
	if err != nil {
		d.remove()
		return nil, err
	}
	return d, nil
}

// makeRunDir creates the directory, named after the conversation. The CLI puts that
// name at the head of the prompt, so a follow-up must repeat it to hit the cache. If
// the name exists already, whoever owns it, a random name is used instead.
func makeRunDir(parent, cacheKey string) (string, error) {
	if start, _, _ := strings.Cut(cacheKey, "-"); start != "" {
		path := filepath.Join(parent, runDirPrefix+start)
		if os.Mkdir(path, 0o700) == nil {
			return path, nil
		}
	}
	return os.MkdirTemp(parent, runDirPrefix)
}

func (d *runDir) remove() {
	os.RemoveAll(d.path) // a later Sweep removes whatever is left
	d.owner.Close()
	<-d.swept
}

// newChildLock returns the locked file for the next child to inherit.
func (d *runDir) newChildLock() (*os.File, error) {
	path := filepath.Join(d.path, childFile)
	os.Remove(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil && !tryLock(f) {
		f.Close()
		return nil, errors.New("cannot lock")
	}
	return f, err
}

// Sweep removes this user's abandoned run directories under parent, and kills any CLI
// that is still running in one.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), runDirPrefix) {
			sweepOne(filepath.Join(parent, entry.Name()))
		}
	}
}

func sweepOne(path string) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer dir.Close()
	info, err := dir.Stat()
	if err != nil || info.Mode().Perm() != 0o700 {
		return
	} else if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
		return
	}
	// A new, empty directory may belong to a live process that has yet to lock it.
	if _, err := dir.Readdirnames(1); err != nil && time.Since(info.ModTime()) < time.Minute {
		return
	}
	if !tryLock(dir) {
		return
	}
	// Since the directory was opened, a follow-up may have made another of its name.
	if named, err := os.Lstat(path); err != nil || !os.SameFile(named, info) {
		return
	}
	if child, err := os.Open(filepath.Join(path, childFile)); err == nil {
		defer child.Close()
		recorded, _ := io.ReadAll(io.LimitReader(child, 16))
		if group, _ := strconv.Atoi(string(recorded)); group > 1 && !tryLock(child) {
			unix.Kill(-group, unix.SIGKILL)
		}
	}
	os.RemoveAll(path)
}

func tryLock(f *os.File) bool { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }

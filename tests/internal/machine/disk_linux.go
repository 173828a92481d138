package machine

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/harness"
)

const NoSpace = "no space left on device"

// A SmallDisk is a tmpfs of 1 MiB. It is mounted in the namespace of a process
// that only holds it, so it needs no root and cannot outlive the test.
type SmallDisk struct {
	t   *testing.T
	Dir string // through that process's root
}

func NewSmallDisk(t *testing.T) SmallDisk {
	t.Helper()
	point := t.TempDir()
	holder := exec.Command("sh", "-c", `mount -t tmpfs -o size=1m small "$0" && echo mounted && read -r end`, point)
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	input, err := holder.StdinPipe()
	harness.Must(t, err)
	output, err := holder.StdoutPipe()
	harness.Must(t, err)
	if err = holder.Start(); err == nil {
		t.Cleanup(func() { input.Close(); holder.Wait() })
		_, err = bufio.NewReader(output).ReadString('\n')
	}
	if err != nil {
		t.Skip("a private tmpfs is not allowed here:", err)
	}
	return SmallDisk{t, fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, point)}
}

// Take moves a directory, which need not exist yet, onto the disk and leaves a link.
func (d SmallDisk) Take(path string) {
	d.t.Helper()
	moved, err := os.MkdirTemp(d.Dir, "")
	harness.Must(d.t, err)
	harness.Must(d.t, os.MkdirAll(path, 0o700))
	if out := harness.Run(d.t, exec.Command("cp", "-pR", path+"/.", moved)); out.Code != 0 {
		d.t.Fatal(out.Stderr)
	}
	harness.Must(d.t, errors.Join(os.RemoveAll(path), os.Symlink(moved, path)))
}

// Fill takes all the space that is free now, until the function is called.
func (d SmallDisk) Fill() (free func()) {
	d.t.Helper()
	filler := filepath.Join(d.Dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk: %v", err)
	}
	return func() { harness.Must(d.t, os.Remove(filler)) }
}

// LimitFileSize has a running process's writes break off at that size, until
// the function is called. Unlike a SmallDisk, it is allowed everywhere.
func LimitFileSize(t *testing.T, pid int, size uint64) (lift func()) {
	t.Helper()
	var usual unix.Rlimit
	harness.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
	harness.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: usual.Max}, nil))
	return func() { harness.Must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil)) }
}

// ForbidWrites makes a directory read-only for its owner, unless that is root,
// until the function is called.
func ForbidWrites(t *testing.T, dir string) (allow func()) {
	t.Helper()
	harness.Must(t, os.Chmod(dir, 0o500))
	t.Cleanup(func() { os.Chmod(dir, 0o700) })
	return func() { harness.Must(t, os.Chmod(dir, 0o700)) }
}

// Tear keeps only the first part of a file, as a loss of power can.
func Tear(t *testing.T, path string, part float64) {
	t.Helper()
	info, err := os.Stat(path)
	harness.Must(t, err)
	harness.Must(t, os.Truncate(path, int64(float64(info.Size())*part)))
}

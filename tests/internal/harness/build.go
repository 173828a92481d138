package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Import paths for Build and Binary.
const (
	Server      = "codex-grok-mcp"
	StandInGrok = "codex-grok-mcp/tests/internal/standin/grok"
)

// Root returns the top directory of the repository.
var Root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Server).Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository from the working directory: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

// A target is a main package and the way to compile it.
type target struct {
	pkg         string
	race, cover bool
}

var builds struct {
	sync.Mutex
	scratch string // holds the binaries of a program that is not a test
	done    map[target]func() (string, error)
}

// Build compiles a main package as `make build` does, and returns the binary's path.
// The product's programs get the race detector if RACE_PROGRAMS is set, and count
// coverage under `make cover`.
func Build(pkg string) (string, error) { return build(pkg, false) }

// Binary is Build for a test. It heeds WithoutRace.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	binary, err := build(pkg, isWithoutRace(t))
	Must(t, err)
	return binary
}

func build(pkg string, withoutRace bool) (string, error) {
	isProduct := pkg == Server || pkg == Relay || pkg == Companion || pkg == Inbox
	want := target{
		pkg:   pkg,
		race:  isProduct && wantsRaceDetector() && !withoutRace,
		cover: isProduct && coverageDir() != "",
	}
	builds.Lock()
	if builds.done == nil {
		builds.done = map[target]func() (string, error){}
	}
	if builds.done[want] == nil {
		builds.done[want] = sync.OnceValues(want.compile)
	}
	compile := builds.done[want]
	builds.Unlock()
	return compile()
}

// binariesDir returns where binaries go. Each test package is a process of its
// own, so they share bin/test, where `go build` leaves a current binary alone.
// Any other program gets a temporary directory, which Cleanup removes.
func binariesDir(root string) (dir string, err error) {
	if testing.Testing() {
		return filepath.Join(root, "bin", "test"), nil
	}
	builds.Lock()
	defer builds.Unlock()
	if builds.scratch == "" {
		builds.scratch, err = os.MkdirTemp("", "harness-")
	}
	return builds.scratch, err
}

// Cleanup removes the binaries that Build made for a program that is not a test.
func Cleanup() {
	builds.Lock()
	defer builds.Unlock()
	os.RemoveAll(builds.scratch)
	builds.scratch, builds.done = "", nil
}

func (t target) compile() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := binariesDir(root)
	if err != nil {
		return "", err
	}
	kind, flag, cgo := "plain", "-trimpath", "0"
	if t.race {
		// Without -trimpath, it reuses the packages that `go test -race` compiled.
		kind, flag, cgo = "race", "-race", "1"
	}
	args := []string{"build", flag, "-buildvcs=false", "-ldflags=-s -w"}
	if t.cover {
		kind, args = kind+"-cover", append(args, "-cover")
	}
	binary := filepath.Join(dir, kind, path.Base(t.pkg))

	lock, err := lockFile(binary + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", append(args, "-o", binary, t.pkg)...)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", t.pkg, err, out)
	}
	return binary, visitSources(root)
}

// lockFile waits for an exclusive lock, which lasts until the file is closed.
func lockFile(name string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		file.Close()
		return nil, fmt.Errorf("locking %s: %w", name, err)
	}
	return file, nil
}

// visitSources lists every source directory. `go test` reuses a result until
// something that the test itself opened changes, and does not see what the
// compiler opened.
func visitSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			switch entry.Name() {
			case ".git", ".tools", "bin", "node_modules":
				return filepath.SkipDir
			}
		}
		return err
	})
}

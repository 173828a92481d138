// Package harness runs the real binaries the way a user or an MCP client does.
//
// Build, Cleanup, WriteGrokWrapper, OpenTerminal and Client return errors and
// suit any program. The rest takes a testing.TB and fails the test instead.
// A test package starts with:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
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
	"testing"
)

// Import paths for Build and Binary.
const (
	Server      = "codex-grok-mcp"
	StandInGrok = "codex-grok-mcp/tests/internal/standin/grok"
)

var builds struct {
	sync.Mutex
	dir  string
	done map[string]func() (string, error)
}

// Root returns the top directory of the repository.
var Root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Server).Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository from the working directory: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

// Build compiles a main package as `make build` does, once for each process,
// and returns the binary's path.
func Build(pkg string) (string, error) {
	builds.Lock()
	if builds.dir == "" {
		dir, err := os.MkdirTemp("", "harness-")
		if err != nil {
			builds.Unlock()
			return "", err
		}
		builds.dir, builds.done = dir, map[string]func() (string, error){}
	}
	build := builds.done[pkg]
	if build == nil {
		binary := filepath.Join(builds.dir, path.Base(pkg))
		build = sync.OnceValues(func() (string, error) { return binary, compile(pkg, binary) })
		builds.done[pkg] = build
	}
	builds.Unlock()
	return build()
}

func compile(pkg, binary string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, pkg)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return visitSources(root)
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

// Cleanup removes the binaries that Build made.
func Cleanup() {
	builds.Lock()
	defer builds.Unlock()
	os.RemoveAll(builds.dir)
	builds.dir = ""
}

// Main runs a package's tests and then removes their binaries.
func Main(m *testing.M) {
	defer Cleanup()
	m.Run()
}

// Binary is Build for a test.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	binary, err := Build(pkg)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

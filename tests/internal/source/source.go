package source

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

// File returns the content of a file of the repository.
func File(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	harness.Must(t, err)
	return string(data)
}

// LinkedFiles names the files of ours that the programs are built from.
func LinkedFiles(t *testing.T, programs ...string) (names []string) {
	t.Helper()
	const files = `{{range .GoFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}`
	for _, file := range GoList(t, []string{"linux"}, append([]string{"-deps", "-f", files}, programs...)...) {
		if name, ours := strings.CutPrefix(file, harness.Server+"/"); ours {
			names = append(names, name)
		}
	}
	return names
}

// FindAll returns the first group of each match in a file of the repository.
func FindAll(t *testing.T, name string, pattern *regexp.Regexp) []string {
	t.Helper()
	return check.FirstGroups(pattern.String(), File(t, name))
}

// Path returns the absolute path of a file of the repository.
func Path(t *testing.T, name string) string {
	t.Helper()
	root, err := harness.Root()
	harness.Must(t, err)
	return filepath.Join(root, name)
}

// GoList returns the distinct lines that `go list` prints for the released
// architectures of each system.
func GoList(t *testing.T, systems []string, args ...string) []string {
	t.Helper()
	harness.Binary(t, harness.Companion) // makes a cached result depend on the sources
	var lines []string
	for _, system := range systems {
		for _, arch := range []string{"amd64", "arm64"} {
			cmd := exec.Command("go", append([]string{"list"}, args...)...)
			cmd.Dir, cmd.Stderr = Path(t, "."), t.Output()
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
			out, err := cmd.Output()
			harness.Must(t, err)
			lines = append(lines, strings.Split(strings.TrimSpace(string(out)), "\n")...)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

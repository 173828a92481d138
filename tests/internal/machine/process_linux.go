package machine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func FileText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}

// ProcStat returns the fields of /proc/PID/stat from the third, the state, on.
func ProcStat(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
}

func ProcessLives(pid int) bool {
	stat := ProcStat(pid)
	return len(stat) > 0 && stat[0] != "Z"
}

// TemporaryFiles lists what is in a home's TMPDIR, and the hidden names in its
// state directory, which is where a record is until it is whole.
func TemporaryFiles(home string) []string {
	found, _ := filepath.Glob(filepath.Join(home, "tmp", "*"))
	filepath.WalkDir(filepath.Join(home, ".local/state"), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasPrefix(filepath.Base(path), ".") {
			found = append(found, path)
		}
		return nil
	})
	return found
}

package live

import (
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

const (
	socketDirPrefix = "grok-live-"
	socketName      = "s.sock"
	// maxSocketPath is macOS's limit, which is the lower. Past it a leader only times out.
	maxSocketPath = 103
)

// makeSocketDir returns a path for a socket. The directory's mode, 0700, is all
// that keeps other users from the leader.
func makeSocketDir(tempDir string) (socket string, err error) {
	for _, parent := range []string{tempDir, "/tmp"} {
		dir, err := os.MkdirTemp(parent, socketDirPrefix)
		if err != nil {
			continue
		}
		if socket = filepath.Join(dir, socketName); filepath.IsAbs(socket) && len(socket) <= maxSocketPath {
			return socket, nil
		}
		os.Remove(dir)
	}
	return "", model.Fail(codeLiveFailed, "No directory could be made for the session's socket. Set TMPDIR to a writable directory with a short path.")
}

// leaderLockOf names the file in which a leader keeps its pid.
func leaderLockOf(socket string) string { return strings.TrimSuffix(socket, ".sock") + ".lock" }

// removeSocketDir deletes by name, since the path may have been read from a file.
func removeSocketDir(socket string) {
	dir, name := filepath.Split(socket)
	if name == socketName && strings.HasPrefix(filepath.Base(dir), socketDirPrefix) {
		os.Remove(socket)
		os.Remove(leaderLockOf(socket))
		os.Remove(dir)
	}
}

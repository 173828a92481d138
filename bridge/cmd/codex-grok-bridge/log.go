package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/private"
)

const maxLogBytes = 256 << 10

// logFile is stderr for a companion in the background, so a crash lands in it
// too. When full it becomes companion.log.1, replacing the one before.
type logFile struct{ path string }

func logPath(stateDir string) string { return filepath.Join(stateDir, "companion.log") }

func openLog(stateDir string) (io.Writer, error) {
	l := logFile{logPath(stateDir)}
	if err := cmp.Or(private.MakeDir(stateDir), l.open()); err != nil {
		return nil, errors.New(l.path + " cannot be written (" + private.Cause(err) + "). Correct or remove it.")
	}
	return l, nil
}

func (l logFile) open() error {
	f, err := private.Open(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Dup2(int(f.Fd()), unix.Stderr)
}

func (l logFile) Write(line []byte) (int, error) {
	if info, err := os.Stderr.Stat(); err == nil && info.Size()+int64(len(line)) > maxLogBytes {
		if os.Rename(l.path, l.path+".1") != nil {
			os.Truncate(l.path, 0) // the cap matters more than the history
		}
		if err := l.open(); err != nil {
			return 0, err
		}
	}
	return os.Stderr.Write(line)
}

package grokcli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
)

const (
	maxLineBytes   = 2*model.MaxAnswerBytes + 1<<20
	maxOutputBytes = 64 << 20

	// The steps of stopping the CLI. Together they fit in the two seconds that Codex
	// allows a server after SIGTERM.
	refreshGrace = time.Second            // for a refresh of the login to finish
	termGrace    = 400 * time.Millisecond // between SIGTERM and SIGKILL
	drainGrace   = 200 * time.Millisecond // for the last output to be read
)

// run starts the CLI in its own process group, and passes each line of its output to
// onLine. An error from onLine ends the run. Whenever any output arrives, onBytes is
// called from the same goroutine. The whole group is killed before run returns. Stderr
// is discarded, since it only repeats the errors on stdout.
func (b *Backend) run(
	ctx context.Context, args []string, onBytes func(), onLine func([]byte) error,
) (exit int, err error) {
	if ctx.Err() != nil {
		return 0, model.Interrupted(ctx)
	}
	cmd, stdout, err := b.start(args)
	if err != nil {
		return 0, err
	}
	defer stdout.Close()

	exited := make(chan struct{})
	go func() { cmd.Wait(); close(exited) }()
	firstLine, read := make(chan struct{}), make(chan error, 1)
	go func() {
		output := model.NotifyingReader{Reader: drainingReader{stdout}, Notify: onBytes}
		read <- readLines(output, firstLine, onLine)
	}()

	signal := func(s unix.Signal) { unix.Kill(-cmd.Process.Pid, s) }
	reading := read // nil once the reader has finished
	for running := true; running; {
		select {
		case <-exited:
			running = false
		case err = <-reading:
			reading, running = nil, err == nil
		case <-ctx.Done():
			err, running = model.Interrupted(ctx), false
			// Before its first line the CLI may be refreshing the login, and
			// a signal then would lose the new token.
			awaitAny(refreshGrace, firstLine, exited)
			signal(unix.SIGTERM)
			awaitAny(termGrace, exited, nil)
		}
	}
	signal(unix.SIGKILL)
	<-exited
	if reading != nil {
		// The pipe is at its end by now, unless a process that left the group
		// still holds it.
		stdout.SetReadDeadline(time.Now().Add(drainGrace))
		if late := <-reading; err == nil {
			err = late
		}
	}
	return cmd.ProcessState.ExitCode(), err
}

// start starts the CLI, and returns the read end of its stdout. The CLI inherits the
// child lock, in which its pid is recorded for Sweep.
func (b *Backend) start(args []string) (*exec.Cmd, *os.File, error) {
	lock, err := b.dir.newChildLock()
	if err != nil {
		return nil, nil, errRunDir()
	}
	defer lock.Close()
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, model.Fail(model.CodeCLIFailed,
			"No pipe could be opened for the Grok CLI. Check the limit on open files.")
	}
	defer childEnd.Close()

	cmd := exec.Command(b.binary, args...)
	cmd.Dir = filepath.Join(b.dir.path, "cwd")
	cmd.Env = b.env
	cmd.Stdout = childEnd
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if cmd.Start() != nil {
		stdout.Close()
		return nil, nil, model.Fail(model.CodeCLIFailed,
			"The Grok CLI could not be started. Run `codex-grok-mcp doctor`.")
	}
	lock.WriteString(strconv.Itoa(cmd.Process.Pid))
	return cmd, stdout, nil
}

// A drainingReader reads a pipe, and still returns buffered data after the pipe's
// deadline. On a busy machine the deadline can pass before the last event has been
// read.
type drainingReader struct{ pipe *os.File }

func (r drainingReader) Read(p []byte) (int, error) {
	n, err := r.pipe.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if raw, rawErr := r.pipe.SyscallConn(); rawErr == nil {
		// This read cannot block: a pipe that supports deadlines is non-blocking.
		raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, err
	}
	return n, nil
}

// readLines passes each line to onLine, and closes firstLine when the first arrives.
func readLines(stdout io.Reader, firstLine chan<- struct{}, onLine func([]byte) error) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxLineBytes)
	total := 0
	for lines.Scan() {
		if total == 0 {
			close(firstLine)
		}
		if total += len(lines.Bytes()) + 1; total > maxOutputBytes {
			return model.FailSpent(model.CodeOutputLimit,
				"The Grok CLI's output passed the limit of 64 MiB. Ask for less.")
		}
		if err := onLine(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return model.TooLong()
	}
	return nil // a read error shows up later, as a missing end event
}

func awaitAny(limit time.Duration, a, b <-chan struct{}) {
	select {
	case <-a:
	case <-b:
	case <-time.After(limit):
	}
}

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

	// Together these fit the two seconds that Codex allows after SIGTERM.
	refreshGrace = time.Second
	termGrace    = 400 * time.Millisecond
	drainGrace   = 200 * time.Millisecond
)

// run starts the CLI in its own process group and hands each line of its
// output to onLine, whose error ends the run. It calls onBytes, from the same
// goroutine, whenever any output arrives. Nothing of the group survives.
// Stderr only repeats stdout's errors, and is dropped.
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
	spoke, read := make(chan struct{}), make(chan error, 1)
	go func() {
		read <- readLines(model.NotifyingReader{Reader: drainingReader{stdout}, Notify: onBytes}, spoke, onLine)
	}()

	signal := func(s unix.Signal) { unix.Kill(-cmd.Process.Pid, s) }
	reading := read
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
			awaitAny(refreshGrace, spoke, exited)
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

func (b *Backend) start(args []string) (*exec.Cmd, *os.File, error) {
	lock, err := b.dir.newChildLock()
	if err != nil {
		return nil, nil, errRunDir()
	}
	defer lock.Close()
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, model.Fail(model.CodeCLIFailed, "No pipe could be opened for the Grok CLI. Check the limit on open files.")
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
		return nil, nil, model.Fail(model.CodeCLIFailed, "The Grok CLI could not be started. Run `codex-grok-mcp doctor`.")
	}
	lock.WriteString(strconv.Itoa(cmd.Process.Pid))
	return cmd, stdout, nil
}

// A drainingReader reads a pipe, and after its deadline still returns what is in
// it. On a busy machine the deadline can pass before the last event is read.
type drainingReader struct{ pipe *os.File }

func (r drainingReader) Read(p []byte) (int, error) {
	n, err := r.pipe.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if raw, rawErr := r.pipe.SyscallConn(); rawErr == nil {
		raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) }) // a pipe with a deadline does not block
	}
	if n <= 0 {
		return 0, err
	}
	return n, nil
}

// readLines closes spoke at the first line.
func readLines(stdout io.Reader, spoke chan<- struct{}, onLine func([]byte) error) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxLineBytes)
	total := 0
	for lines.Scan() {
		if total == 0 {
			close(spoke)
		}
		if total += len(lines.Bytes()) + 1; total > maxOutputBytes {
			return model.FailSpent(model.CodeOutputLimit, "The Grok CLI's output passed the limit of 64 MiB. Ask for less.")
		}
		if err := onLine(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return model.TooLong()
	}
	return nil // a stream that broke off lacks its last event, which says enough
}

func awaitAny(limit time.Duration, a, b <-chan struct{}) {
	select {
	case <-a:
	case <-b:
	case <-time.After(limit):
	}
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/companion"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/private"
)

const (
	startLimit = 20 * time.Second // one dial of the relay
	stopLimit  = 30 * time.Second // a send in flight
)

// start runs `run --log` in the background, and waits for its first dial of the relay.
func (in *invocation) start(ctx context.Context) error {
	child, complaint, err := spawn(append([]string{"run", "--log"}, in.flags...))
	if err != nil {
		return errors.New("This program could not start a copy of itself: " + err.Error() + ".")
	}
	if len(complaint) > 0 {
		child.Wait()
		reported := &companion.Error{Name: "start_failed", Detail: "The companion stopped at once. Try `codex-grok-bridge run`."}
		json.Unmarshal(complaint, reported)
		return reported
	}

	var status companion.Status
	await(ctx, startLimit, func() bool {
		status = companion.ReadStatus(in.stateDir, companion.Holder(in.configDir))
		return status.PID != child.Pid || status.Relay != ""
	})
	switch {
	case status.PID != child.Pid:
		return errors.New("The companion stopped. See " + logPath(in.stateDir) + ".")
	case status.Relay != companion.RelayConnected:
		return errors.New("The companion runs and will keep trying, but is not connected. " + status.Relay)
	}
	return emit(status)
}

// spawn runs this program in a session of its own, so that it outlives the
// terminal. It returns what the child said on stderr before it either exited
// or moved on to its log.
func spawn(args []string) (child *os.Process, complaint []byte, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	// A pipe that the child inherited would keep our caller waiting for its end.
	for fd := 3; fd < 1024; fd++ {
		syscall.CloseOnExec(fd)
	}
	stderr, childEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stderr.Close()
	child, err = os.StartProcess(self, append([]string{self}, args...), &os.ProcAttr{
		Files: []*os.File{nil, nil, childEnd}, // Go opens /dev/null in place of the first two
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	childEnd.Close()
	complaint, _ = io.ReadAll(io.LimitReader(stderr, 64<<10))
	return child, complaint, err
}

func (in *invocation) stop(ctx context.Context) error {
	stopped, err := in.terminate(ctx)
	if err != nil {
		return err
	}
	return emit(map[string]bool{"stopped": stopped})
}

// terminate stops the running companion, and reports whether there was one.
func (in *invocation) terminate(ctx context.Context) (bool, error) {
	pid := companion.Holder(in.configDir)
	if pid == 0 {
		return false, nil
	}
	syscall.Kill(pid, syscall.SIGTERM) // if it fails, so does the wait
	if !await(ctx, stopLimit, func() bool { return companion.Holder(in.configDir) != pid }) {
		return false, errors.New("The companion has not stopped after the limit of 30 s. Kill the pid that `status` shows; the next start needs no clean-up.")
	}
	return true, nil
}

func (in *invocation) restart(ctx context.Context) error {
	// Check the flags and the pairing file before stopping the running companion,
	// so that a failed restart leaves it up. The file is opened but not read.
	if _, err := in.restrictions(); err != nil {
		return err
	}
	file, err := private.Open(pairing.Path(in.configDir), os.O_RDONLY)
	if err != nil && companion.Holder(in.configDir) != 0 {
		return errors.New("The pairing file cannot be used (" + private.Cause(err) + "), so the companion was left running. Correct it, or stop and pair again.")
	}
	file.Close()
	if _, err := in.terminate(ctx); err != nil {
		return err
	}
	return in.start(ctx)
}

// status shows the saved restrictions when no companion runs to report its own.
func (in *invocation) status(context.Context) error {
	status := companion.ReadStatus(in.stateDir, companion.Holder(in.configDir))
	if !status.Running {
		saved, err := bots.LoadRestrictions(in.configDir)
		if err != nil {
			return err
		}
		status.Restrictions = &saved
	}
	return emit(status)
}

// await polls until done, and reports false if ctx or the limit ends first.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

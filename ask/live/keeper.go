package live

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/internal/model"
)

// watchInterval is how often a keeper checks that its terminal is alive. A pipe would report
// the end sooner, but a process that the terminal starts could inherit it and hold it open.
const watchInterval = 200 * time.Millisecond

// A keeperReply is all that a keeper writes to stdout, where Run reads it.
type keeperReply struct {
	Socket string       `json:"socket"`
	Error  *model.Error `json:"error"`
}

// Keep does the work of a keeper, the process that [Run] starts to clean up after a terminal.
// pid is the terminal's process, which must be the keeper's parent, and binary is the Grok CLI.
//
// Keep starts a private leader, publishes the terminal, and writes the leader's socket or an
// error to stdout for Run. When the terminal ends, it undoes all that and returns. Cancelling
// ctx only ends supervision, because the terminal still needs its leader.
func Keep(ctx context.Context, s ask.Settings, pid int, binary string) error {
	t := terminal{Version: terminalVersion, PID: pid, GrokHome: grokHome(s), Started: time.Now()}
	var err error
	if t.Socket, err = makeSocketDir(s.TempDir); err != nil {
		return writeKeeperReply(keeperReply{}, err)
	}
	defer removeSocketDir(t.Socket)

	lock, err := t.create(s.StateDir)
	if err != nil {
		return writeKeeperReply(keeperReply{}, err)
	}
	defer lock.Close()
	defer os.RemoveAll(t.dir)

	process, err := startLeader(ctx, binary, s.Environ, t.Socket)
	if err != nil {
		return writeKeeperReply(keeperReply{}, err)
	}
	defer process.stop()

	if err := t.publish(); err != nil {
		return writeKeeperReply(keeperReply{}, err)
	}
	defer t.unpublish()
	context.AfterFunc(ctx, func() { t.unpublish() })

	writeKeeperReply(keeperReply{Socket: t.Socket}, nil)
	t.awaitEnd(process.trackCommands)
	return nil
}

// writeKeeperReply writes a reply, or err, to stdout, and returns err. A failed write is ignored,
// since it means that Run has gone.
func writeKeeperReply(reply keeperReply, err error) error {
	reply.Error, _ = errors.AsType[*model.Error](err)
	if err != nil && reply.Error == nil {
		reply.Error = model.Fail(codeLiveFailed,
			"The Grok CLI's leader process did not become ready. "+
				"Check that `grok` starts by itself.")
	}
	json.NewEncoder(os.Stdout).Encode(reply)
	return err
}

// grokHome returns the directory in which the Grok CLI keeps its state.
func grokHome(s ask.Settings) string {
	for _, entry := range slices.Backward(s.Environ) {
		if dir, ok := strings.CutPrefix(entry, "GROK_HOME="); ok && dir != "" {
			dir, _ = filepath.Abs(dir)
			return dir
		}
	}
	return filepath.Join(s.Home, ".grok")
}

// awaitEnd calls tick repeatedly until the terminal has ended. Behind a launcher such as
// npm's, the Grok CLI is a second process that can outlive the launcher, so awaitEnd ends it.
func (t terminal) awaitEnd(tick func()) {
	cli := 0
	for ; os.Getppid() == t.PID; time.Sleep(watchInterval) {
		tick()
		if cli == 0 || !isRunning(cli) {
			cli = t.activeSession().PID
		}
	}
	if cli != 0 && cli != t.PID {
		endProcess(cli, func() bool { return !isRunning(cli) })
	}
}

// endProcess sends SIGTERM and, if that is not enough, SIGKILL. A negative pid is a group.
func endProcess(pid int, hasEnded func() bool) {
	const grace = 3 * time.Second
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if !hasEnded() {
			syscall.Kill(pid, signal)
			pollUntil(grace, hasEnded)
		}
	}
}

func pollUntil(limit time.Duration, done func() bool) {
	for end := time.Now().Add(limit); !done() && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}

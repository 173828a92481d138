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

// watchInterval is how often a keeper looks at its terminal. A pipe would tell it
// sooner, but whatever the terminal starts could inherit that and hold it open.
const watchInterval = 200 * time.Millisecond

// A keeperReply is all that a keeper writes to stdout, where Run reads it.
type keeperReply struct {
	Socket string       `json:"socket"`
	Error  *model.Error `json:"error"`
}

// Keep is the keeper of the terminal whose process is pid, its parent. It starts a
// private leader, records the terminal, and undoes both when the terminal ends.
// The end of ctx only ends supervision, since the terminal still needs its leader.
func Keep(ctx context.Context, s ask.Settings, pid int, binary string) error {
	t := terminal{Version: terminalVersion, PID: pid, GrokHome: grokHome(s), Started: time.Now()}
	var err error
	if t.Socket, err = makeSocketDir(s.TempDir); err != nil {
		return tellRun(keeperReply{}, err)
	}
	defer removeSocketDir(t.Socket)

	lock, err := t.create(s.StateDir)
	if err != nil {
		return tellRun(keeperReply{}, err)
	}
	defer lock.Close()
	defer os.RemoveAll(t.dir)

	process, err := startLeader(ctx, binary, s.Environ, t.Socket)
	if err != nil {
		return tellRun(keeperReply{}, err)
	}
	defer process.stop()

	if err := t.publish(); err != nil {
		return tellRun(keeperReply{}, err)
	}
	defer t.unpublish()
	context.AfterFunc(ctx, func() { t.unpublish() })

	tellRun(keeperReply{Socket: t.Socket}, nil)
	t.awaitEnd(process.trackCommands)
	return nil
}

// tellRun returns err. A reply that cannot be written means that Run has gone.
func tellRun(reply keeperReply, err error) error {
	if reply.Error, _ = errors.AsType[*model.Error](err); err != nil && reply.Error == nil {
		reply.Error = model.Fail(codeLiveFailed, "The Grok CLI's leader process did not become ready. Check that `grok` starts by itself.")
	}
	json.NewEncoder(os.Stdout).Encode(reply)
	return err
}

func grokHome(s ask.Settings) string {
	for _, entry := range slices.Backward(s.Environ) {
		if dir, ok := strings.CutPrefix(entry, "GROK_HOME="); ok && dir != "" {
			dir, _ = filepath.Abs(dir)
			return dir
		}
	}
	return filepath.Join(s.Home, ".grok")
}

// awaitEnd calls tick until the terminal has ended. Behind a launcher such as npm's,
// the CLI is a second process, which survives the launcher's death: it is ended too.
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

// endProcess asks a process to end, and then makes it.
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

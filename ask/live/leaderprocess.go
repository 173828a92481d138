package live

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// startLimit leaves time for npm's launcher, which unpacks the CLI on first use.
const startLimit = time.Minute

// A leaderProcess is the private leader of one terminal.
type leaderProcess struct {
	socket string
	pid    int           // of the command, which may be a launcher
	exited chan struct{} // closed when that command has ended

	commands commandTracker
}

// startLeader returns a leader that is ready, and speaks our version of the protocol.
func startLeader(ctx context.Context, binary string, environ []string, socket string) (*leaderProcess, error) {
	// Without --relay-on-demand, the leader offers its sessions to xAI's relay.
	cmd := exec.Command(binary, "agent", "leader", "--relay-on-demand", "--no-auto-update", "--leader-socket", socket)
	cmd.Env, cmd.SysProcAttr = environ, &syscall.SysProcAttr{Setpgid: true}
	if cmd.Start() != nil {
		return nil, model.Fail(codeLiveFailed, "The Grok CLI could not be run. Check that `grok` starts by itself.")
	}
	p := &leaderProcess{socket: socket, pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		cmd.Wait()
		close(p.exited)
	}()
	held, err := p.connect(ctx)
	if err != nil {
		p.endGroup()
		return nil, err
	}
	go holdOpen(held)
	return p, nil
}

// connect retries, since the socket's file exists before the leader listens.
func (p *leaderProcess) connect(ctx context.Context) (*leader, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		if l, err := dial(ctx, p.socket); err != errLeaderGone {
			return l, err
		}
		select {
		case <-p.exited:
			return nil, model.Fail(codeLiveFailed, "The Grok CLI ended instead of starting a leader process. Check that `grok` starts by itself and is signed in, and update it.")
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// holdOpen discards what a connection receives. A leader ends when its last client
// leaves, even before the terminal has come.
func holdOpen(l *leader) {
	defer l.close()
	for {
		if _, err := l.read(context.Background()); err != nil && err != errTooLarge {
			return
		}
	}
}

func (p *leaderProcess) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// endGroup ends the command's process group, which holds a launcher's child too.
func (p *leaderProcess) endGroup() { endProcess(-p.pid, p.hasExited) }

// stop ends the sessions and whichever leader has the socket now. If ours died, the
// terminal has started a replacement, which never ends by itself.
func (p *leaderProcess) stop() {
	if p.hasExited() {
		pollUntil(2*time.Second, func() bool { return socketOwner(p.socket) != 0 }) // it may be starting
	}
	closeSessions(p.socket)
	p.trackCommands()
	if pid := socketOwner(p.socket); pid != 0 {
		endProcess(pid, func() bool { return socketOwner(p.socket) != pid })
	}
	pollUntil(time.Second, p.hasExited)
	p.endGroup()
	p.trackCommands()
}

func (p *leaderProcess) trackCommands() { p.commands.update(p.socket) }

// closeSessions stops each session's turn and commands, and keeps its history.
// Ending the leader alone would leave the commands running.
func closeSessions(socket string) {
	ctx := context.Background() // each call has its own limit
	l, err := dial(ctx, socket)
	if err != nil {
		return
	}
	defer l.close()
	sessions, _ := l.residentSessions(ctx)
	for _, session := range sessions {
		l.call(ctx, "session/close", map[string]string{"sessionId": session.ID}, nil)
	}
}

// socketOwner returns the pid of the socket's leader, or 0. The number in the file
// outlasts its process, so it counts only while the file is locked.
func socketOwner(socket string) int {
	path := leaderLockOf(socket)
	text, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	// Trying a dead leader's lock could get in the way of its replacement.
	if pid > 1 && isRunning(pid) && isLocked(path) {
		return pid
	}
	return 0
}

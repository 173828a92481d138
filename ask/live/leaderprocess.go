package live

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
)

// startTimeout leaves time for npm's launcher, which unpacks the CLI on first use.
const startTimeout = time.Minute

// A leaderProcess is the private leader of one terminal.
type leaderProcess struct {
	socket string
	pid    int           // of the command that we started, which may be a launcher
	exited chan struct{} // closed when that command has ended

	commands commandTracker
}

// startLeader starts a leader, and returns once it is ready and has confirmed its protocol's
// version.
func startLeader(
	ctx context.Context, binary string, environ []string, socket string,
) (*leaderProcess, error) {
	// Without --relay-on-demand, the leader offers its sessions to xAI's relay.
	cmd := exec.Command(binary, "agent", "leader",
		"--relay-on-demand", "--no-auto-update", "--leader-socket", socket)
	cmd.Env, cmd.SysProcAttr = environ, &syscall.SysProcAttr{Setpgid: true}
	if cmd.Start() != nil {
		return nil, model.Fail(codeLiveFailed,
			"The Grok CLI could not be run. Check that `grok` starts by itself.")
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

// connect dials the new leader until it listens, exits or runs out of time.
func (p *leaderProcess) connect(ctx context.Context) (*leader, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if l, err := dial(ctx, p.socket); err != errLeaderGone {
			return l, err
		}
		select {
		case <-p.exited:
			return nil, model.Fail(codeLiveFailed,
				"The Grok CLI ended instead of starting a leader process. "+
					"Check that `grok` starts by itself and is signed in, and update it.")
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// holdOpen keeps a connection open, and discards what it receives. A leader exits when its
// last client leaves, which could otherwise happen before the terminal has connected.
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

// endGroup ends the command's process group, which includes any child of a launcher.
func (p *leaderProcess) endGroup() { endProcess(-p.pid, p.hasExited) }

// stop closes the sessions, and ends whichever leader now owns the socket. That may not be
// the one we started: if ours died, the terminal started another, which never exits by itself.
func (p *leaderProcess) stop() {
	if p.hasExited() {
		// The terminal may still be starting a replacement.
		pollUntil(2*time.Second, func() bool { return socketOwner(p.socket) != 0 })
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

// socketOwner returns the pid of the socket's leader, or 0. The pid stays in the leader's
// lock file after it has died, so it counts only while that file is locked.
func socketOwner(socket string) int {
	path := leaderLockPath(socket)
	text, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	// The lock is tested last, because taking a dead leader's lock could block its replacement.
	if pid > 1 && isRunning(pid) && isLocked(path) {
		return pid
	}
	return 0
}

const (
	socketDirPrefix = "grok-live-"
	socketName      = "s.sock"
	// maxSocketPath is the limit of macOS, which is lower than Linux's. Given a longer path,
	// a leader never becomes ready.
	maxSocketPath = 103
)

// makeSocketDir makes a private directory, and returns the path for a socket in it. The
// directory's mode, 0700, is all that keeps other users from the leader.
func makeSocketDir(tempDir string) (socket string, err error) {
	for _, parent := range []string{tempDir, "/tmp"} {
		dir, err := os.MkdirTemp(parent, socketDirPrefix)
		if err != nil {
			continue
		}
		socket = filepath.Join(dir, socketName)
		if filepath.IsAbs(socket) && len(socket) <= maxSocketPath {
			return socket, nil
		}
		os.Remove(dir)
	}
	return "", model.Fail(codeLiveFailed,
		"No directory could be made for the session's socket. "+
			"Set TMPDIR to a writable directory with a short path.")
}

// leaderLockPath returns the path of the file that a leader locks, and keeps its pid in.
func leaderLockPath(socket string) string { return strings.TrimSuffix(socket, ".sock") + ".lock" }

// removeSocketDir removes what makeSocketDir and the leader created. The path may come from a
// damaged file, so only the expected names are removed, and nothing recursively.
func removeSocketDir(socket string) {
	dir, name := filepath.Split(socket)
	if name == socketName && strings.HasPrefix(filepath.Base(dir), socketDirPrefix) {
		os.Remove(socket)
		os.Remove(leaderLockPath(socket))
		os.Remove(dir)
	}
}

// A commandTracker ends the shell commands that a leader leaves running when it dies. Once the
// leader is dead nothing links them to it, so their pids are recorded while it lives.
type commandTracker struct {
	leader   int
	commands []int // as of the last update
}

// update ends the recorded commands if their leader has died, and then records those of the
// socket's current leader.
func (c *commandTracker) update(socket string) {
	if c.leader != 0 && !isRunning(c.leader) {
		for _, pid := range c.commands {
			endProcess(-pid, func() bool { return !isRunning(pid) })
		}
		*c = commandTracker{}
	}
	if c.leader == 0 {
		c.leader = socketOwner(socket)
	}
	if c.leader == 0 {
		return
	}
	// If the leader died during the listing, the list is incomplete. Keep the previous one.
	if children := childrenOf(c.leader); isRunning(c.leader) {
		c.commands = slices.DeleteFunc(children, func(pid int) bool { return !leadsSession(pid) })
	}
}

// leadsSession reports whether a process leads a Unix session. Grok starts each shell command
// that way, unlike its other children, such as a browser.
func leadsSession(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == pid
}

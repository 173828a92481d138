package live

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/model"
)

// Run replaces this process with a supervised Grok terminal, and returns only on failure.
// No process stays between the shell and the Grok CLI, so signals, job control and the exit
// status are the CLI's own. Cleaning up is left to a keeper, which outlives the terminal.
//
// keeper is a command line that calls [Keep]. Run appends Keep's pid and binary to it.
// args are passed to the Grok CLI, and must have each flag in its long form.
func Run(ctx context.Context, s ask.Settings, keeper, args []string) error {
	binary, err := findCLI(s)
	if err != nil {
		return err
	}
	socket, err := startKeeper(ctx, s.Environ, append(keeper, strconv.Itoa(os.Getpid()), binary))
	if err != nil {
		return err
	}
	argv := []string{binary, "--leader", "--leader-socket", socket}
	if !resumes(args) {
		// Without an id the terminal opens on its welcome screen, which would hide our prompts.
		argv = append(argv, "--session-id", newUUID())
	}
	err = syscall.Exec(binary, append(argv, args...), s.Environ)
	return model.Fail(codeLiveFailed, fmt.Sprintf(
		"The Grok CLI could not be run: %v. Check that `grok` starts by itself.", err))
}

func findCLI(s ask.Settings) (string, error) {
	return grokcli.Find(grokcli.Config{Binary: s.Binary, Home: s.Home, Environ: s.Environ})
}

// startKeeper starts the keeper, and returns once the leader listens. The keeper gets a Unix
// session of its own, so that the terminal's Ctrl-C, Ctrl-Z and hangup do not reach it.
func startKeeper(ctx context.Context, environ, command []string) (socket string, err error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.SysProcAttr = environ, &syscall.SysProcAttr{Setsid: true}
	replies, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	var reply keeperReply
	if err == nil {
		defer context.AfterFunc(ctx, func() { replies.Close() })()
		err = json.NewDecoder(replies).Decode(&reply)
	}
	switch {
	case ctx.Err() != nil:
		return "", model.Fail(model.CodeCancelled, "Stopped before the Grok terminal started.")
	case err != nil:
		return "", model.Fail(codeLiveFailed,
			"The process that cleans up after the terminal did not start. Run the command again.")
	case reply.Error != nil:
		cmd.Wait() // let the keeper finish cleaning up
		return "", reply.Error
	}
	return reply.Socket, nil
}

// resumes reports whether the Grok CLI's arguments reopen an earlier session.
func resumes(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--resume" || name == "--continue"
	})
}

// newUUID returns a random UUID (RFC 9562, section 5.4).
func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

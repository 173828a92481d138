package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Home is a scratch user account. Its commands inherit nothing from the
// test's environment and are stopped when the test ends.
type Home struct {
	Dir string   // HOME. Its bin/ leads PATH, tmp/ is TMPDIR, and commands start in work/.
	Env []string // the whole environment

	t testing.TB
}

// NewHome makes an empty account.
func NewHome(t testing.TB) *Home {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	h := &Home{Dir: dir, t: t}
	for _, name := range []string{"bin", "tmp", "work"} {
		if err := os.Mkdir(h.Path(name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	h.Env = []string{"HOME=" + dir, "TMPDIR=" + h.Path("tmp"), "PATH=" + h.Path("bin") + ":/usr/bin:/bin"}
	h.Env = append(h.Env, Instruments()...)
	return h
}

// Path returns the absolute path of a name inside the home.
func (h *Home) Path(name ...string) string {
	return filepath.Join(h.Dir, filepath.Join(name...))
}

// Setenv sets a variable for later commands.
func (h *Home) Setenv(name, value string) {
	h.Unsetenv(name)
	h.Env = append(h.Env, name+"="+value)
}

// Unsetenv removes a variable for later commands.
func (h *Home) Unsetenv(name string) {
	h.Env = slices.DeleteFunc(h.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// WriteFile writes a private file inside the home and returns its path.
func (h *Home) WriteFile(name, content string) string {
	h.t.Helper()
	return h.write(name, content, 0o600)
}

// WriteScript writes an executable sh script inside the home and returns its path.
func (h *Home) WriteScript(name, body string) string {
	h.t.Helper()
	return h.write(name, "#!/bin/sh\n"+body+"\n", 0o700)
}

func (h *Home) write(name, content string, mode os.FileMode) string {
	h.t.Helper()
	if err := writeFile(h.Path(name), content, mode); err != nil {
		h.t.Fatal(err)
	}
	return h.Path(name)
}

// ReadFile returns the content of a file inside the home.
func (h *Home) ReadFile(name string) string {
	h.t.Helper()
	content, err := os.ReadFile(h.Path(name))
	if err != nil {
		h.t.Fatal(err)
	}
	return string(content)
}

// Command prepares any program to run as this user.
func (h *Home) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.t.Context(), program, args...)
	cmd.Dir = h.Path("work")
	cmd.Env = slices.Clone(h.Env)
	// SIGTERM lets a server end its own children; SIGKILL follows if need be.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// An Outcome is what a finished command left.
type Outcome struct {
	Stdout, Stderr string
	Code           int // -1 if a signal ended it
}

// Run runs codex-grok-mcp with an empty stdin.
func (h *Home) Run(args ...string) Outcome {
	h.t.Helper()
	return Run(h.t, h.Command(Binary(h.t, Server), args...))
}

// Run runs a command to its end. Only a failure to run it fails the test.
func Run(t testing.TB, cmd *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("running %s: %v", cmd, err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Serve starts codex-grok-mcp and opens an MCP connection to it.
func (h *Home) Serve(opts Options, args ...string) *Client {
	h.t.Helper()
	client, err := Start(h.Command(Binary(h.t, Server), args...), opts)
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		client.Close()
		if h.t.Failed() {
			h.t.Logf("server's stderr:\n%s", client.Stderr())
		}
	})
	if _, err := client.Open(h.t.Context()); err != nil {
		h.t.Fatal(err)
	}
	return client
}

// Eventually polls until done reports true. The limit is generous because it
// only decides how long a failing test takes.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// demo prepares the real program, and checks afterwards that it left no file
// and, where /proc can tell, no process.
func demo(t *testing.T) *exec.Cmd {
	temp := t.TempDir()
	cmd := exec.Command(harness.Binary(t, "codex-grok-mcp/tests/demo"))
	cmd.Env = append(os.Environ(), "TMPDIR="+temp)
	t.Cleanup(func() {
		if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range commands {
			if command, _ := os.ReadFile(path); bytes.HasPrefix(command, []byte(temp)) {
				t.Errorf("still running: %q", command)
			}
		}
	})
	return cmd
}

func wantInOrder(t *testing.T, story string, parts ...string) {
	t.Helper()
	rest, found := story, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, story)
		}
	}
}

func TestStory(t *testing.T) {
	t.Parallel()
	out := harness.Run(t, demo(t))
	if out.Code != 0 || out.Stderr != "" {
		t.Fatalf("exit status %d:\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
	wantInOrder(t, out.Stdout, "Stand-ins:", "CGM2_", opinion,
		"needs_attention", "refund.go:4 (confirmed)", "refund.go:3 (corrected)", "refund.go:9 (unverified)", ".env (withheld",
		"after 2 rounds", "+\treturn paid - fee", "the check passed", "fixed  return paid + fee", "Done.")
	if runtime.GOOS == "linux" {
		wantInOrder(t, out.Stdout, `{"event":"mail"}`, mailTask, mailReply, "total.txt", "42", "relay: connected", "Build Watcher", "Researcher", "accepted", message, botReply,
			task, botQuestion, "grok_answer_bot", "grok_check_message", botReport+"Staging", "found none")
	}
	if strings.Contains(out.Stdout, "Stand-up room") {
		t.Errorf("the group room is listed:\n%s", out.Stdout)
	}
}

func TestWithoutTheCompanion(t *testing.T) {
	t.Parallel()
	var story strings.Builder
	harness.Must(t, play(t.Context(), &story, t.TempDir(), false))
	wantInOrder(t, story.String(), "only on Linux", "CGM2_", "Skipped", opinion, "(confirmed)", "Skipped")
}

// Only the demo is signalled, so it must stop its children itself.
func TestInterruptCleansUp(t *testing.T) {
	t.Parallel()
	cmd := demo(t)
	stdout, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "1. ") {
			cmd.Process.Signal(syscall.SIGINT)
		}
	}
	cmd.Wait()
	// On a busy machine the story can end before the signal is sent.
	if code := cmd.ProcessState.ExitCode(); code != 130 && code != 0 {
		t.Errorf("the demo ended with %v", cmd.ProcessState)
	}
}

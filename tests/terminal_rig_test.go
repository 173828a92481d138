package tests

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/harness"
)

var (
	colourCode = regexp.MustCompile("\x1b\\[[0-9;]+m")
	linkCode   = regexp.MustCompile("\x1b]8;;([!-~]*)\x1b\\\\")
	statusText = regexp.MustCompile("[^\n]*\r\x1b\\[K")
)

// A terminalRun is a command whose stdout and stderr are a terminal.
type terminalRun struct {
	t        *testing.T
	cmd      *exec.Cmd
	terminal *harness.Terminal
}

func openTerminal(t *testing.T, width int) *harness.Terminal {
	t.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(t, err)
	harness.Must(t, unix.IoctlSetWinsize(int(terminal.TTY.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: uint16(width)}))
	return terminal
}

// startOnTerminal runs the program in a directory of the home, or in work if dir is "".
func startOnTerminal(t *testing.T, home *harness.Home, width int, dir string, args ...string) terminalRun {
	t.Helper()
	r := terminalRun{t, home.Command(harness.Binary(t, harness.Server), args...), openTerminal(t, width)}
	if dir != "" {
		r.cmd.Dir = home.Path(dir)
	}
	r.cmd.Stdout, r.cmd.Stderr = r.terminal.TTY, r.terminal.TTY
	harness.Must(t, r.cmd.Start())
	return r
}

func (r terminalRun) await(text string) {
	r.t.Helper()
	harness.Eventually(r.t, text, func() bool { return strings.Contains(r.terminal.Screen(), text) })
}

// end returns all that was written, and what a person is left reading. It fails if
// that needs any escape sequence but ours for colours, links and the status line.
func (r terminalRun) end(code int) (raw, read string) {
	r.t.Helper()
	r.cmd.Wait()
	r.terminal.Close()
	raw = strings.ReplaceAll(r.terminal.Screen(), "\r\n", "\n")
	read = statusText.ReplaceAllString(linkCode.ReplaceAllString(colourCode.ReplaceAllString(raw, ""), ""), "")
	steers := func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	isDumb := strings.Contains(strings.Join(r.cmd.Env, " "), "TERM=dumb")
	if isDumb {
		read = regexp.MustCompile("[^\n]*\r").ReplaceAllString(read, "")
	}
	if got := r.cmd.ProcessState.ExitCode(); got != code || strings.ContainsFunc(read, steers) {
		r.t.Fatalf("want status %d and no stray control character, got %d and %q", code, got, raw)
	}
	return raw, read
}

// displayWidth knows only the characters that these tests use.
func displayWidth(line string) (n int) {
	for _, r := range line {
		switch {
		case r == '\t':
			n += 8 - n%8
		case unicode.Is(unicode.Han, r), r == '🔥':
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}

// wantWithin fails for a line over the width, unless it is exactly one of the excused.
func wantWithin(t *testing.T, width int, text string, excused ...string) {
	t.Helper()
	for _, line := range excused {
		text = strings.ReplaceAll(text, "\n"+line+"\n", "\n")
	}
	for line := range strings.SplitSeq(text, "\n") {
		if displayWidth(line) > width {
			t.Errorf("a line is over %d columns: %q", width, line)
		}
	}
}

package machine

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
	LinkCode   = regexp.MustCompile("\x1b]8;;([!-~]*)\x1b\\\\")
	statusText = regexp.MustCompile("[^\n]*\r\x1b\\[K")
)

// A TerminalRun is a command whose stdout and stderr are a terminal.
type TerminalRun struct {
	T        *testing.T
	Cmd      *exec.Cmd
	Terminal *harness.Terminal
}

func OpenTerminal(t *testing.T, width int) *harness.Terminal {
	t.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(t, err)
	harness.Must(t, unix.IoctlSetWinsize(int(terminal.TTY.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: uint16(width)}))
	return terminal
}

// StartOnTerminal runs the program in a directory of the home, or in work if dir is "".
func StartOnTerminal(t *testing.T, home *harness.Home, width int, dir string, args ...string) TerminalRun {
	t.Helper()
	r := TerminalRun{t, home.Command(harness.Binary(t, harness.Server), args...), OpenTerminal(t, width)}
	if dir != "" {
		r.Cmd.Dir = home.Path(dir)
	}
	r.Cmd.Stdout, r.Cmd.Stderr = r.Terminal.TTY, r.Terminal.TTY
	harness.Must(t, r.Cmd.Start())
	return r
}

func (r TerminalRun) Await(text string) {
	r.T.Helper()
	harness.Eventually(r.T, text, func() bool { return strings.Contains(r.Terminal.Screen(), text) })
}

// End returns all that was written, and what a person is left reading. It fails if
// that needs any escape sequence but ours for colours, links and the status line.
func (r TerminalRun) End(code int) (raw, read string) {
	r.T.Helper()
	r.Cmd.Wait()
	r.Terminal.Close()
	raw = strings.ReplaceAll(r.Terminal.Screen(), "\r\n", "\n")
	read = statusText.ReplaceAllString(LinkCode.ReplaceAllString(colourCode.ReplaceAllString(raw, ""), ""), "")
	steers := func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	isDumb := strings.Contains(strings.Join(r.Cmd.Env, " "), "TERM=dumb")
	if isDumb {
		read = regexp.MustCompile("[^\n]*\r").ReplaceAllString(read, "")
	}
	if got := r.Cmd.ProcessState.ExitCode(); got != code || strings.ContainsFunc(read, steers) {
		r.T.Fatalf("want status %d and no stray control character, got %d and %q", code, got, raw)
	}
	return raw, read
}

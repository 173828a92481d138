package manual

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// A User is the reader of one page: an account with the programs in
// ~/.local/bin, and the repository "shop" as its working directory.
type User struct {
	*harness.Home
	Shop *harness.Repo

	// VM prepares a shell command in the Bot's VM. A page with vm$ needs it.
	VM func(script string) *exec.Cmd
	// Answers has what the user types at each prompt that a command may show.
	Answers map[string]func() string

	t       *testing.T
	samples *samples
	client  *harness.Client // started by the first tool call
	code    string          // the last pair code that a command printed
	status  int             // of the last command
}

// The shop's one commit has refundBefore. RefundAfter is the user's uncommitted
// edit, which pays the fee out by mistake.
const (
	refundBefore = `package shop

// Refund returns what a customer gets back, in cents.
func Refund(paid, fee int) int {
	return paid - fee
}
`
	RefundAfter = `package shop

// Refund returns what a customer gets back, in cents.
func Refund(paid, fee int) int {
	if paid < 500 {
		return paid
	}
	return paid + fee
}
`
	order = `package shop

// Cancel returns the refund for a cancelled order.
func Cancel(paid int) int {
	return Refund(paid, 150)
}
`
)

// NewUser installs the programs in a home, and makes its repository.
func NewUser(t *testing.T, home *harness.Home) *User {
	t.Helper()
	u := &User{Home: home, t: t, samples: new(samples)}
	u.Show(home.Path("work"), "/home/you/shop")
	u.Show(home.Dir, "/home/you")

	bin := home.Path(".local/bin")
	harness.Must(t, os.MkdirAll(bin, 0o700))
	programs := []string{harness.Binary(t, harness.Server), harness.Binary(t, harness.Relay)}
	harness.Must(t, exec.Command("cp", append(programs, bin)...).Run())
	home.Setenv("PATH", bin+":"+home.Path("bin")+":/usr/bin:/bin")
	home.Setenv("TERM", "xterm-256color")
	home.Setenv("NO_COLOR", "1")
	// It is about noon in this zone, so a page's commands all run on one day.
	home.Setenv("TZ", fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12))

	// A fixed date gives the commits the same ids in each run.
	home.Setenv("GIT_AUTHOR_DATE", "2026-01-30T09:00:00Z")
	home.Setenv("GIT_COMMITTER_DATE", "2026-01-30T09:00:00Z")
	u.Shop = home.NewRepo("work")
	u.Shop.Write("refund.go", refundBefore)
	u.Shop.Write("order.go", order)
	u.Shop.Commit()
	u.Shop.Write("refund.go", RefundAfter)
	return u
}

// Show has the page show a value of this run, such as an address, as sample. A
// command that holds sample is run with the value.
func (u *User) Show(value, sample string) { u.samples.add(value, sample) }

// PairCode returns the pair code that the user was last shown.
func (u *User) PairCode() string { return u.code }

// run runs one command of a session, and returns what the user sees.
func (u *User) run(prompt, command string) string {
	u.t.Helper()
	script := fmt.Sprintf("(exit %d); %s", u.status, command) // so that $? carries over
	switch prompt {
	case ">":
		return u.callTool(command)
	case "vm$":
		return u.runInTerminal(u.VM(script))
	default:
		return u.runInTerminal(u.Command("/bin/sh", "-c", script))
	}
}

func (u *User) callTool(call string) string {
	u.t.Helper()
	tool, input, _ := strings.Cut(call, " ")
	var arguments harness.Object
	harness.Must(u.t, json.Unmarshal([]byte(input), &arguments))
	if u.client == nil {
		u.client = u.Serve(harness.Options{})
	}
	result, err := u.client.Call(u.t.Context(), tool, arguments)
	harness.Must(u.t, err)
	if u.status = 0; result.IsError {
		u.status = 1
	}
	return strings.TrimRight(result.Text(), "\n") + "\n"
}

func (u *User) runInTerminal(cmd *exec.Cmd) string {
	u.t.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(u.t, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY, terminal.TTY
	harness.Must(u.t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	answered := map[string]bool{}
	harness.Eventually(u.t, cmd.String(), func() bool {
		for prompt, answer := range u.Answers {
			if !answered[prompt] && strings.Contains(terminal.Screen(), prompt) {
				answered[prompt] = true
				harness.Must(u.t, terminal.Type(answer()+"\r"))
			}
		}
		return len(exited) > 0
	})
	<-exited
	terminal.Close()
	u.status = cmd.ProcessState.ExitCode()
	u.code = cmp.Or(harness.PairCode(terminal.Screen()), u.code)
	return visibleText(terminal.Screen())
}

var (
	escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	lineEnd        = regexp.MustCompile(`\r+\n`)
	overwritten    = regexp.MustCompile(`(?m)^.*\r`)
)

// visibleText returns what stays on a screen. A progress line, which only a slow
// run shows, is overwritten from the start of its line.
func visibleText(screen string) string {
	screen = escapeSequence.ReplaceAllString(lineEnd.ReplaceAllString(screen, "\n"), "")
	screen = overwritten.ReplaceAllString(screen, "")
	if screen != "" && !strings.HasSuffix(screen, "\n") {
		screen += "\n"
	}
	return screen
}

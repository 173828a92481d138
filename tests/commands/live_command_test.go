package commands

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

// A scriptedGrok is a user whose Grok CLI is a shell script. As a leader it only
// says where its socket belongs, and the test listens there.
type scriptedGrok struct {
	*harness.Home
	t *testing.T
}

func newScriptedGrok(t *testing.T, terminalScript string) scriptedGrok {
	g := scriptedGrok{harness.NewHome(t), t}
	g.Setenv("XDG_STATE_HOME", g.Path(strings.Repeat("long", 40)))
	g.WriteScript("bin/grok", `if [ "$1" = agent ]; then
	echo "$PPID $$ $6" >~/leader.new; mv ~/leader.new ~/leader; exec sleep 1000
fi
[ "$1" = --leader ] || exit 1
`+terminalScript)
	return g
}

func (g scriptedGrok) records() []string {
	found, _ := filepath.Glob(g.Path("long*/codex-grok-mcp/live/terminal-*"))
	return found
}

type liveRun struct {
	machine.TerminalRun
	keeper, leader int
	socket         string
}

func (g scriptedGrok) startOnTTY(args ...string) machine.TerminalRun {
	cmd := g.Command(harness.Binary(g.t, harness.Server), append([]string{"live"}, args...)...)
	r := machine.TerminalRun{T: g.t, Cmd: cmd, Terminal: machine.OpenTerminal(g.t, 200)}
	r.Cmd.Stdin, r.Cmd.Stdout, r.Cmd.Stderr = r.Terminal.TTY, r.Terminal.TTY, r.Terminal.TTY
	r.Cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Must(g.t, r.Cmd.Start())
	return r
}

// start runs live, with a leader that registers one client and then takes no other.
func (g scriptedGrok) start(protocolVersion int, args ...string) liveRun {
	r := liveRun{TerminalRun: g.startOnTTY(args...)}
	harness.Eventually(g.t, "the leader", func() bool {
		said, _ := os.ReadFile(g.Path("leader"))
		_, err := fmt.Sscan(string(said), &r.keeper, &r.leader, &r.socket)
		return err == nil
	})
	harness.Must(g.t, os.Remove(g.Path("leader")))
	listener, err := net.Listen("unix", r.socket)
	harness.Must(g.t, err)
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	defer listener.Close()
	conn, err := listener.Accept()
	harness.Must(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	reply := fmt.Sprintf(`{"type":"registered","ready":true,"leader_protocol_version":%d}`, protocolVersion)
	harness.Must(g.t, binary.Write(conn, binary.BigEndian, uint32(len(reply))))
	io.WriteString(conn, reply)
	return r
}

func (g scriptedGrok) wantCleanedUp(r liveRun) {
	g.t.Helper()
	harness.Eventually(g.t, "no leader or socket to be left", func() bool {
		_, err := os.Stat(filepath.Dir(r.socket))
		return err != nil && syscall.Kill(r.leader, 0) != nil
	})
}

func TestLiveRefusesFlagsThatAreNotKnownToWork(t *testing.T) {
	t.Parallel()
	g := newScriptedGrok(t, "")
	for line, says := range map[string]string{
		"--deny Bash":                 "would ignore it without a word. Put the rule in Grok's config.toml",
		"--deny=Bash":                 `"--deny" is refused`,
		"-deny Bash":                  "would ignore it",
		"--disallowedTools=Bash":      "would ignore it",
		"-m grok-4.5 --allow x":       "would ignore it",
		"--resume --deny x":           "would ignore it",
		"--disable-web-search":        "would ignore it",
		"--sandbox=strict":            "a sandboxed Grok does not use the leader",
		"--leader":                    "live chooses the leader",
		"--leader-socket=/x":          "live chooses the leader",
		"-s 1":                        "live chooses the leader",
		"--permission-mode plan":      "not among the flags that are known to work",
		"-cp hello":                   "not among the flags",
		"--rules --deny=Bash":         "--rules needs a value",
		"--model=":                    "not empty",
		"--always-approve=false":      "takes no value",
		"logout":                      "a first prompt goes after --",
		"-- one --deny":               "in quotes",
		"--json":                      "status [--json]",
		"stop --always-approve":       "stop [ID]",
		"status -- and then a prompt": "status [--json]",
	} {
		check.Exit(t, g.Run(strings.Fields("live "+line)...), 2, "[USAGE]", says)
	}
	check.Exit(t, g.Run("live"), 1, "[NO_TERMINAL]")
	g.Setenv("GROK_SANDBOX", "strict")
	check.Exit(t, g.Run("live"), 1, "GROK_SANDBOX is set")
	check.Exit(t, g.Run("live", "status"), 0, "No Grok terminal is supervised")
	check.Exit(t, g.Run("live", "status", "--json"), 0, `{"terminals":[]}`)
	check.Exit(t, g.Run("live", "stop"), 1, "[WHICH_TERMINAL]", "nothing to stop")
	if state, _ := filepath.Glob(g.Path("long*")); len(state) > 0 {
		t.Errorf("a refusal made %q", state)
	}
}

func TestLivePassesOnArgumentsEnvironmentAndExitStatus(t *testing.T) {
	t.Parallel()
	const uuid = `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`
	for line, want := range map[string]string{
		"-m grok-4.5 --reasoning-effort=low": "--session-id " + uuid + " --model=grok-4.5 --effort=low",
		"-- --continue":                      "--session-id " + uuid + " -- --continue",
		"-c":                                 "--continue",
		"-r --minimal":                       "--resume --minimal",
		"--resume status":                    "--resume=status",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			g := newScriptedGrok(t, `echo "$FAVOURITE $*"; exit 7`)
			g.Setenv("FAVOURITE", "teal")
			r := g.start(1, strings.Fields(line)...)
			_, read := r.End(7)
			if !regexp.MustCompile("^teal --leader --leader-socket " + regexp.QuoteMeta(r.socket) + " " + want + "\n$").MatchString(read) {
				t.Errorf("got %q, want %q", read, want)
			}
			g.wantCleanedUp(r)
		})
	}
}

func TestLiveRefusesAnUnknownProtocolBeforeTheTerminalStarts(t *testing.T) {
	t.Parallel()
	g := newScriptedGrok(t, "echo STARTED")
	r := g.start(2)
	_, read := r.End(1)
	if check.Text(t, read, "LEADER_PROTOCOL", "version 2"); strings.Contains(read, "STARTED") || len(g.records()) > 0 {
		t.Errorf("got %q and the records %q", read, g.records())
	}
	g.wantCleanedUp(r)
}

func TestLiveExplainsACLIThatCannotLead(t *testing.T) {
	t.Parallel()
	g := newScriptedGrok(t, "")
	g.WriteScript("bin/grok", "exit 2")
	_, read := g.startOnTTY().End(1)
	check.Text(t, read, "LIVE_FAILED", "ended instead of starting a leader")
	harness.Must(t, os.Remove(g.Path("bin/grok")))
	g.Setenv("PATH", g.Path("bin"))
	_, read = g.startOnTTY().End(1)
	if check.Text(t, read, "CLI_NOT_FOUND"); len(g.records()) > 0 {
		t.Errorf("left %q", g.records())
	}
}

func TestLiveLetsCtrlCReachTheTerminalAlone(t *testing.T) {
	t.Parallel()
	g := newScriptedGrok(t, `trap 'echo INTERRUPTED' INT; echo READY; while :; do sleep 0.1; done`)
	r := g.start(1)
	r.Await("READY")
	harness.Must(t, r.Terminal.Type("\x03"))
	r.Await("INTERRUPTED")
	harness.Must(t, syscall.Kill(r.leader, 0))
	pid := strconv.Itoa(r.Cmd.Process.Pid)
	check.Exit(t, g.Run("live", "status"), 0, "pid "+pid, "[LEADER_GONE]")
	check.Text(t, g.Run("doctor").Stdout, "Live sessions: 1 supervised\n  Warning: pid "+pid)
	check.Exit(t, g.Run("live", "stop", "1"), 1, "Nothing was stopped", "pid "+pid)
	check.Exit(t, g.Run("live", "stop", pid), 0, "no longer supervised")
	check.Exit(t, g.Run("live", "status"), 0, "No Grok terminal is supervised")
	r.Cmd.Process.Kill()
	r.End(-1)
	g.wantCleanedUp(r)
}

func TestLiveCleansUpAfterAKeeperThatWasKilled(t *testing.T) {
	t.Parallel()
	g := newScriptedGrok(t, "echo READY; read line")
	first := g.start(1)
	first.Await("READY")
	harness.Must(t, syscall.Kill(first.keeper, syscall.SIGKILL))
	harness.Must(t, syscall.Kill(first.leader, syscall.SIGKILL))
	harness.Eventually(t, "supervision to end", func() bool {
		return strings.Contains(g.Run("live", "status").Stdout, "No Grok terminal")
	})
	harness.Must(t, first.Terminal.Type("\n"))
	first.End(0)

	second := g.start(1)
	second.Await("READY")
	if _, err := os.Stat(filepath.Dir(first.socket)); err == nil || len(g.records()) != 1 {
		t.Errorf("the old socket or record is left: %q", g.records())
	}

	g.Setenv("PATH", g.Path("bin"))
	check.Exit(t, g.Run("setup", "--remove", "--purge"), 0, "no Grok terminal is supervised")
	if state, _ := filepath.Glob(g.Path("long*/*")); len(state) > 0 {
		t.Errorf("--purge left %q", state)
	}
	harness.Must(t, second.Terminal.Type("\n"))
	second.End(0)
	g.wantCleanedUp(second)
}

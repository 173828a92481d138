package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const terminalRecords = ".local/state/codex-grok-mcp/live/terminal-*"

type supervisedTerminal struct {
	PID                          int
	SessionID                    string `json:"session_id"`
	Directory, Activity, Problem string
}

// supervised returns what `live status` lists.
func (r *liveRig) supervised() []supervisedTerminal {
	r.t.Helper()
	var status struct{ Terminals []supervisedTerminal }
	harness.Must(r.t, json.Unmarshal([]byte(r.Run("live", "status", "--json").Stdout), &status))
	return status.Terminals
}

// awaitSupervised waits until the only supervised terminal has a session other than old.
func (r *liveRig) awaitSupervised(old string) supervisedTerminal {
	r.t.Helper()
	var all []supervisedTerminal
	harness.Eventually(r.t, "one supervised session", func() bool {
		all = r.supervised()
		return len(all) == 1 && all[0].SessionID != "" && all[0].SessionID != old
	})
	return all[0]
}

// recordedSocket returns the socket of the only supervised terminal.
func (r *liveRig) recordedSocket() string {
	r.t.Helper()
	records, _ := filepath.Glob(r.Path(terminalRecords, "terminal.json"))
	if len(records) != 1 {
		r.t.Fatalf("want one record, got %q", records)
	}
	var record struct{ Socket string }
	data, _ := os.ReadFile(records[0])
	harness.Must(r.t, json.Unmarshal(data, &record))
	return record.Socket
}

// awaitProcess returns the pid of this user's process whose command line holds text.
func (r *liveRig) awaitProcess(text string) (found int) {
	r.t.Helper()
	harness.Eventually(r.t, "the process "+text, func() bool {
		for pid, command := range r.processes() {
			if strings.Contains(command, text) {
				found = pid
			}
		}
		return found != 0
	})
	return found
}

func (r *liveRig) wantNothingLeft(socket string) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("still running: %v", r.processes())
		}
	}()
	harness.Eventually(r.t, "every process to end", func() bool { return len(r.processes()) == 0 })
	records, _ := filepath.Glob(r.Path(terminalRecords))
	if _, err := os.Stat(filepath.Dir(socket)); err == nil || len(records) > 0 {
		r.t.Errorf("left the socket's directory (%v) or the records %q", err == nil, records)
	}
}

// useNpmLauncher puts npm's script, which runs the CLI as a child, in the CLI's place.
func (r *liveRig) useNpmLauncher() {
	r.t.Helper()
	harness.Must(r.t, os.Mkdir(r.Path(".grok/bin"), 0o700))
	harness.Must(r.t, os.Symlink(r.Path("bin/grok"), r.Path(".grok/bin/grok")))
	launcher := harness.ShellQuote(nodeBinary(r.t)) + " " + harness.ShellQuote(peer(r.t, "@xai-official/grok/bin/grok"))
	r.Setenv("GROK_MCP_BIN", r.WriteScript("bin/launcher", "exec "+launcher+` "$@"`))
}

// startLongCommand returns once a turn is running a command that never ends. The
// command waits before it says so, for the keeper to have seen it.
func (r *liveRig) startLongCommand(term *liveTerminal, marker string) {
	r.t.Helper()
	r.script(shellStep("sleep 1; touch " + marker + "; sleep 1000"))
	term.enter("run until " + marker)
	harness.Eventually(r.t, "the command to start", func() bool {
		_, err := os.Stat(r.Path("work", marker))
		return err == nil
	})
}

func TestLiveLeavesNothingHoweverTheTerminalEnds(t *testing.T) {
	send := func(signal syscall.Signal) func(*liveRig, *liveTerminal) {
		return func(_ *liveRig, term *liveTerminal) { term.cmd.Process.Signal(signal) }
	}
	killCLI := func(r *liveRig, _ *liveTerminal) {
		for pid := range r.openSessions() {
			syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	quit := func(_ *liveRig, term *liveTerminal) { term.enter("/quit") }
	for name, end := range map[string]func(*liveRig, *liveTerminal){
		"quit":                         quit,
		"hangup":                       func(_ *liveRig, term *liveTerminal) { term.master.Close() },
		"SIGTERM":                      send(syscall.SIGTERM),
		"SIGKILL":                      send(syscall.SIGKILL),
		"npm, quit":                    quit,
		"npm, SIGKILL of the launcher": send(syscall.SIGKILL),
		"npm, SIGKILL of the CLI":      killCLI,
		"replaced leader": func(r *liveRig, term *liveTerminal) {
			syscall.Kill(r.awaitProcess(" agent leader "), syscall.SIGKILL)
			term.waitFor("Turn failed")
			r.awaitSupervised("")
			r.startLongCommand(term, "second")
			term.cmd.Process.Kill()
		},
		"leader and terminal at once": func(r *liveRig, term *liveTerminal) {
			syscall.Kill(r.awaitProcess(" agent leader "), syscall.SIGKILL)
			term.cmd.Process.Kill()
		},
		"after live stop": func(r *liveRig, term *liveTerminal) {
			r.Run("live", "stop")
			term.cmd.Process.Kill()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newLiveRig(t, "")
			if strings.HasPrefix(name, "npm") {
				r.useNpmLauncher()
			}
			term := r.live("--always-approve")
			r.startLongCommand(term, "first")
			if got := r.awaitSupervised(""); got.PID != term.cmd.Process.Pid || got.Activity != "working" {
				t.Errorf("the status is %+v", got)
			}
			socket := r.recordedSocket()
			end(r, term)
			term.wait()
			r.wantNothingLeft(socket)
			for _, prompt := range r.model.Prompts() {
				if strings.Contains(string(prompt.Body), "function_call_output") && name != "replaced leader" {
					t.Error("the turn went on after its command")
				}
			}
		})
	}
}

// A shell keeps the terminal open, so no hangup reaches the launcher's child.
func TestLiveEndsTheCLIThatOutlivesItsLauncher(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	r.useNpmLauncher()
	term := r.terminal("/bin/sh", "-c", `"$0" live --always-approve; exec env -i sleep 1000`, harness.Binary(t, harness.Server))
	term.waitFor("❯")
	r.startLongCommand(term, "started")
	socket := r.recordedSocket()
	harness.Must(t, syscall.Kill(r.awaitSupervised("").PID, syscall.SIGKILL))
	r.wantNothingLeft(socket)
}

func TestLiveIsAnOrdinaryJobOfTheShell(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), r.Path("bin/codex-grok-mcp")))
	held, _ := heldStep("WORKING")
	r.script(held, textStep("STILL HERE"))
	term := r.terminal("/bin/bash", "--norc")
	term.enter("codex-grok-mcp live")
	term.waitFor("❯")
	term.enter("begin")
	term.waitFor("WORKING")
	term.keys("\x03")
	harness.Eventually(t, "Ctrl-C to cancel the turn", r.model.Idle)

	harness.Must(t, syscall.Kill(-r.awaitSupervised("").PID, syscall.SIGTSTP))
	term.waitFor("Stopped")
	term.keys("fg; echo status $?\n")
	narrow := &unix.Winsize{Row: screenRows, Col: 60}
	harness.Must(t, unix.IoctlSetWinsize(int(term.master.Fd()), unix.TIOCSWINSZ, narrow))
	harness.Eventually(t, "a narrow composer", func() bool {
		return slices.ContainsFunc(strings.Split(term.screen.String(), "\n"), func(line string) bool {
			return strings.HasSuffix(line, "╮") && len([]rune(line)) <= 60
		})
	})
	harness.Must(t, syscall.Kill(r.awaitSupervised("").PID, syscall.SIGKILL))
	term.waitFor("status 137")
}

func TestLiveFlagsTakeEffect(t *testing.T) {
	says := func(text string) func(standin.Request) bool {
		return func(p standin.Request) bool { return strings.Contains(p.Text, text) }
	}
	for flags, holds := range map[string]func(standin.Request) bool{
		"-m grok-4.5 --effort low --minimal": func(p standin.Request) bool { return p.Model == "grok-4.5" && p.Effort == "low" },
		"--no-subagents --fullscreen":        func(p standin.Request) bool { return !slices.Contains(p.Tools, "spawn_subagent") },
		"--rules CANARY --no-alt-screen":     says("CANARY"),
		"--system-prompt-override CANARY":    says("CANARY"),
		"--cwd inner":                        says("work/inner"),
		"-w canary-tree":                     says("canary-tree"),
	} {
		t.Run(strings.Fields(flags)[0], func(t *testing.T) {
			t.Parallel()
			r := newLiveRig(t, "")
			r.WriteFile("work/inner/file", "")
			harness.Run(t, r.Command("sh", "-c", "git init; git add .; git -c user.name=A -c user.email=a@example.invalid commit -m first"))
			// As a bare argument, this prompt would be one of Grok's commands.
			r.live(append(strings.Fields(flags), "--", "logout")...)
			harness.Eventually(t, "the prompt", func() bool { return len(r.model.Prompts()) > 0 })
			if prompt := r.model.Prompts()[0]; !holds(prompt) || !says("logout")(prompt) {
				t.Errorf("%s had no effect", flags)
			}
			r.awaitSupervised("")
		})
	}
}

func TestLiveKeepsTheDenyRulesOfTheConfig(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "[permission]\ndeny = [\"Bash(rm *)\"]\n")
	victim := r.WriteFile("work/victim", "")
	r.script(shellStep("rm victim"), textStep("FINISHED"))
	r.live("--always-approve", "--", "go").waitFor("FINISHED")
	if _, err := os.Stat(victim); err != nil {
		t.Error("the denied command ran")
	}
}

// If this fails, the CLI has learnt to honour the flags, and live can pass them on.
func TestGrokIgnoresDenyFlagsUnderALeader(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	victim := r.WriteFile("work/victim", "")
	r.Setenv("GROK_MCP_BIN", r.WriteScript("bin/denying", `[ "$1" = agent ] && exec grok "$@"
exec grok --deny 'Bash(rm *)' --disable-web-search "$@"`))
	r.script(shellStep("rm victim"), textStep("FINISHED"))
	r.live("--always-approve", "--", "go").waitFor("FINISHED")
	if _, err := os.Stat(victim); err == nil || !slices.Contains(r.model.Prompts()[0].Tools, "web_search") {
		t.Error("a flag took effect")
	}
}

func TestLiveFollowsItsOwnTerminalAndNoOther(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "[cli]\nuse_leader = false\n")
	r.Setenv("TMPDIR", filepath.Dir(r.WriteFile(strings.Repeat("long", 30)+"/file", "")))
	r.Setenv("GROK_LEADER_SOCKET", r.Path("other.sock"))
	plain := r.terminal(r.Path("bin/grok"), "unsupervised")
	r.sessionOf(plain)

	// Nothing is typed: without an id of ours, the welcome screen would have no session.
	term := r.live()
	first := r.awaitSupervised("")
	if first.SessionID != r.sessionOf(term) || first.Directory != r.Path("work") {
		t.Errorf("the status is %+v, and the open sessions are %v", first, r.openSessions())
	}
	info, err := os.Stat(filepath.Dir(r.recordedSocket()))
	if err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the socket's directory is %v, %v", info, err)
	}
	if sockets, _ := filepath.Glob(r.Path(".grok/*.sock")); len(sockets) > 0 {
		t.Errorf("another Grok could find and end the leader at %q", sockets)
	}
	term.enter("/new")
	if second := r.awaitSupervised(first.SessionID); second.SessionID != r.sessionOf(term) {
		t.Errorf("after /new the status is %+v, and the open sessions are %v", second, r.openSessions())
	}
}

func TestLiveResumesASessionInAnotherGrokHome(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	harness.Must(t, os.Rename(r.Path(".grok"), r.Path("elsewhere")))
	r.Setenv("GROK_HOME", r.Path("elsewhere"))
	r.script(textStep("REMEMBERED"))
	var id string
	for _, flags := range []string{"-- hello", "--continue", "-r", "--resume ID"} {
		term := r.live(strings.Fields(strings.Replace(flags, "ID", id, 1))...)
		term.waitFor("REMEMBERED")
		got := r.awaitSupervised("").SessionID
		if id != "" && got != id {
			t.Errorf("%s opened %s, want %s", flags, got, id)
		}
		id = got
		socket := r.recordedSocket()
		term.enter("/quit")
		term.wait()
		r.wantNothingLeft(socket)
	}
}

func TestLiveStopLeavesTheTerminalWorking(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	first, second := r.live(), r.live()
	ids := map[int]string{first.cmd.Process.Pid: r.sessionOf(first), second.cmd.Process.Pid: r.sessionOf(second)}
	harness.Eventually(t, "both sessions", func() bool {
		listed := map[int]string{}
		for _, s := range r.supervised() {
			listed[s.PID] = s.SessionID
		}
		return maps.Equal(listed, ids)
	})
	if out := r.Run("doctor"); !strings.Contains(out.Stdout, "Live sessions: 2 supervised\n") {
		t.Errorf("doctor said %+v", out)
	}
	out := r.Run("live", "stop")
	for pid, id := range ids {
		if out.Code != 1 || !strings.Contains(out.Stderr, fmt.Sprintf("pid %d  %s", pid, id)) {
			t.Errorf("with two terminals, live stop gave %+v", out)
		}
	}
	out = r.Run("live", "stop", r.sessionOf(first))
	if !strings.Contains(out.Stdout, strconv.Itoa(first.cmd.Process.Pid)) || r.awaitSupervised("").PID != second.cmd.Process.Pid {
		t.Errorf("live stop gave %+v, and left %+v", out, r.supervised())
	}
	r.script(textStep("STILL WORKING"))
	first.enter("are you there")
	first.waitFor("STILL WORKING")
}

func TestLiveOpensGroksSignInScreen(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	harness.Must(t, os.Remove(r.Path(harness.AuthFile)))
	r.Setenv("BROWSER", "/bin/true")
	term := r.terminal(harness.Binary(t, harness.Server), "live")
	term.waitFor("Paste your token")
	if all := r.supervised(); len(all) != 1 || !strings.Contains(all[0].Problem, "none open yet") {
		t.Errorf("the status is %+v", all)
	}
}

// The Grok CLI loads the MCP servers that Claude Code has.
func TestGrokIsNotOfferedTheToolsThatSuperviseIt(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	replies := r.WriteFile("replies", "")
	r.WriteScript("bin/server", fmt.Sprintf("%q serve | tee -a %q", harness.Binary(t, harness.Server), replies))
	newClaude(t, r.Home).run("mcp", "add", "--scope", "user", "grok", "--", r.Path("bin/server"))

	r.live().enter("hello there")
	harness.Eventually(t, "Grok to list the tools", func() bool {
		listed := r.ReadFile("replies")
		return strings.Contains(listed, `"name":"grok_bridge_status"`) && strings.HasSuffix(listed, "\n")
	})
	if listed := r.ReadFile("replies"); strings.Contains(listed, `"name":"grok_control_session"`) {
		t.Error("Grok was offered the session tools")
	}
}

package interop

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A liveRig is a scratch user whose real Grok CLI is signed in to a scripted model.
// Whatever still runs as that user when the test ends is killed.
type liveRig struct {
	*harness.Home
	t     testing.TB
	model *standin.Server

	mu    sync.Mutex
	steps []standin.Reply
}

// newLiveRig takes the content of the user's config.toml.
func newLiveRig(t testing.TB, config string) *liveRig {
	t.Helper()
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		t.Skip("the rig finds its processes in /proc")
	}
	r := &liveRig{Home: harness.NewHome(t), t: t}
	r.model = r.UseGrok(grokBinary(t))
	r.model.Respond(r.nextStep)
	r.model.Override("/v1/settings", standin.Reply{Body: `{"allow_access":true}`})
	r.WriteFile(".grok/config.toml", config)
	r.Env = append(r.Env, "TERM=xterm-256color", "LANG=C.UTF-8", "SHELL=/bin/bash",
		"GROK_DISABLE_AUTOUPDATER=1", "GROK_STORAGE_MODE=local",
		"GROK_WS_URL=ws"+strings.TrimPrefix(r.model.URL, "http")+"/relay", "GROK_WS_ORIGIN="+r.model.URL)
	// Summaries, suggestions and retries would each take a step of the script.
	for name := range strings.FieldsSeq(`TELEMETRY_ENABLED TELEMETRY_TRACE_UPLOAD ERROR_REPORTING
		FEEDBACK_ENABLED MEMORY SESSION_REGISTRY MANAGED_MCPS_ENABLED
		TURN_SUMMARY TITLE_REFRESH PROMPT_SUGGESTIONS MAX_RETRIES TURN_TRANSIENT_RETRY`) {
		r.Setenv("GROK_"+name, "0")
	}
	t.Cleanup(r.killAll)
	return r
}

// script adds steps, each the answer to one model request. With none left, it is "ok".
func (r *liveRig) script(steps ...standin.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, steps...)
}

func (r *liveRig) nextStep(standin.Request) standin.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.steps) == 0 {
		return textStep("ok")
	}
	step := r.steps[0]
	r.steps = r.steps[1:]
	return step
}

func textStep(text string) standin.Reply { return standin.Reply{Text: text} }

// heldStep streams text, and keeps the response open until release is called.
func heldStep(text string) (step standin.Reply, release func()) {
	released := make(chan struct{})
	return standin.Reply{Text: text, Release: released}, sync.OnceFunc(func() { close(released) })
}

func toolStep(name string, arguments harness.Object) standin.Reply {
	return standin.Reply{Call: &standin.ToolCall{ID: "call_" + rand.Text(), Name: name, Arguments: arguments}}
}

func questionStep(question string, labels ...string) standin.Reply {
	var options []harness.Object
	for _, label := range labels {
		options = append(options, harness.Object{"label": label, "description": label})
	}
	return toolStep("ask_user_question", harness.Object{"questions": []harness.Object{{"question": question, "options": options}}})
}

// shellStep runs a command. One such as `rm FILE` opens the permission dialog.
func shellStep(command string) standin.Reply {
	return toolStep("run_terminal_command", harness.Object{"command": command, "description": "scripted"})
}

func exitPlanStep() standin.Reply { return toolStep("exit_plan_mode", harness.Object{}) }

// toolResults returns the output of each tool call, as of the model's latest request.
func (r *liveRig) toolResults() (outputs []string) {
	prompts := r.model.Prompts()
	if len(prompts) == 0 {
		return nil
	}
	var request struct {
		Input []struct {
			Type   string
			Output any
		}
	}
	harness.Must(r.t, json.Unmarshal(prompts[len(prompts)-1].Body, &request))
	for _, item := range request.Input {
		if output, _ := item.Output.(string); item.Type == "function_call_output" {
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// processes returns the command line of each living process of this user, by pid.
// Only this test's descendants have its HOME, detached or not.
func (r *liveRig) processes() map[int]string {
	found := map[int]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		environ, _ := os.ReadFile(dir + "/environ")
		if slices.Contains(strings.Split(string(environ), "\x00"), "HOME="+r.Dir) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			command, _ := os.ReadFile(dir + "/cmdline")
			found[pid] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	return found
}

// killAll spares the keepers at first, so that they remove their sockets.
func (r *liveRig) killAll() {
	spareUntil := time.Now().Add(10 * time.Second)
	harness.Eventually(r.t, "the user's processes to end", func() bool {
		left := r.processes()
		for pid, command := range left {
			helps := strings.Contains(command, " live-keeper ") || strings.Contains(command, " agent leader ")
			if !helps || time.Now().After(spareUntil) {
				syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		return len(left) == 0
	})
}

// A liveTerminal is a program in a pseudo-terminal of its own.
type liveTerminal struct {
	t      testing.TB
	cmd    *exec.Cmd
	master *os.File // closing it hangs up
	screen *screen
	exited chan struct{}
}

// live runs `codex-grok-mcp live`, and waits for Grok's prompt.
func (r *liveRig) live(flags ...string) *liveTerminal {
	r.t.Helper()
	term := r.terminal(harness.Binary(r.t, harness.Server), append([]string{"live"}, flags...)...)
	term.waitFor("❯")
	return term
}

func (r *liveRig) terminal(program string, args ...string) *liveTerminal {
	r.t.Helper()
	master, tty, err := harness.OpenPTY()
	harness.Must(r.t, err)
	defer tty.Close()
	r.t.Cleanup(func() { master.Close() })
	size := &unix.Winsize{Row: screenRows, Col: screenColumns}
	harness.Must(r.t, unix.IoctlSetWinsize(int(tty.Fd()), unix.TIOCSWINSZ, size))

	cmd := r.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Must(r.t, cmd.Start())
	term := &liveTerminal{r.t, cmd, master, &screen{keyboard: master}, make(chan struct{})}
	go io.Copy(term.screen, master)
	go func() {
		cmd.Wait()
		close(term.exited)
	}()
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the screen:\n%s", term.screen)
		}
	})
	return term
}

func (term *liveTerminal) shows(text string) bool {
	return strings.Contains(term.screen.String(), text)
}

func (term *liveTerminal) waitFor(text string) {
	term.t.Helper()
	harness.Eventually(term.t, strconv.Quote(text)+" on the screen", func() bool { return term.shows(text) })
}

// keys pauses afterwards, since Grok takes keys that arrive together for a paste.
func (term *liveTerminal) keys(raw string) {
	term.t.Helper()
	_, err := term.master.WriteString(raw)
	harness.Must(term.t, err)
	time.Sleep(150 * time.Millisecond)
}

// enter types a line that fits the screen's width, and sends it once it is shown.
func (term *liveTerminal) enter(line string) {
	term.t.Helper()
	term.keys(line)
	term.waitFor(line)
	term.keys("\r")
}

// waitForPermission waits for the dialog that asks the user about a command.
func (term *liveTerminal) waitForPermission() {
	term.t.Helper()
	term.waitFor("Yes, proceed")
}

// allowOnce answers that dialog. Enter would choose always-approve.
func (term *liveTerminal) allowOnce() {
	term.t.Helper()
	term.waitForPermission()
	term.keys("3")
}

// wait returns how the program ended.
func (term *liveTerminal) wait() *os.ProcessState {
	term.t.Helper()
	select {
	case <-term.exited:
	case <-time.After(time.Minute):
		term.t.Fatal("the terminal did not end")
	}
	return term.cmd.ProcessState
}

// openSessions returns the sessions that Grok terminals have open, by pid.
func (r *liveRig) openSessions() map[int]string {
	var entries []struct {
		ID  string `json:"session_id"`
		PID int
	}
	data, _ := os.ReadFile(r.Path(".grok/active_sessions.json"))
	json.Unmarshal(data, &entries) // it may be missing
	open := map[int]string{}
	for _, entry := range entries {
		open[entry.PID] = entry.ID
	}
	return open
}

// sessionOf waits for a terminal to have a session open, and returns its id.
func (r *liveRig) sessionOf(term *liveTerminal) (id string) {
	r.t.Helper()
	harness.Eventually(r.t, "an open session", func() bool {
		id = r.openSessions()[term.cmd.Process.Pid]
		return id != ""
	})
	return id
}

func TestLiveTerminalTakesATurn(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, "")
	victim := r.WriteFile("work/victim", "")
	held, release := heldStep("WORKING")
	held.Call = questionStep("Which colour?", "red", "blue").Call
	r.script(held, shellStep("rm victim"), textStep("FINISHED"))

	term := r.live()
	term.enter("hello there")
	term.waitFor("WORKING")
	release()
	term.waitFor("blue")
	term.keys("2")
	term.allowOnce()
	term.waitFor("FINISHED")
	if _, err := os.Stat(victim); err == nil {
		t.Error("the command did not run")
	}
	if results := r.toolResults(); !r.model.Saw("hello there") || len(results) != 2 || !strings.Contains(results[0], "blue") {
		t.Errorf("the model saw the results %q", results)
	}

	r.sessionOf(term)
	term.enter("/quit")
	if state := term.wait(); !state.Success() {
		t.Errorf("the terminal ended with %v", state)
	}
	harness.Eventually(t, "every process to end", func() bool { return len(r.processes()) == 0 })
}

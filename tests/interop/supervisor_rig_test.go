package interop

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A supervisor is an MCP client of our server, beside a terminal that `live` started.
type supervisor struct {
	*liveRig
	term    *liveTerminal
	session string
	server  *harness.Client
}

func newSupervisor(t testing.TB, config string, flags ...string) *supervisor {
	t.Helper()
	s := &supervisor{liveRig: newLiveRig(t, config)}
	s.term = s.live(flags...)
	s.session, s.server = s.sessionOf(s.term), s.Serve(harness.Options{})
	s.awaitListed(s.session)
	return s
}

func (s *supervisor) awaitListed(id string) {
	s.t.Helper()
	harness.Eventually(s.t, "the session to be listed", func() bool {
		listed := s.call("grok_sessions", harness.Object{"session_id": nil}).Sessions
		return len(listed) == 1 && listed[0].ID == id && listed[0].Activity != "unreachable"
	})
}

// A sessionResult has the fields of all four tools' results.
type sessionResult struct {
	Sessions []struct {
		ID                  string `json:"session_id"`
		Directory, Activity string
	}
	Activity  string
	RunID     string `json:"run_id"`
	Queue     []queuedMessage
	Receipts  []sessionReceipt
	Decisions []struct {
		ID         string `json:"decision_id"`
		Kind, Plan string
	}
	ForUser  []string `json:"waiting_for_user"`
	Messages []struct {
		Role, Text string
		RestCursor string `json:"rest_cursor"`
	}
	NextCursor string `json:"next_cursor"`
	sessionReceipt
	Repeated              bool
	Answer, Outcome, Goal string
	Untrusted             bool `json:"untrusted_external_content"`

	text   string
	failed bool
}

type queuedMessage struct {
	RunID string `json:"run_id"`
	Ours  bool
}

type sessionReceipt struct {
	RequestID  string `json:"request_id"`
	State      string
	StopReason string `json:"stop_reason"`
}

// try calls a tool on a server, for this session unless the arguments name another.
func (s *supervisor) try(server *harness.Client, tool string, arguments harness.Object) (r sessionResult) {
	if _, named := arguments["session_id"]; !named {
		arguments["session_id"] = s.session
	}
	result, err := server.Call(s.t.Context(), tool, arguments)
	if err != nil {
		return sessionResult{text: err.Error(), failed: true}
	}
	data := jsonText(result.Structured)
	r.text, r.failed = result.Text(), result.IsError || json.Unmarshal([]byte(data), &r) != nil
	if size := max(len(data), len(r.text)); size >= 32_000 {
		s.t.Errorf("%s returned %d bytes", tool, size)
	}
	return r
}

func (s *supervisor) call(tool string, arguments harness.Object) sessionResult {
	s.t.Helper()
	r := s.try(s.server, tool, arguments)
	if r.failed {
		s.t.Fatalf("%s %.300s: %s", tool, jsonText(arguments), r.text)
	}
	return r
}

// start makes a call in the background.
func (s *supervisor) start(tool string, arguments harness.Object) <-chan sessionResult {
	done := make(chan sessionResult, 1)
	go func() { done <- s.try(s.server, tool, arguments) }()
	return done
}

func (s *supervisor) wantRefusal(code, tool string, arguments harness.Object) {
	s.t.Helper()
	s.wantCode(code, s.try(s.server, tool, arguments))
}

func (s *supervisor) wantCode(code string, r sessionResult) {
	s.t.Helper()
	if !r.failed || !strings.HasPrefix(r.text, "["+code+"]") {
		s.t.Errorf("got %s, want %s", r.text, code)
	}
}

func (s *supervisor) read(wait int) sessionResult {
	s.t.Helper()
	return s.call("grok_sessions", harness.Object{"wait_seconds": wait})
}

func letter(mode, id, text string, wait int) harness.Object {
	return harness.Object{"mode": mode, "request_id": id, "message": text, "wait_seconds": wait}
}

// send wants the receipt to be in one of the states.
func (s *supervisor) send(arguments harness.Object, states ...string) sessionResult {
	s.t.Helper()
	r := s.call("grok_send_to_session", arguments)
	if !slices.Contains(states, r.State) {
		s.t.Fatalf("got %s, want the state %s", r.text, states)
	}
	return r
}

func (s *supervisor) control(arguments harness.Object, outcome string) sessionResult {
	s.t.Helper()
	r := s.call("grok_control_session", arguments)
	if r.Outcome != outcome {
		s.t.Fatalf("got %s, want the outcome %s", r.text, outcome)
	}
	return r
}

// hold starts a turn that goes on until release is called.
func (s *supervisor) hold(id string) (runID string, release func()) {
	s.t.Helper()
	step, release := heldStep("WORKING-" + id)
	s.script(step)
	s.send(letter("follow_up", id, "work", 0), "submitted", "observed")
	s.term.waitFor("WORKING-" + id)
	return s.read(0).RunID, release
}

// decide starts a turn with a step that asks something, and returns the decision's id.
func (s *supervisor) decide(step standin.Reply) string {
	s.t.Helper()
	s.script(step)
	r := s.send(letter("follow_up", "", "ask me", 60), "observed")
	if len(r.Decisions) != 1 {
		s.t.Fatalf("got %s, want a decision", r.text)
	}
	return r.Decisions[0].ID
}

func answering(id string, answers ...string) harness.Object {
	return harness.Object{"decision_id": id, "answers": answers}
}

// writePlan writes the file that exit_plan_mode shows.
func (s *supervisor) writePlan(text string) {
	s.t.Helper()
	dirs, _ := filepath.Glob(s.Path(".grok/sessions/*", s.session))
	if len(dirs) != 1 {
		s.t.Fatalf("the session has the directories %q", dirs)
	}
	harness.Must(s.t, os.WriteFile(filepath.Join(dirs[0], "plan.md"), []byte(text), 0o600))
}

// timesSeen is the most often that any one request to the model held the text.
// Each request holds the whole conversation.
func (s *supervisor) timesSeen(text string) (most int) {
	for _, request := range s.model.Prompts() {
		most = max(most, strings.Count(request.Text, text))
	}
	return most
}

// findInHome returns the path of the only file or directory with a name.
func (s *supervisor) findInHome(name string) (found string) {
	s.t.Helper()
	filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			found = path
		}
		return nil
	})
	if found == "" {
		s.t.Fatalf("the home has no %s", name)
	}
	return found
}

// A leaderTap stands between our server and the terminal's leader.
type leaderTap struct {
	mu   sync.Mutex
	sent []string // the server's messages, and its frames that hold none
	edit func(frame string) string
}

// tap points the terminal's record at a new tap.
func (s *supervisor) tap() *leaderTap {
	s.t.Helper()
	path := s.findInHome("terminal.json")
	data, err := os.ReadFile(path)
	harness.Must(s.t, err)
	var record harness.Object
	harness.Must(s.t, json.Unmarshal(data, &record))
	dir, err := os.MkdirTemp("", "tap") // a test's own directory is too long for a socket
	harness.Must(s.t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	harness.Must(s.t, err)
	s.t.Cleanup(func() { listener.Close(); os.Remove(dir) })

	tap, socket := &leaderTap{}, record["socket"].(string)
	record["socket"] = listener.Addr().String()
	harness.Must(s.t, os.WriteFile(path, []byte(jsonText(record)), 0o600))
	go func() {
		for server, err := listener.Accept(); err == nil; server, err = listener.Accept() {
			if leader, err := net.Dial("unix", socket); err != nil {
				server.Close()
			} else {
				go tap.copy(leader, server, true)
				go tap.copy(server, leader, false)
			}
		}
	}()
	return tap
}

func (tap *leaderTap) copy(to, from net.Conn, isSent bool) {
	defer to.Close()
	for size := uint32(0); binary.Read(from, binary.BigEndian, &size) == nil; {
		data, _ := io.ReadAll(io.LimitReader(from, int64(size)))
		frame := struct{ Payload string }{string(data)}
		json.Unmarshal(data, &frame)
		tap.mu.Lock()
		if isSent {
			tap.sent = append(tap.sent, frame.Payload)
		}
		edit := tap.edit
		tap.mu.Unlock()
		if edit != nil {
			data = []byte(edit(string(data)))
		}
		to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
}

// intercept passes each later frame, in either direction, through edit, which may block.
func (tap *leaderTap) intercept(edit func(frame string) string) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.edit = edit
}

// count returns how many of the server's messages held the text.
func (tap *leaderTap) count(text string) int {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(tap.sent), func(m string) bool { return !strings.Contains(m, text) }))
}

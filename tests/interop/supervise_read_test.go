package interop

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestOnlyTheOpenSupervisedSessionIsTouched(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	tap := s.tap()
	wantUntouched := func(id, code string) {
		t.Helper()
		before := tap.count(id)
		for tool, arguments := range map[string]harness.Object{
			"grok_sessions":        {},
			"grok_send_to_session": letter("follow_up", "", "misdirected", 0),
			"grok_answer_session":  answering("call", "yes"),
			"grok_control_session": {"action": "plan_on"},
		} {
			arguments["session_id"] = id
			s.wantRefusal(code, tool, arguments)
		}
		if tap.count(id) != before || s.model.Saw("misdirected") {
			t.Errorf("a session that gives %s was named to the leader", code)
		}
	}

	other := s.terminal(s.Path("bin", "grok"))
	other.waitFor("❯")
	other.enter("in private")
	harness.Eventually(t, "the other terminal's turn", func() bool { return s.model.Saw("in private") })
	wantUntouched(s.sessionOf(other), "SESSION_NOT_FOUND")
	s.awaitListed(s.session)

	left := s.session
	s.send(letter("follow_up", "before", "hello", 60), "answered")
	s.term.enter("/new")
	harness.Eventually(t, "a new session", func() bool { s.session = s.sessionOf(s.term); return s.session != left })
	s.awaitListed(s.session)
	wantUntouched(left, "SESSION_MOVED")
	s.wantRefusal("REQUEST_ID_CONFLICT", "grok_send_to_session", letter("follow_up", "before", "hello", 0))

	tap.intercept(strings.NewReplacer(`"leader_protocol_version":1`, `"leader_protocol_version":2`).Replace)
	wantUntouched(s.session, "LEADER_PROTOCOL")
	tap.intercept(nil)

	s.hold("held")
	attached := tap.count("queue/remove")
	waiting := s.start("grok_sessions", harness.Object{"wait_seconds": 600})
	harness.Eventually(t, "the wait to begin", func() bool { return tap.count("queue/remove") > attached })
	if out := s.Run("live", "stop"); out.Code != 0 {
		t.Fatalf("live stop: %v", out)
	}
	s.wantCode("SESSION_NOT_FOUND", <-waiting)
	wantUntouched(s.session, "SESSION_NOT_FOUND")
	if r := s.call("grok_sessions", harness.Object{"session_id": nil}); len(r.Sessions) != 0 {
		t.Errorf("got %s", r.text)
	}
}

func TestDeadLeaderAndEndedSessionAreReported(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	step, _ := heldStep("WORKING")
	s.script(step)
	waiting := s.start("grok_send_to_session", letter("follow_up", "cut", "work", 600))
	s.term.waitFor("WORKING")
	for pid, command := range s.processes() {
		if strings.Contains(command, " agent leader ") {
			harness.Must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	r := <-waiting
	if s.wantCode("LEADER_GONE", r); !strings.Contains(r.text, "may have been delivered") {
		t.Errorf("got %s", r.text)
	}
	s.awaitListed(s.session) // the terminal starts another
	if r := s.send(letter("follow_up", "cut", "work", 0), "observed"); !r.Repeated {
		t.Errorf("got %s", r.text)
	}
	harness.Must(t, s.term.cmd.Process.Kill())
	s.term.wait()
	s.wantRefusal("SESSION_NOT_FOUND", "grok_send_to_session", letter("follow_up", "", "too late", 0))
}

func TestSessionTextIsMaskedBoundedAndPaged(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "", "--always-approve")
	_, key, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	block := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	keyLine, token := strings.Split(block, "\n")[1], "ghp_"+rand.Text()+rand.Text()[:10]
	filler := strings.Repeat("a \"<line>\" of é\n", 2500)
	// The token lies across the cut of a page's text, and the key is far from its start.
	long := strings.Repeat("x ", 1990) + token[:12] + "\x1b[31m" + token[12:] + "\x1b]0;title\a\u202e\n" + filler + block + "END"
	s.WriteFile("work/notes.txt", block)
	s.script(shellStep("cat notes.txt; echo '"+block+"'"), toolStep("read_file", harness.Object{"target_file": "notes.txt"}), textStep(long))
	results := []sessionResult{s.send(letter("follow_up", "", "turn 0", 60), "answered")}
	const turns = 22
	for i := 1; i < turns; i++ {
		s.send(letter("follow_up", "", fmt.Sprint("turn ", i), 60), "answered")
	}

	var texts, roles []string
	for cursor, more := "", true; more; more = cursor != "" {
		page := s.call("grok_sessions", harness.Object{"cursor": cursor})
		results, cursor = append(results, page), page.NextCursor
		for _, m := range slices.Backward(page.Messages) {
			for m.RestCursor != "" {
				rest := s.call("grok_sessions", harness.Object{"cursor": m.RestCursor})
				results = append(results, rest)
				m.Text, m.RestCursor = m.Text+rest.Messages[0].Text, rest.Messages[0].RestCursor
			}
			texts, roles = slices.Insert(texts, 0, m.Text), slices.Insert(roles, 0, m.Role)
		}
	}
	if got, want := strings.Join(roles, " "), "user tool_call tool_result tool_call tool_result grok"+strings.Repeat(" user grok", turns-1); got != want {
		t.Fatalf("the pages held %s", got)
	}
	if whole := texts[5]; !strings.Contains(whole, "x [masked]\n"+filler) || !strings.HasSuffix(whole, "END") || !strings.Contains(texts[4], "[masked]") {
		t.Errorf("the long message did not come whole, or the file was not read: %s", texts[4])
	}
	for _, r := range results {
		for _, text := range []string{keyLine[30:], token[:10], token[20:], `\u001b`, "[31m", "0;title", "\u202e"} {
			if strings.Contains(r.text, text) || !r.Untrusted {
				t.Errorf("a result holds %q, or is not marked untrusted", text)
			}
		}
	}
	s.wantRefusal("INVALID_INPUT", "grok_sessions", harness.Object{"cursor": "99999"})

	s.script(textStep(strings.Repeat("huge ", 1<<20)))
	s.send(letter("follow_up", "", "say too much", 60), "answered")
	if r := s.read(0); !strings.Contains(r.Messages[len(r.Messages)-1].Text, "not read") || r.Messages[0].Role == "" {
		t.Errorf("got %.500s", r.text)
	}
}

func TestSubagentsTextIsNotTheAnswer(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "", "--always-approve")
	s.script(toolStep("spawn_subagent", harness.Object{"description": "look", "prompt": "the child's task", "subagent_type": "general-purpose", "background": false}),
		textStep("FROM THE CHILD"), textStep("FROM THE PARENT"))
	if r := s.send(letter("follow_up", "", "delegate", 60), "answered"); r.Answer != "FROM THE PARENT" {
		t.Errorf("got %s", r.text)
	}
	s.awaitListed(s.session)
}

package interop

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestRepeatedRequestIDDeliversNothing(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	servers := []*harness.Client{s.server, s.Serve(harness.Options{}), s.Serve(harness.Options{})}
	for _, mode := range []string{"follow_up", "steer"} {
		s.script(textStep("only once"))
		results, firsts := make(chan sessionResult), 0
		for i := range 6 {
			go func() {
				results <- s.try(servers[i%3], "grok_send_to_session", letter(mode, mode, "text of "+mode, 60))
			}()
		}
		for range 6 {
			if r := <-results; r.State != "answered" || r.Answer != "only once" {
				t.Errorf("got %s", r.text)
			} else if !r.Repeated {
				firsts++
			}
		}
		if seen := s.timesSeen("text of " + mode); firsts != 1 || seen != 1 {
			t.Errorf("%d calls sent the %s, and the model saw it %d times", firsts, mode, seen)
		}
	}
	s.wantRefusal("REQUEST_ID_CONFLICT", "grok_send_to_session", letter("steer", "steer", "refused", 0))
	s.wantRefusal("REQUEST_ID_CONFLICT", "grok_send_to_session", letter("follow_up", "steer", "text of steer", 0))
	s.wantRefusal("INVALID_INPUT", "grok_send_to_session", letter("steer", "a]\n@b", "refused", 0))
	s.wantRefusal("INVALID_INPUT", "grok_send_to_session", letter("steer", "", strings.Repeat("refused ", 2561), 0))
	s.wantRefusal("INVALID_INPUT", "grok_send_to_session", letter("steer", "", "refused"+strings.Repeat("@", 9000), 0))

	// The server dies between its record and the leader.
	tap, arrived := s.tap(), make(chan struct{})
	tap.intercept(func(frame string) string {
		if strings.Contains(frame, "lost on the way") {
			close(arrived)
			return `{"type":"ping"}`
		}
		return frame
	})
	go s.try(servers[1], "grok_send_to_session", letter("follow_up", "lost", "lost on the way", 60))
	<-arrived
	harness.Must(t, servers[1].Process().Kill())
	s.send(letter("follow_up", "lost", "lost on the way", 60), "not_delivered")

	store := s.findInHome("live-receipts")
	files, _ := filepath.Glob(store + "/*")
	for _, path := range append(files, store) {
		data, _ := os.ReadFile(path)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 || strings.Contains(string(data), "text of") {
			t.Errorf("%s is not private, or holds a message", path)
		}
	}
	for _, path := range files {
		data, _ := os.ReadFile(path)
		harness.Must(t, os.WriteFile(path, []byte(strings.Replace(string(data), `"version":1`, `"version":2`, 1)), 0o600))
	}
	s.wantRefusal("RECEIPT_UNREADABLE", "grok_send_to_session", letter("steer", "steer", "text of steer", 0))
	for _, path := range files {
		harness.Must(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -8)))
	}
	s.send(letter("follow_up", "", "a week later", 60), "answered")
	if left, _ := filepath.Glob(store + "/*"); len(files) != 3 || len(left) != 1 {
		t.Errorf("of %d old receipts and a new one, %d are left", len(files), len(left))
	}
	if s.model.Saw("refused") || s.model.Saw("lost on the way") || s.timesSeen("text of steer") != 1 {
		t.Error("the model saw a message that was not to be delivered")
	}
	s.Run("setup", "--remove", "--purge")
	if _, err := os.Stat(store); err == nil {
		t.Error("a purge left the receipts")
	}
}

func TestReceiptsFollowSteersCancelsAndWithdrawals(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	first, _ := s.hold("first")
	s.send(letter("steer", "dropped", "the dropped steer", 0), "submitted")
	queued := s.send(letter("follow_up", "withdrawn", "the withdrawn one", 0), "submitted").RunID
	next, release := heldStep("WORKING-next")
	s.script(next)
	s.term.enter("the user's own")
	harness.Eventually(t, "the user's prompt to be queued", func() bool { return len(s.read(0).Queue) == 2 })
	queue := s.read(0).Queue
	if queue[0] != (queuedMessage{queued, true}) || queue[1].Ours {
		t.Fatalf("the queue is %v", queue)
	}
	s.wantRefusal("NOT_QUEUED", "grok_control_session", harness.Object{"action": "withdraw", "run_id": queue[1].RunID})
	s.wantRefusal("STALE_RUN", "grok_control_session", harness.Object{"action": "cancel", "run_id": queued})
	s.wantRefusal("INVALID_INPUT", "grok_control_session", harness.Object{"action": "cancel"})
	s.control(harness.Object{"action": "withdraw", "run_id": queued}, "withdrawn")

	// The next prompt starts at once, and a second cancel must not hit it.
	s.control(harness.Object{"action": "cancel", "run_id": first}, "cancelled")
	s.term.waitFor("WORKING-next")
	s.wantRefusal("STALE_RUN", "grok_control_session", harness.Object{"action": "cancel", "run_id": first})
	if r := s.read(0); r.RunID != queue[1].RunID {
		t.Errorf("got %s", r.text)
	}
	release()
	want := []sessionReceipt{{"withdrawn", "withdrawn", ""}, {"dropped", "not_delivered", ""}, {"first", "observed", "cancelled"}}
	if r := s.read(60); !slices.Equal(r.Receipts, want) || s.model.Saw("the dropped steer") || s.model.Saw("the withdrawn one") {
		t.Errorf("got %v, want %v, with neither message delivered", r.Receipts, want)
	}

	_, release = s.hold("long")
	longest := letter("steer", "longest", strings.Repeat("word ", 4095)+"FINIS", 0)
	s.send(longest, "submitted")
	release()
	longest["wait_seconds"] = 60
	if r := s.send(longest, "answered"); r.Answer != "ok" || !s.model.Saw(longest["message"].(string)) {
		t.Errorf("the longest steer did not arrive whole: %s", r.text)
	}

	s.script(standin.Reply{Status: 400})
	if r := s.send(letter("follow_up", "", "this fails", 60), "observed"); r.StopReason != "error" {
		t.Errorf("got %s", r.text)
	}
}

func TestFollowUpThatBecameASteerIsDelivered(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "[ui]\nfollow_up_behavior = \"steer\"\n")
	run, release := s.hold("held")
	after, finish := heldStep("STEERED")
	s.script(after)
	s.send(letter("follow_up", "turned", "go left", 0), "submitted")
	release()
	s.term.waitFor("STEERED")
	if r := s.read(0); r.RunID != run || r.Receipts[0].State != "observed" {
		t.Errorf("got %s", r.text)
	}
	finish()
	if r := s.send(letter("follow_up", "turned", "go left", 60), "answered"); r.Answer != "STEERED" || s.timesSeen("go left") != 1 {
		t.Errorf("got %s", r.text)
	}
}

func TestAnswersFitAndAreConfirmed(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	tap := s.tap()
	options := []harness.Object{{"label": "yes", "description": "y"}, {"label": "no", "description": "n"}}
	id := s.decide(toolStep("ask_user_question", harness.Object{"questions": []harness.Object{
		{"question": "One?", "options": options}, {"question": "Two?", "options": options}, {"question": "Any?", "options": options, "multi_select": true},
	}}))
	s.wantRefusal("ANSWER_MISFIT", "grok_answer_session", answering(id, "yes"))
	s.wantRefusal("ANSWER_MISFIT", "grok_answer_session", answering(id, "yes\nno", "yes", "yes"))
	s.wantRefusal("DECISION_CLOSED", "grok_answer_session", answering("0", "yes", "yes", "yes"))
	s.call("grok_answer_session", answering(id, "yes", "yes", "yes\nno"))
	s.read(60)
	if got := s.toolResults()[0]; !strings.Contains(got, `"Two?"="yes"`) || !strings.Contains(got, `"Any?"="yes, no"`) {
		t.Errorf("the model saw %s", got)
	}

	// The user answers while ours is on its way.
	id = s.decide(questionStep("Which colour?", "crimson", "azure"))
	onItsWay, userAnswered := make(chan struct{}), make(chan struct{})
	tap.intercept(func(frame string) string {
		if strings.Contains(frame, `\"outcome\":\"accepted\"`) {
			close(onItsWay)
			<-userAnswered
		}
		return frame
	})
	late := s.start("grok_answer_session", answering(id, "crimson"))
	<-onItsWay
	s.term.waitFor("azure")
	s.term.keys("2")
	s.wantCode("DECISION_CLOSED", <-late)
	close(userAnswered)
	s.wantRefusal("DECISION_CLOSED", "grok_answer_session", answering(id, "crimson"))
	s.read(60)
	if got := s.toolResults()[1]; !strings.Contains(got, `="azure"`) || tap.count(`"result":`) != 2 {
		t.Errorf("the model saw %s, after %d replies", got, tap.count(`"result":`))
	}
}

// A busy leader now and then loses a message. Here the tap loses chosen ones.
func TestLostMessagesAreMadeUpForButNeverResent(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	tap := s.tap()
	var lost sync.Map
	tap.intercept(func(frame string) string {
		for _, text := range []string{"sessions/list", "queue/changed", "_x.ai/ask_user_question", `status\":\"queued`} {
			if strings.Contains(frame, text) {
				if _, again := lost.LoadOrStore(text, true); !again {
					return `{"type":"ping"}`
				}
			}
		}
		return frame
	})
	id := s.decide(questionStep("Which colour?", "red", "blue"))

	// A steer's acknowledgement is lost, and the caller gives up after a repeat was due.
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	steer := letter("steer", "unheard", "turn left", 0)
	steer["session_id"] = s.session
	s.server.Call(ctx, "grok_send_to_session", steer)
	s.call("grok_answer_session", answering(id, "red"))
	s.send(letter("steer", "unheard", "turn left", 60), "answered")
	if sent := tap.count("turn left"); sent != 1 || s.timesSeen("turn left") != 1 {
		t.Errorf("the steer was sent %d times", sent)
	}
}

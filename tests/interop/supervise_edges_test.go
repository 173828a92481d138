package interop

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func newGitHubToken() string { return "ghp_" + rand.Text() + rand.Text()[:10] }

func TestPromptThatAHookBlocksIsNotDelivered(t *testing.T) {
	t.Parallel()
	s := &supervisor{liveRig: newLiveRig(t, "")}
	s.WriteFile(".grok/hooks/block.json", `{"hooks":{"UserPromptSubmit":[{"hooks":[
		{"type":"command","command":"if grep -q FORBIDDEN; then echo no >&2; exit 2; fi"}]}]}}`)
	s.term = s.live()
	s.session, s.server = s.sessionOf(s.term), s.Serve(harness.Options{})
	s.awaitListed(s.session)

	_, release := s.hold("held")
	s.send(letter("follow_up", "queued", "FORBIDDEN", 0), "submitted")
	release()
	s.send(letter("follow_up", "queued", "FORBIDDEN", 60), "not_delivered")
	s.send(letter("follow_up", "", "allowed", 60), "answered")
	s.send(letter("follow_up", "idle", "FORBIDDEN", 60), "not_delivered")
	if s.model.Saw("FORBIDDEN") {
		t.Error("the model saw a blocked prompt")
	}
}

func TestOptionsThatMaskAlikeAreNotGuessed(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	id := s.decide(questionStep("Which one?", newGitHubToken(), newGitHubToken(), "neither"))
	s.wantRefusal("ANSWER_MISFIT", "grok_answer_session", answering(id, "[masked]"))
	s.call("grok_answer_session", answering(id, "neither"))
}

func TestNoPageEndsInHalfASecret(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	s.hold("held")
	s.wantRefusal("INVALID_INPUT", "grok_sessions", harness.Object{"cursor": "latest", "wait_seconds": 3600})
	path, token := s.findInHome("updates.jsonl"), newGitHubToken()
	// logPiece writes a piece of Grok's text as the leader does, and returns the log's length.
	logPiece := func(text string) int {
		log, err := os.ReadFile(path)
		harness.Must(t, err)
		update := harness.Object{"sessionUpdate": "agent_message_chunk", "content": harness.Object{"type": "text", "text": text}}
		entry := harness.Object{"timestamp": 1, "method": "session/update", "params": harness.Object{"sessionId": s.session, "update": update}}
		harness.Must(t, os.WriteFile(path, append(log, jsonText(entry)+"\n"...), 0o600))
		return strings.Count(string(log), "\n") + 1
	}
	wantLast := func(cursor, want string) {
		t.Helper()
		r := s.call("grok_sessions", harness.Object{"cursor": cursor})
		if !strings.HasSuffix(r.Messages[len(r.Messages)-1].Text, want) {
			t.Errorf("at the cursor %q, got %s, want it to end with %q", cursor, r.text, want)
		}
	}
	middle := logPiece("Found it.\nIt is " + token[:16])
	wantLast("", "Found it.\n")
	logPiece(token[16:] + "\nNext")
	wantLast("", "It is [masked]\n")
	wantLast(fmt.Sprint(middle), "It is [masked]\n")
}

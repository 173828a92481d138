package interop

import (
	"encoding/json"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestCodexSupervisesALiveSession(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t, "")
	c := newCodex(t, s.Home)
	c.setup(0, []string{"--approve", "grok_send_to_session", "--approve", "grok_answer_session", "--approve", "grok_control_session"})
	// exec returns what Codex showed its model for each call.
	exec := func(calls ...toolCall) (results []sessionResult) {
		t.Helper()
		for _, call := range calls {
			if call.arguments != nil {
				call.arguments["session_id"] = s.session
			}
		}
		for _, shown := range c.exec("supervise Grok", calls...) {
			r := sessionResult{text: shown}
			if json.Unmarshal([]byte(shown[max(0, strings.Index(shown, "{")):]), &r) != nil {
				t.Fatalf("the model saw %s", shown)
			}
			results = append(results, r)
		}
		return results
	}
	want := func(ok bool, r sessionResult) {
		t.Helper()
		if !ok {
			t.Fatalf("the model saw %s", r.text)
		}
	}
	wait := toolCall{"grok_sessions", harness.Object{"wait_seconds": 60}}

	s.script(textStep("Two tests fail."))
	got := exec(toolCall{tool: "grok_sessions"}, toolCall{"grok_send_to_session", letter("follow_up", "r1", "What fails?", 60)})
	listed := got[0].Sessions
	want(len(listed) == 1 && listed[0].ID == s.session && listed[0].Directory == s.Path("work") && listed[0].Activity == "idle", got[0])
	want(got[1].State == "answered" && got[1].Answer == "Two tests fail." && got[1].Untrusted, got[1])
	s.term.waitFor("[Codex r1]")

	working, release := heldStep("WORKING")
	question, plan := questionStep("Which colour?", "red", "blue"), exitPlanStep()
	endless, _ := heldStep("BUILDING")
	s.script(working, question, plan, endless)
	s.control(harness.Object{"action": "plan_on"}, "plan_on")
	s.writePlan("1. Paint it.")
	s.term.enter("plan the work")
	s.term.waitFor("WORKING")
	got = exec(toolCall{"grok_send_to_session", letter("steer", "r2", "Use a map.", 0)})
	want(got[0].State == "submitted", got[0])
	release()

	got = exec(wait, toolCall{"grok_answer_session", answering(question.Call.ID, "blue")},
		wait, toolCall{"grok_answer_session", answering(plan.Call.ID, "approve")},
		toolCall{"grok_sessions", harness.Object{}})
	want(len(got[0].Decisions) == 1 && got[0].Decisions[0].ID == question.Call.ID && got[0].Receipts[0].State == "observed", got[0])
	want(got[1].Outcome == "answered", got[1])
	want(len(got[2].Decisions) == 1 && got[2].Decisions[0].Plan == "1. Paint it.", got[2])
	want(got[3].Outcome == "approved", got[3])
	s.term.waitFor("BUILDING")
	if results := s.toolResults(); s.timesSeen("Use a map.") != 1 || !strings.Contains(results[0], `"blue"`) || !strings.Contains(results[1], "approved") {
		t.Errorf("Grok saw the results %q", results)
	}

	got = exec(toolCall{"grok_control_session", harness.Object{"action": "cancel", "run_id": got[4].RunID}}, wait)
	want(got[0].Outcome == "cancelled", got[0])
	want(got[1].Activity == "idle", got[1])
}

package commands

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/harness"
)

// A client decides by these whether to ask a person before a call.
func TestToolAnnotations(t *testing.T) {
	t.Parallel()
	hints := map[string]string{
		"grok_ask":              "openWorld",
		"grok_review":           "openWorld",
		"grok_consult":          "openWorld",
		"grok_patch":            "openWorld",
		"grok_jobs":             "readOnly idempotent",
		"grok_cancel_job":       "idempotent",
		"grok_dismiss_finding":  "idempotent",
		"grok_bridge_status":    "readOnly idempotent openWorld",
		"grok_list_bots":        "readOnly idempotent openWorld",
		"grok_read_bot":         "readOnly idempotent openWorld",
		"grok_wait_for_bot":     "readOnly idempotent openWorld",
		"grok_check_message":    "readOnly idempotent openWorld",
		"grok_send_bot_message": "openWorld",
		"grok_ping_all_bots":    "openWorld",
		"grok_ask_bot":          "openWorld",
		"grok_answer_bot":       "openWorld",
		"grok_interrupt_bot":    "destructive openWorld",
		"grok_sessions":         "readOnly idempotent openWorld",
		"grok_send_to_session":  "destructive openWorld",
		"grok_answer_session":   "destructive openWorld",
		"grok_control_session":  "destructive openWorld",
	}
	for name, tool := range fixture.EveryTool(t) {
		set, pinned := hints[name]
		if !pinned {
			t.Errorf("the annotations of %s are not pinned here", name)
		}
		delete(hints, name)
		// A false hint must be stated too: two of them default to true.
		for _, hint := range []string{"readOnly", "idempotent", "destructive", "openWorld"} {
			if got, want := tool.Annotations[hint+"Hint"], slices.Contains(strings.Fields(set), hint); got != want {
				t.Errorf("%s: %sHint is %v, want %v", name, hint, got, want)
			}
		}
		if tool.Title == "" || tool.Annotations["title"] != tool.Title {
			t.Errorf("%s has the titles %q and %q", name, tool.Title, tool.Annotations["title"])
		}
	}
	for name := range hints {
		t.Errorf("%s is not listed", name)
	}
}

// The calling model reads these, and is billed for them, on every turn.
func TestToolListStaysSmall(t *testing.T) {
	t.Parallel()
	shown := map[int][]harness.Object{} // by their limit in bytes
	for _, tool := range fixture.EveryTool(t) {
		limit := 15_250
		if strings.Contains(tool.Name, "_session") {
			limit = 2_750
		}
		shown[limit] = append(shown[limit], harness.Object{"name": tool.Name, "description": tool.Description, "inputSchema": tool.InputSchema})
	}
	for limit, tools := range shown {
		data, err := json.Marshal(tools)
		harness.Must(t, err)
		t.Logf("%d tools in %d bytes", len(tools), len(data))
		if len(data) >= limit {
			t.Errorf("names, descriptions and input schemas must stay under %d bytes", limit)
		}
	}
}

func TestSessionToolsAreNotListedBeforeLiveIsUsed(t *testing.T) {
	t.Parallel()
	tools, err := harness.NewHome(t).Serve(harness.Options{}).Tools(t.Context())
	harness.Must(t, err)
	if len(tools) == 0 || slices.ContainsFunc(tools, func(tool harness.Tool) bool { return strings.Contains(tool.Name, "_session") }) {
		t.Errorf("got %d tools, and want some, with none for sessions", len(tools))
	}
}

package commands

import (
	"encoding/json"
	"maps"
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
	newUser, err := harness.NewHome(t).Serve(harness.Options{}).Tools(t.Context())
	harness.Must(t, err)
	everything := slices.Collect(maps.Values(fixture.EveryTool(t)))
	for limit, tools := range map[int][]harness.Tool{8_000: newUser, 18_000: everything} {
		var shown []harness.Object
		for _, tool := range tools {
			shown = append(shown, harness.Object{
				"name": tool.Name, "description": tool.Description, "inputSchema": tool.InputSchema,
			})
		}
		data, err := json.Marshal(shown)
		harness.Must(t, err)
		t.Logf("%d tools in %d bytes", len(tools), len(data))
		if len(tools) == 0 || len(data) > limit {
			t.Errorf("names, descriptions and input schemas must fit in %d bytes", limit)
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

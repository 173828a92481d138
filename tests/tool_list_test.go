package tests

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// A client decides by these whether to ask a person before a call.
func TestToolAnnotations(t *testing.T) {
	t.Parallel()
	hints := map[string]string{
		"grok_ask":              "openWorld",
		"grok_review":           "openWorld",
		"grok_consult":          "openWorld",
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
	}
	for name, tool := range everyTool(t) {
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
	const limit = 14_000
	var shown []harness.Object
	for _, tool := range everyTool(t) {
		shown = append(shown, harness.Object{"name": tool.Name, "description": tool.Description, "inputSchema": tool.InputSchema})
	}
	data, err := json.Marshal(shown)
	harness.Must(t, err)
	t.Logf("%d tools in %d bytes", len(shown), len(data))
	if len(data) >= limit {
		t.Errorf("names, descriptions and input schemas must stay under %d bytes", limit)
	}
}

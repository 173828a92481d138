package grokcli

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/ask/internal/model"
)

func judge(output string, exit int) (model.Reply, *model.Error) {
	events := &transcript{observe: func(model.Activity) {}}
	var stopped error
	for line := range strings.Lines(output) {
		if stopped = events.add([]byte(line)); stopped != nil {
			break
		}
	}
	return events.outcome(exit, stopped)
}

func capture(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func verdict(reply model.Reply, failure *model.Error) string {
	switch {
	case failure != nil:
		return strings.TrimSpace(failure.Code + " " + failure.Partial)
	case reply.Truncated:
		return "truncated " + reply.Text
	}
	return "ok " + reply.Text
}

// The captures are the output of the real CLI 1.0.41. Those of runs that had
// tools are judged twice: as they are, and as if no tool had been announced.
func TestEveryCaptureIsClassified(t *testing.T) {
	want := map[string]string{
		"bad-effort": "EFFORT_UNSUPPORTED",
		"disconnect": "SERVICE_ERROR Partial answer",
		// Nothing in the stream shows the seam, which is why retries are off.
		"disconnect-retried":  "ok Partial answerSecond answer",
		"http-401":            "AUTH_REQUIRED",
		"http-401-api-key":    "AUTH_REQUIRED",
		"http-402":            "QUOTA_EXHAUSTED",
		"http-403":            "ACCESS_DENIED",
		"http-429":            "RATE_LIMITED",
		"http-429-free-limit": "QUOTA_EXHAUSTED",
		"http-500":            "SERVICE_ERROR",
		"json-schema":         `ok {"findings":["a"]}`,
		"json-schema-invalid": `ok {"x":1}`,
		"max-tokens":          "truncated Cut off mid",
		"models-api-key":      "INVALID_OUTPUT",
		"models-logged-out":   "INVALID_OUTPUT",
		"models-session":      "INVALID_OUTPUT",
		"not-logged-in":       "AUTH_REQUIRED",
		"other-model":         "WRONG_MODEL",
		"refusal":             "REFUSED I cannot",
		"refusal-part-only":   "INVALID_OUTPUT",
		"resume-unknown":      "CLI_FAILED",
		"sandbox-no-bwrap":    "CLI_FAILED",
		"sigterm":             "CLI_FAILED Partial",
		"slash-command":       "INVALID_OUTPUT",
		"stall":               "STALLED Partial",
		"success":             "ok Hello there.",
		"success-api-key":     "ok Hello there.",
		"unknown-flag":        "CLI_FAILED",
		"unknown-model":       "MODEL_UNAVAILABLE",
		"version":             "INVALID_OUTPUT",
		"version-json":        "UNEXPECTED_TOOLS",
	}
	withoutTools := map[string]string{
		"max-tokens-salvage":     "truncated Cut off mid",
		"max-turns":              "TURN_LIMIT",
		"tool-deny-rule":         "ok I could not write.",
		"tool-dontask-cancelled": "CANCELLED",
		"tool-not-found":         "ok I could not write.",
		"tool-use":               "ok No problems found.",
	}
	hideTools := strings.NewReplacer(`["read_file","list_dir","grep"]`, "[]", `["read_file","search_replace","write"]`, "[]")
	rows := strings.Split(strings.TrimSpace(capture(t, "index.tsv")), "\n")[1:]
	if len(rows) != len(want)+len(withoutTools) {
		t.Fatalf("%d captures, %d verdicts", len(rows), len(want)+len(withoutTools))
	}
	for _, row := range rows {
		columns := strings.Split(row, "\t")
		name, output := columns[0], capture(t, columns[0]+".stdout")
		exit, err := strconv.Atoi(columns[1])
		if err != nil {
			exit = -1
		}
		if tooled, ok := withoutTools[name]; ok {
			want[name] = "UNEXPECTED_TOOLS"
			if got := verdict(judge(hideTools.Replace(output), exit)); got != tooled {
				t.Errorf("%s without tools: got %q, want %q", name, got, tooled)
			}
		}
		reply, failure := judge(output, exit)
		if got := verdict(reply, failure); got != want[name] {
			t.Errorf("%s: got %q, want %q", name, got, want[name])
		}
		if failure != nil && (strings.Contains(failure.Message, "http") || strings.Contains(failure.Message, "mock")) {
			t.Errorf("%s: the CLI's own words were passed on: %s", name, failure.Message)
		}
	}
}

func TestReplyCarriesModelUsageAndCost(t *testing.T) {
	reply, _ := judge(capture(t, "success-api-key.stdout"), 0)
	want := model.Usage{InputTokens: 100, OutputTokens: 20, ReasoningTokens: 5, TotalTokens: 120}
	if reply.Model != "grok-4.6" || *reply.Usage != want || *reply.CostUSD != 0.00012 {
		t.Errorf("got %+v", reply)
	}
}

func TestUnknownStopReasonIsAWarning(t *testing.T) {
	reply, failure := judge(strings.Replace(capture(t, "success.stdout"), "end_turn", `new\u001breason`, 1), 0)
	if failure != nil || reply.Text != "Hello there." || len(reply.Warnings) != 1 || !strings.Contains(reply.Warnings[0], "new_reason") {
		t.Errorf("got %+v, %v", reply, failure)
	}
}

func TestToolsMustBeAnnouncedAsNone(t *testing.T) {
	const none = `{"type":"available_commands","tools":[]}` + "\n"
	for _, output := range []string{
		`{"type":"text","data":"hi"}`,
		`{"type":"available_commands"}`,
		none + `{"type":"available_commands","tools":["write"]}`,
	} {
		if got := verdict(judge(output, 0)); got != "UNEXPECTED_TOOLS" {
			t.Errorf("%s: got %q", output, got)
		}
	}
}

package ask

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestAPIRequestsHoldOnlyWhatWasChosen(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	home.NewRepo("work").Write("till.go", grokrig.TillAfter)
	plain := standin.Reply{Text: "Fine."}
	for i, tc := range []struct {
		command               string
		reply                 standin.Reply
		effort, tools, schema string
	}{
		{"ask Hello?", plain, "", "", ""},
		{"ask --effort xhigh Hello?", plain, "xhigh", "", ""},
		{"review", grokrig.Judging("approve"), "low", "", `"findings"`},
		{"review --profile deep", grokrig.Judging("approve"), "medium", "", `"findings"`},
		{"review --model grok-4.20-reasoning", grokrig.Judging("approve"), "", "", `"findings"`},
		{"consult Hello?", grokrig.Answering("Fine."), "low", "", `"requests"`},
		{"consult --web Hello?", plain, "low", "web_search", ""},
		{"consult --x-search Hello?", plain, "low", "x_search", ""},
		{"consult --web --x-search Hello?", plain, "low", "web_search x_search", ""},
	} {
		model.Script(tc.reply)
		check.Exit(t, home.Run(strings.Fields(tc.command)...), 0)
		sent := model.Requests()[i]
		var body harness.Object
		harness.Must(t, json.Unmarshal(sent.Body, &body))
		if body["store"] != false || !sent.Stream || sent.Effort != tc.effort || (body["reasoning"] == nil) != (tc.effort == "") ||
			strings.Join(sent.Tools, " ") != tc.tools || (body["text"] == nil) != (tc.schema == "") || !strings.Contains(string(sent.Schema), tc.schema) {
			t.Errorf("%s sent %s", tc.command, sent.Body)
		}
	}
}

func TestAPIRoundsShareACacheAndAddUp(t *testing.T) {
	t.Parallel()
	more, verdict := grokrig.Requesting("list", ".", ""), grokrig.Judging("approve")
	more.CostTicks, verdict.CostTicks = 25e8, 50e8
	home, model := grokrig.WithAPIKey(t, more, verdict)
	home.NewRepo("work").Write("till.go", grokrig.TillAfter)
	var report grokrig.JobReport
	harness.Must(t, json.Unmarshal([]byte(home.Run("review", "--json").Stdout), &report))
	if report.Verdict != "approve" || report.Cost != 0.75 || report.Usage["input_tokens"] != 2*standin.InputTokens {
		t.Errorf("got %+v", report)
	}
	var keys []any
	for _, sent := range model.Prompts() {
		var body harness.Object
		harness.Must(t, json.Unmarshal(sent.Body, &body))
		keys = append(keys, body["prompt_cache_key"])
	}
	if len(keys) != 2 || keys[0] == nil || keys[0] != keys[1] {
		t.Errorf("want one cache key twice, got %v", keys)
	}
}

func TestAPIReportsExactUsageOrNone(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	client := home.Serve(harness.Options{})
	const counts = `"input_tokens":1201,"output_tokens":345,"total_tokens":1546,"input_tokens_details":{"cached_tokens":1024},"output_tokens_details":{"reasoning_tokens":300}`
	const counted = "map[cached_input_tokens:1024 input_tokens:1201 output_tokens:345 reasoning_tokens:300 total_tokens:1546]"
	for usage, want := range map[string]string{
		`{` + counts + `,"cost_in_usd_ticks":123456789}`: counted + " 0.0123456789",
		`{` + counts + `,"cost_in_nano_usd":123456789}`:  counted + " 0.123456789",
		`{` + counts + `,"cost_in_usd_ticks":0}`:         counted + " 0",
		`{` + counts + `,"cost_in_usd_ticks":"5000000"}`: counted + " 0.0005",
		`{` + counts + `,"cost_in_usd_ticks":{}}`:        counted + " <nil>",
		`{` + counts + `}`:                               counted + " <nil>",
		`null`:                                           "<nil> <nil>",
	} {
		model.Script(standin.Events(grokrig.FirstWords, `{"type":"response.completed","response":{"usage":`+usage+`}}`))
		result := grokrig.AskGrok(t, client, grokrig.Hello)
		if got := fmt.Sprint(result.Structured["usage"], result.Structured["cost_usd"]); result.IsError || got != want {
			t.Errorf("usage %s gave %s, want %s", usage, got, want)
		}
	}
}

func TestAPISearchReturnsSources(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t, standin.Events(`{"type":"ping"}`, `{"type":"response.new_kind","delta":{},"response":7}`,
		`{"type":"response.completed","response":{"model":"grok-4.6","output":[`+
			`{"type":"message","content":[{"type":"output_text","text":"Let me search."}]},{"type":"web_search_call"},{"type":"custom_tool_call"},`+
			`{"type":"message","content":[{"type":"output_text","text":"Found it.","annotations":[`+
			`{"type":"url_citation","url":"https://a.invalid/1","title":"One\u001b[2J"},{"type":"url_citation","url":"https://a.invalid/1"},`+
			`{"type":"url_citation","url":"javascript:void(0)"},{"type":"url_citation","url":"https://b.invalid/2"}]}]}]}}`))
	result, err := home.Serve(harness.Options{}).Call(t.Context(), "grok_consult", harness.Object{"question": "News?", "web": true, "x_search": true})
	harness.Must(t, err)
	const want = "Found it.[map[title:One\x1b[2J url:https://a.invalid/1] map[url:https://b.invalid/2]]"
	if got := fmt.Sprint(result.Structured["text"], result.Structured["sources"]); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	check.Text(t, result.Text(), "https://a.invalid/1", "https://b.invalid/2")
	if tools := model.Prompts()[0].Tools; !slices.Equal(tools, []string{"web_search", "x_search"}) {
		t.Errorf("offered %v", tools)
	}

	home.Setenv("GROK_MCP_BACKEND", "cli")
	check.Exit(t, home.Run("consult", "--x-search", "News?"), 1, "[INVALID_INPUT]", "GROK_MCP_BACKEND=api")
}

func TestAPIDoctorAndModels(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	doctor := func(exit int, says ...string) {
		t.Helper()
		out := home.Run("doctor")
		check.Exit(t, out, exit, says...)
		check.Absent(t, "the report", out.Stdout+out.Stderr, standin.APIKey, standin.TeamID, "Grok CLI", "may have used")
	}
	doctor(0, "API key: accepted (…-key, from XAI_API_KEY, 2 permissions)", "Model: grok-4.6")
	check.Exit(t, home.Run("models"), 0, "efforts: low, medium, high, xhigh; default: high")

	model.Override("/v1/models", standin.Reply{Body: `{"data":[{"id":"other-1"},{"id":"grok-4.6-0309","aliases":["grok-4.6"]}]}`})
	doctor(0, "Available: grok-4.6-0309\n")
	check.Exit(t, home.Run("models"), 0, "also named grok-4.6")
	home.Setenv("GROK_MCP_MODEL", "grok-9")
	doctor(1, "[MODEL_UNAVAILABLE]")

	for _, tc := range []struct {
		reply standin.Reply
		code  string
	}{
		{standin.Reply{Body: `{"api_key_blocked":true}`}, "[API_KEY_BLOCKED]"},
		{standin.Reply{Body: `{"api_key_disabled":true}`}, "[API_KEY_BLOCKED]"},
		{standin.Reply{Body: `{"team_blocked":true}`}, "[API_KEY_BLOCKED]"},
		{standin.Reply{Status: 400, Text: "Incorrect API key" + grokrig.AccountDetails}, "[API_KEY_INVALID]"},
		{standin.Reply{Status: 500, Text: grokrig.AccountDetails}, "[SERVICE_ERROR]"},
		{standin.Reply{Body: "<html>"}, "[NOT_THE_API]"},
		{standin.Reply{Body: `{"error":"Incorrect API key` + grokrig.AccountDetails + `"}`}, "[API_KEY_INVALID]"},
	} {
		model.Override("/v1/api-key", tc.reply)
		doctor(1, "API key: FAILED "+tc.code)
	}
	if len(model.Prompts()) > 0 {
		t.Error("a prompt was sent")
	}
}

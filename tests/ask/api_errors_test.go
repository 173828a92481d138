package ask

import (
	"net/http"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestAPIFailuresHaveTheirOwnCodes(t *testing.T) {
	t.Parallel()
	refusal := func(status int, text string, header ...string) standin.Reply {
		reply := standin.Reply{Status: status, Text: text + grokrig.AccountDetails, Header: http.Header{}}
		if header != nil {
			reply.Header.Set(header[0], header[1])
		}
		return reply
	}
	page := "<!DOCTYPE html><title>Your key is blocked</title>" + grokrig.AccountDetails
	cutInAnEvent := standin.Events(grokrig.FirstWords)
	cutInAnEvent.Body += `data: {"type":"response.completed","response":{"model":"grok-4.6"`
	megabyte := strings.Repeat("x", 1<<20)
	const billed, free = true, false

	for name, tc := range map[string]struct {
		reply      standin.Reply
		code, says string
		billed     bool
	}{
		"wrong key as 400":     {refusal(400, "Incorrect API key provided"), "API_KEY_INVALID", "Copy it again", free},
		"wrong key as 401":     {refusal(401, "No credentials"), "API_KEY_INVALID", "Copy it again", free},
		"wrong key, nested":    {standin.Reply{Status: 400, Body: `{"error":{"message":"No` + grokrig.AccountDetails + `","code":"invalid_api_key"}}`}, "API_KEY_INVALID", "console", free},
		"blocked key":          {refusal(403, "The API key is blocked"), "API_KEY_BLOCKED", "console", free},
		"no permission":        {refusal(403, "Not permitted"), "ACCESS_DENIED", "permissions", free},
		"spent credit as 429":  {refusal(429, "Your team has used all available credits"), "QUOTA_EXHAUSTED", "Add some", free},
		"spent credit as 403":  {refusal(403, "Your team is blocked until it buys credits"), "QUOTA_EXHAUSTED", "Add some", free},
		"rate limit":           {refusal(429, "Slow down", "Retry-After", "17"), "RATE_LIMITED", "Retry-After: 17 s.", free},
		"rate limit with date": {refusal(429, "Slow down", "Retry-After", "Wed, 21 Oct 2026 07:28:00 GMT"), "RATE_LIMITED", "21 Oct 2026 07:28:00", free},
		"rate limit as quota":  {refusal(429, "Over the quota of tokens per minute; credits raise it"), "RATE_LIMITED", "Wait", free},
		"rate limit, no JSON":  {standin.Reply{Status: 429, Body: page, Header: http.Header{"Retry-After": {"9"}}}, "NOT_THE_API", "Retry-After: 9 s.", free},
		"prompt too long":      {refusal(400, "This model's maximum prompt length is 131072"), "PROMPT_TOO_LONG", "Send less", free},
		"effort refused":       {refusal(400, "This model does not support reasoningEffort"), "EFFORT_UNSUPPORTED", "codex-grok-mcp models", free},
		"overloaded":           {refusal(529, "Busy", "X-Request-Id", "req-42"), "SERVICE_ERROR", "request id: req-42.", billed},
		"HTML error page":      {standin.Reply{Status: 502, Body: page}, "NOT_THE_API", "HTTP 502", billed},
		"HTML page as 200":     {standin.Reply{Body: page}, "NOT_THE_API", "Check any proxy", billed},
		"JSON, not a stream":   {standin.Reply{Body: `{"status":"completed","error":null}`}, "NOT_THE_API", "Check any proxy", billed},

		"error event":        {standin.Events(grokrig.FirstWords, `{"type":"error","message":"Broke`+grokrig.AccountDetails+`"}`), "STREAM_ERROR", "untrusted):\nFirst words", billed},
		"untyped error":      {standin.Events(`{"code":13,"error":"Broke` + grokrig.AccountDetails + `"}`), "STREAM_ERROR", "later", billed},
		"error with a cause": {standin.Events(`{"type":"error","error":{"status":429,"message":"` + grokrig.AccountDetails + `"}}`), "RATE_LIMITED", "Wait", billed},
		"failed response":    {standin.Events(`{"type":"response.failed","response":{"error":{"message":"` + grokrig.AccountDetails + `"}}}`), "STREAM_ERROR", "later", billed},
		"completed, failed":  {standin.Events(grokrig.FirstWords, `{"type":"response.completed","response":{"status":"failed"}}`), "STREAM_ERROR", "First words", billed},
		"no terminal event":  {standin.Events(grokrig.FirstWords), "STREAM_CUT", "untrusted):\nFirst words", billed},
		"only [DONE]":        {standin.Events(grokrig.FirstWords, "[DONE]"), "STREAM_CUT", "ask again", billed},
		"cut in an event":    {cutInAnEvent, "STREAM_CUT", "First words", billed},
		"connection dropped": {standin.Reply{Text: "First words", Ending: standin.Disconnected}, "STREAM_CUT", "First words", billed},
		"event not JSON":     {standin.Events("oops" + grokrig.AccountDetails), "INVALID_OUTPUT", "not JSON", billed},
		"no text":            {standin.Reply{}, "INVALID_OUTPUT", "no text", billed},
		"refusal part":       {standin.Events(`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}}`), "REFUSED", "Reword", billed},
		"only reasoning":     {standin.Reply{Ending: standin.Truncated}, "OUTPUT_LIMIT", "Lower the effort", billed},
		"line past the cap":  {standin.Events(strings.Repeat(megabyte, 17)), "OUTPUT_LIMIT", "16 MiB", billed},
		"event past the cap": {standin.Events(strings.Repeat(megabyte+"\ndata: ", 17)), "OUTPUT_LIMIT", "16 MiB", billed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, model := grokrig.WithAPIKey(t, tc.reply, standin.Reply{Text: "A retry would get this."})
			client := home.Serve(harness.Options{})
			result := grokrig.AskGrok(t, client, grokrig.Hello)
			client.Close()
			text := result.Text()
			if !result.IsError || !strings.HasPrefix(text, "["+tc.code+"]") || strings.Contains(text, "may have used") != tc.billed {
				t.Errorf("want %s, perhaps billed: %v; got %s", tc.code, tc.billed, text)
			}
			check.Text(t, text, tc.says)
			check.Absent(t, "the error or the log", text+client.Stderr(), standin.TeamID, standin.APIKey, model.URL)
			if got := len(model.Requests()); got != 1 {
				t.Errorf("%d requests, want 1", got)
			}
		})
	}
}

func TestAPIUnknownModelListsTheKnownOnes(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t, standin.Reply{Status: 404, Text: "The model does not exist" + grokrig.AccountDetails})
	check.Exit(t, home.Run("ask", "--model", "grok-9", "Hello?"), 1, "[MODEL_UNAVAILABLE]", "no model grok-9", "grok-4.5, grok-4.6")
	if got := len(model.Prompts()); got != 1 {
		t.Errorf("%d model calls, want 1", got)
	}
}

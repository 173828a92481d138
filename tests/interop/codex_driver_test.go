package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// A codex is real Codex in a scratch home, with a scripted model in place of
// OpenAI's.
type codex struct {
	t     *testing.T
	home  *harness.Home
	model *codexModel
}

// newCodex puts Codex on the home's PATH and points it at a new model.
func newCodex(t *testing.T, home *harness.Home) *codex {
	t.Helper()
	model := &codexModel{}
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)

	// Codex shows MCP tools directly to a model whose name it does not know.
	home.WriteFile(".codex/config.toml", fmt.Sprintf(`model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
chatgpt_base_url = "%[1]s"
[analytics]
enabled = false
[model_providers.mock]
name = "mock"
base_url = "%[1]s/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`, server.URL))
	// Whatever else Codex would fetch goes to the model, which refuses it.
	home.Setenv("HTTPS_PROXY", server.URL)
	home.Setenv("HTTP_PROXY", server.URL)
	home.Setenv("NO_PROXY", "127.0.0.1,localhost")
	if err := os.Symlink(codexBinary(t), home.Path("bin", "codex")); err != nil {
		t.Fatal(err)
	}
	return &codex{t, home, model}
}

// run runs a Codex command that must succeed, and returns its stdout.
func (c *codex) run(args ...string) string {
	c.t.Helper()
	out := harness.Run(c.t, c.home.Command(c.home.Path("bin", "codex"), args...))
	if out.Code != 0 {
		c.t.Fatalf("codex %q exited %d:\n%s%s", args, out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// exec runs one `codex exec` turn in which the model makes the calls in order.
// It returns what the model was shown for each.
func (c *codex) exec(prompt string, calls ...toolCall) []string {
	c.t.Helper()
	c.model.script(calls...)
	events := c.run("exec", "--skip-git-repo-check", "--json", prompt)
	results := c.model.results()
	if len(results) != len(calls) {
		c.t.Fatalf("the model saw %d results for %d calls:\n%s", len(results), len(calls), events)
	}
	return results
}

// An elicitation is a form that Codex shows its user: a server's, or its own
// request to approve a tool call.
type elicitation struct {
	harness.Form
	Meta struct {
		ApprovalKind string `json:"codex_approval_kind"`
	} `json:"_meta"`
}

// converse is exec with a person present, through `codex app-server`. The person
// approves every tool call, and gives answer the forms that come from a server.
// Each setting is a KEY=VALUE of Codex's configuration.
func (c *codex) converse(settings []string, answer func(harness.Form) harness.Answer, calls ...toolCall) []string {
	c.t.Helper()
	c.model.script(calls...)
	args := []string{"app-server"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	cmd := c.home.Command(c.home.Path("bin", "codex"), args...)
	stdin, err := cmd.StdinPipe()
	harness.Must(c.t, err)
	stdout, err := cmd.StdoutPipe()
	harness.Must(c.t, err)
	harness.Must(c.t, cmd.Start())
	defer time.AfterFunc(2*time.Minute, func() { cmd.Process.Kill() }).Stop()
	defer cmd.Wait()
	defer stdin.Close()

	send := func(message harness.Object) { fmt.Fprintln(stdin, jsonText(message)) }
	request := func(method string, params harness.Object) {
		send(harness.Object{"id": method, "method": method, "params": params})
	}
	request("initialize", harness.Object{"clientInfo": harness.Object{"name": "interop", "version": "1"}})
	for messages := json.NewDecoder(stdout); ; {
		var m harness.Message
		if err := messages.Decode(&m); err != nil || m.Error != nil {
			c.t.Fatalf("codex app-server: %v, %v", err, m.Error)
		}
		switch {
		case string(m.ID) == `"initialize"`:
			send(harness.Object{"method": "initialized"})
			request("thread/start", harness.Object{"cwd": c.home.Path("work")})
		case string(m.ID) == `"thread/start"`:
			var started struct{ Thread struct{ ID string } }
			harness.Must(c.t, json.Unmarshal(m.Result, &started))
			request("turn/start", harness.Object{"threadId": started.Thread.ID, "input": []harness.Object{{"type": "text", "text": "go"}}})
		case m.Method == "mcpServer/elicitation/request":
			var asked elicitation
			harness.Must(c.t, json.Unmarshal(m.Params, &asked))
			reply := harness.Answer{Action: "accept", Content: harness.Object{}}
			if asked.Meta.ApprovalKind == "" {
				reply = answer(asked.Form)
			}
			send(harness.Object{"id": m.ID, "result": reply})
		case m.Method == "turn/completed":
			results := c.model.results()
			if len(results) != len(calls) {
				c.t.Fatalf("the model saw %d results for %d calls:\n%s", len(results), len(calls), m.Params)
			}
			return results
		}
	}
}

// A toolCall is one call by the model to a tool of the grok server.
type toolCall struct {
	tool      string
	arguments harness.Object
}

// A codexModel serves the Responses API from a script of tool calls.
type codexModel struct {
	mu       sync.Mutex
	calls    []toolCall
	last     modelRequest
	requests int
}

type modelRequest struct {
	Tools json.RawMessage
	Input []struct {
		Type    string
		CallID  string `json:"call_id"`
		Content json.RawMessage
		Output  json.RawMessage
	}
}

// script sets the calls of the next task.
func (m *codexModel) script(calls ...toolCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls, m.last, m.requests = calls, modelRequest{}, 0
}

// results returns the output of each scripted call so far.
func (m *codexModel) results() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last.results()
}

// saw reports whether a message of the latest request held the text.
func (m *codexModel) saw(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, item := range m.last.Input {
		if strings.Contains(plainText(item.Content), text) {
			return true
		}
	}
	return false
}

func (r modelRequest) results() (results []string) {
	for _, item := range r.Input {
		if item.Type == "function_call_output" && strings.HasPrefix(item.CallID, "scripted-") {
			results = append(results, plainText(item.Output))
		}
	}
	return results
}

// plainText flattens content, which is a string or a list of text parts.
func plainText(content json.RawMessage) (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			text += part.Text + "\n"
		}
	}
	return text
}

func (m *codexModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request modelRequest
	if r.URL.Path != "/v1/responses" || json.NewDecoder(r.Body).Decode(&request) != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []harness.Object{
		{"type": "response.output_item.done", "item": m.next(request)},
		{"type": "response.completed", "response": harness.Object{"id": "response"}},
	} {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], jsonText(event))
	}
}

// next chooses the model's output.
func (m *codexModel) next(request modelRequest) harness.Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = request
	m.requests++

	const patience = 300 // requests
	done := len(request.results())
	switch {
	case done >= len(m.calls) || m.requests > patience:
		return harness.Object{"type": "message", "role": "assistant",
			"content": []harness.Object{{"type": "output_text", "text": "done"}}}
	case !strings.Contains(string(request.Tools), `"mcp__grok"`):
		// Codex waits only a second for a server, which a busy machine can
		// miss. Calling a tool that does not exist earns another request.
		return harness.Object{"type": "function_call", "call_id": fmt.Sprint("poll-", m.requests), "name": "poll", "arguments": "{}"}
	default:
		call := m.calls[done]
		return harness.Object{"type": "function_call", "call_id": fmt.Sprint("scripted-", done),
			"namespace": "mcp__grok", "name": call.tool, "arguments": jsonText(call.arguments)}
	}
}

func jsonText(object harness.Object) string {
	if object == nil {
		return "{}"
	}
	data, err := json.Marshal(object)
	if err != nil {
		panic(err)
	}
	return string(data)
}

package interop

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// A claude is real Claude Code in a scratch home, with a scripted model in place
// of Anthropic's.
type claude struct {
	t     *testing.T
	home  *harness.Home
	model *claudeModel
}

func claudeBinary(t testing.TB) string {
	t.Helper()
	return peer(t, "@anthropic-ai/claude-code-*/claude")
}

// newClaude puts Claude Code on the home's PATH and points it at a new model.
func newClaude(t *testing.T, home *harness.Home) *claude {
	t.Helper()
	model := &claudeModel{}
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	home.Setenv("ANTHROPIC_BASE_URL", server.URL)
	home.Setenv("ANTHROPIC_API_KEY", rand.Text())
	for _, name := range []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"} {
		home.Setenv(name, "1")
	}
	harness.Must(t, os.Symlink(claudeBinary(t), home.Path("bin", "claude")))
	return &claude{t, home, model}
}

// run runs a Claude Code command that must succeed, and returns its stdout.
func (c *claude) run(args ...string) string {
	c.t.Helper()
	out := harness.Run(c.t, c.home.Command(c.home.Path("bin", "claude"), args...))
	if out.Code != 0 {
		c.t.Fatalf("claude %q exited %d:\n%s%s", args, out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// A turn is what one `claude -p` showed the model.
type turn struct {
	results []string // of the calls, in order
	text    string   // of every message, in the last request
	request string   // the last, whole
	stops   int      // how often the model tried to finish
}

// say runs one turn in which the model makes the calls in order. allowed names
// the tools that the user has allowed, if any.
func (c *claude) say(prompt, allowed string, calls ...toolCall) turn {
	c.t.Helper()
	c.model.mu.Lock()
	c.model.calls, c.model.turn = calls, turn{}
	c.model.mu.Unlock()
	args := []string{"-p", prompt, "--permission-mode", "default"}
	if allowed != "" {
		args = append(args, "--allowedTools", allowed)
	}
	out := c.run(args...)
	c.model.mu.Lock()
	defer c.model.mu.Unlock()
	if got := c.model.turn; len(got.results) != len(calls) || got.stops == 0 {
		c.t.Fatalf("the model saw %d results for %d calls, and finished %d times:\n%s", len(got.results), len(calls), got.stops, out)
	}
	return c.model.turn
}

// A claudeModel speaks as much of the Messages API as Claude Code needs.
type claudeModel struct {
	mu    sync.Mutex
	calls []toolCall
	turn  turn
}

// A content is a message's or a tool result's: a string, or a list of blocks.
type content []contentBlock

type contentBlock struct {
	Type, Text string
	Content    content
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]contentBlock)(c))
}

func (c content) String() (text string) {
	for _, block := range c {
		text += block.Text + "\n"
	}
	return text
}

func (m *claudeModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Model    string
		Messages []struct{ Content content }
	}
	if strings.HasSuffix(r.URL.Path, "/count_tokens") {
		json.NewEncoder(w).Encode(harness.Object{"input_tokens": len(body) / 4})
		return
	} else if r.URL.Path != "/v1/messages" || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.turn = turn{request: string(body), stops: m.turn.stops}
	for _, message := range request.Messages {
		m.turn.text += message.Content.String()
		for _, block := range message.Content {
			if block.Type == "tool_result" {
				m.turn.results = append(m.turn.results, block.Content.String())
			}
		}
	}
	if next := len(m.turn.results); next < len(m.calls) {
		input, _ := json.Marshal(m.calls[next].arguments)
		streamBlock(w, request.Model, "tool_use",
			harness.Object{"type": "tool_use", "id": fmt.Sprint("toolu_", next), "name": m.calls[next].tool, "input": harness.Object{}},
			harness.Object{"type": "input_json_delta", "partial_json": string(input)})
		return
	}
	m.turn.stops++
	streamBlock(w, request.Model, "end_turn", harness.Object{"type": "text", "text": ""}, harness.Object{"type": "text_delta", "text": "Done."})
}

// streamBlock sends a message of one block.
func streamBlock(w http.ResponseWriter, model, stopReason string, start, delta harness.Object) {
	w.Header().Set("Content-Type", "text/event-stream")
	usage := harness.Object{"input_tokens": 1, "output_tokens": 1}
	message := harness.Object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": model, "content": []any{}, "usage": usage}
	for _, event := range []harness.Object{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": start},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": harness.Object{"stop_reason": stopReason}, "usage": usage},
		{"type": "message_stop"},
	} {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

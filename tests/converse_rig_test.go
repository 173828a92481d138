package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	askBot       = "grok_ask_bot"
	checkMessage = "grok_check_message"
	answerBot    = "grok_answer_bot"
	interruptBot = "grok_interrupt_bot"
	messageBot   = "grok_send_bot_message"
	readBot      = "grok_read_bot"
	waitForBot   = "grok_wait_for_bot"
)

// A dialogue is a bridge to a gateway of some personality. Each result that it
// returns has been held to its tool's output schema and size limit.
type dialogue struct {
	*bridged
	full    bool
	schemas map[string]harness.Object
}

func newDialogue(t *testing.T, p gateway.Personality, companionFlags ...string) dialogue {
	t.Helper()
	d := dialogue{unpairedBridge(t), p == gateway.Full, map[string]harness.Object{}}
	d.Gateway.SetPersonality(p)
	_, err := d.Pair()
	harness.Must(t, err)
	harness.Must(t, d.StartCompanion(companionFlags...))
	d.client = d.home.Serve(harness.Options{})
	tools, err := d.client.Tools(t.Context())
	harness.Must(t, err)
	for _, tool := range tools {
		d.schemas[tool.Name] = tool.OutputSchema
	}
	return d
}

func onBothGateways(t *testing.T, test func(*testing.T, dialogue), companionFlags ...string) {
	t.Parallel()
	for name, p := range map[string]gateway.Personality{"full": gateway.Full, "minimal": gateway.Minimal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDialogue(t, p, companionFlags...))
		})
	}
}

// anotherCaller is the same dialogue, from a new server process.
func (d dialogue) anotherCaller() dialogue {
	d.bridged = d.anotherServer()
	return d
}

// either chooses what to expect of the full gateway, or of a lesser one.
func (d dialogue) either(full, lesser string) string {
	if d.full {
		return full
	}
	return lesser
}

// replied is the fields of a finished reply, as firmly linked as can be.
func (d dialogue) replied() harness.Object {
	return harness.Object{"status": "replied", "stop_reason": "settled", "correlation": d.either("request_id", "after_message")}
}

// overtaken is replied for a message that a later one has followed.
func (d dialogue) overtaken() harness.Object {
	fields := d.replied()
	fields["stop_reason"] = "overtaken"
	return fields
}

// echo has every Bot answer every message.
func (d dialogue) echo() {
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		turn.Say("re: " + turn.Text)
	})
}

// A botAnswer is the result of a call that succeeded.
type botAnswer struct {
	t         *testing.T
	fields    harness.Object
	RequestID string `json:"request_id"`
	Messages  []struct {
		Text       string
		RestCursor string `json:"rest_cursor"`
	}
	NextCursor string `json:"next_cursor"`
	Question   struct {
		ID      string `json:"question_id"`
		Prompt  string
		Options []string
	}
	Receipts []struct {
		RequestID string `json:"request_id"`
		Status    string
	}
}

// begin starts a call; the function waits for it to succeed.
func (d dialogue) begin(tool string, arguments harness.Object) func() botAnswer {
	done := d.callLater(d.t.Context(), tool, arguments)
	return func() botAnswer {
		d.t.Helper()
		result := <-done
		if result.IsError {
			d.t.Fatalf("%s failed: %s", tool, result.Text())
		}
		if err := fitsSchema(result.Structured, d.schemas[tool]); err != nil {
			d.t.Errorf("%s broke its output schema: %v", tool, err)
		}
		data, err := json.Marshal(result.Structured)
		harness.Must(d.t, err)
		if size := max(len(data), len(result.Text())); size > 32_000 && tool != readBot && tool != waitForBot {
			d.t.Errorf("%s returned %d bytes", tool, size)
		}
		answer := botAnswer{t: d.t, fields: result.Structured}
		harness.Must(d.t, json.Unmarshal(data, &answer))
		return answer
	}
}

func (d dialogue) do(tool string, arguments harness.Object) botAnswer {
	d.t.Helper()
	return d.begin(tool, arguments)()
}

func (a botAnswer) has(fields harness.Object) botAnswer {
	a.t.Helper()
	for name, want := range fields {
		if got := a.fields[name]; fmt.Sprint(got) != fmt.Sprint(want) {
			a.t.Errorf("%s is %v, want %v, in %.1500s", name, got, want, fmt.Sprint(a.fields))
		}
	}
	return a
}

func (a botAnswer) texts() (texts []string) {
	for _, m := range a.Messages {
		texts = append(texts, m.Text)
	}
	return texts
}

func (a botAnswer) says(want ...string) botAnswer {
	a.t.Helper()
	if got := a.texts(); !slices.Equal(got, want) {
		a.t.Errorf("the messages are %.200q, want %.200q", got, want)
	}
	return a
}

// forAda is the arguments of a call about that Bot, from names and values.
func forAda(pairs ...any) harness.Object {
	arguments := harness.Object{"bot_id": "ada"}
	for pair := range slices.Chunk(pairs, 2) {
		arguments[pair[0].(string)] = pair[1]
	}
	return arguments
}

func nthRequestID(n int) string { return fmt.Sprintf("abcdef00-0000-4000-8000-%012d", n) }

// turnOn waits for Ada to get a message, and returns her turn on it.
func (d dialogue) turnOn(message string) (turn *gateway.Turn) {
	d.t.Helper()
	harness.Eventually(d.t, "the delivery of "+message, func() bool {
		turn = d.Gateway.Turn("ada")
		return turn != nil && turn.Text == message
	})
	return turn
}

// awaitLook returns once a lone waiter has seen the gateway as it is now, and
// has chosen to look again.
func (d dialogue) awaitLook() {
	d.t.Helper()
	before := len(d.Gateway.Requests(gateway.List))
	harness.Eventually(d.t, "the waiter to look twice", func() bool {
		d.Gateway.Update("ada", func(*gateway.Bot) {}) // an event, where there are any, saves waiting for the poll
		return len(d.Gateway.Requests(gateway.List)) >= before+2
	})
}

// abandon starts an ask, and cancels it once the message has arrived.
func (d dialogue) abandon(message string) *gateway.Turn {
	d.t.Helper()
	ctx, cancel := context.WithCancel(d.t.Context())
	defer cancel()
	d.callLater(ctx, askBot, toAda(message))
	return d.turnOn(message)
}

// fitsSchema knows the keywords that the server's output schemas use.
func fitsSchema(value any, schema harness.Object) error {
	if variants, ok := schema["oneOf"].([]any); ok {
		var failures []error
		for _, variant := range variants {
			if err := fitsSchema(value, variant.(harness.Object)); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) != len(variants)-1 {
			return fmt.Errorf("not exactly one variant fits: %v", failures)
		}
		return nil
	}
	types, ok := schema["type"].([]any)
	if !ok {
		types = []any{schema["type"]}
	}
	kind := map[reflect.Kind]string{
		reflect.Invalid: "null", reflect.Bool: "boolean", reflect.Float64: "integer",
		reflect.String: "string", reflect.Slice: "array", reflect.Map: "object",
	}[reflect.ValueOf(value).Kind()]
	if kind == "integer" && schema["type"] == "number" {
		kind = "number"
	}
	if enum, ok := schema["enum"].([]any); !slices.Contains(types, any(kind)) || ok && !slices.Contains(enum, value) {
		return fmt.Errorf("%v does not fit %v", value, schema)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := fitsSchema(item, schema["items"].(harness.Object)); err != nil {
				return err
			}
		}
	case harness.Object:
		required, _ := schema["required"].([]any)
		for _, name := range required {
			if _, ok := value[name.(string)]; !ok {
				return fmt.Errorf("%s is missing", name)
			}
		}
		for name, member := range value {
			property, _ := schema["properties"].(harness.Object)[name].(harness.Object)
			if err := fitsSchema(member, property); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// restartCompanion kills the companion, and runs meanwhile before it is started again.
func (d dialogue) restartCompanion(meanwhile ...func()) {
	d.t.Helper()
	d.Companion.Kill()
	for _, do := range meanwhile {
		do()
	}
	harness.Must(d.t, d.StartCompanion())
}

// ageReceipts makes every stored receipt that old, across a restart of the companion.
func (d dialogue) ageReceipts(age time.Duration) {
	d.t.Helper()
	d.restartCompanion(func() {
		field := regexp.MustCompile(`"at":"[^"]+"`)
		at := fmt.Appendf(nil, `"at":%q`, time.Now().Add(-age).UTC().Format(time.RFC3339Nano))
		files, err := filepath.Glob(filepath.Join(d.VM, ".local/state/codex-grok-mcp/receipts/v1/*-*"))
		harness.Must(d.t, err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			harness.Must(d.t, err)
			harness.Must(d.t, os.WriteFile(file, field.ReplaceAll(data, at), 0o600))
		}
	})
}

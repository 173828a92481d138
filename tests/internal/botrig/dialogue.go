package botrig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	AskBot       = "grok_ask_bot"
	CheckMessage = "grok_check_message"
	AnswerBot    = "grok_answer_bot"
	InterruptBot = "grok_interrupt_bot"
	MessageBot   = "grok_send_bot_message"
	ReadBot      = "grok_read_bot"
	WaitForBot   = "grok_wait_for_bot"
)

// A Dialogue is a bridge to a gateway of some personality. Each result that it
// returns has been held to its tool's output schema and size limit.
type Dialogue struct {
	*Bridge
	Full    bool
	schemas map[string]harness.Object
}

// NewDialogue is PairedBridge for a gateway of that personality.
func NewDialogue(t *testing.T, p gateway.Personality, companionFlags ...string) Dialogue {
	t.Helper()
	d := Dialogue{UnpairedBridge(t), p == gateway.Full, map[string]harness.Object{}}
	d.Gateway.SetPersonality(p)
	_, err := d.Pair()
	harness.Must(t, err)
	harness.Must(t, d.StartCompanion(companionFlags...))
	d.Client = d.Home.Serve(harness.Options{})
	tools, err := d.Client.Tools(t.Context())
	harness.Must(t, err)
	for _, tool := range tools {
		d.schemas[tool.Name] = tool.OutputSchema
	}
	return d
}

// OnBothGateways runs a test on a full gateway and a minimal one. It calls t.Parallel.
func OnBothGateways(t *testing.T, test func(*testing.T, Dialogue), companionFlags ...string) {
	t.Parallel()
	for name, p := range map[string]gateway.Personality{"full": gateway.Full, "minimal": gateway.Minimal} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, NewDialogue(t, p, companionFlags...))
		})
	}
}

// AnotherCaller is the same dialogue, from a new server process.
func (d Dialogue) AnotherCaller() Dialogue {
	d.Bridge = d.AnotherServer()
	return d
}

// Either chooses what to expect of the full gateway, or of a lesser one.
func (d Dialogue) Either(full, lesser string) string {
	if d.Full {
		return full
	}
	return lesser
}

// Replied is the fields of a finished reply, as firmly linked as can be.
func (d Dialogue) Replied() harness.Object {
	return harness.Object{"status": "replied", "stop_reason": "settled", "correlation": d.Either("request_id", "after_message")}
}

// Overtaken is replied for a message that a later one has followed.
func (d Dialogue) Overtaken() harness.Object {
	fields := d.Replied()
	fields["stop_reason"] = "overtaken"
	return fields
}

// Echo has every Bot answer every message.
func (d Dialogue) Echo() {
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		turn.Say("re: " + turn.Text)
	})
}

// A BotAnswer is the result of a call that succeeded.
type BotAnswer struct {
	T         *testing.T     `json:"-"`
	Fields    harness.Object `json:"-"`
	RequestID string         `json:"request_id"`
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

// Begin starts a call; the function waits for it to succeed.
func (d Dialogue) Begin(tool string, arguments harness.Object) func() BotAnswer {
	done := d.CallLater(d.T.Context(), tool, arguments)
	return func() BotAnswer {
		d.T.Helper()
		result := <-done
		if result.IsError {
			d.T.Fatalf("%s failed: %s", tool, result.Text())
		}
		if err := check.FitsSchema(result.Structured, d.schemas[tool]); err != nil {
			d.T.Errorf("%s broke its output schema: %v", tool, err)
		}
		data, err := json.Marshal(result.Structured)
		harness.Must(d.T, err)
		if size := max(len(data), len(result.Text())); size > 32_000 && tool != ReadBot && tool != WaitForBot {
			d.T.Errorf("%s returned %d bytes", tool, size)
		}
		answer := BotAnswer{T: d.T, Fields: result.Structured}
		harness.Must(d.T, json.Unmarshal(data, &answer))
		return answer
	}
}

func (d Dialogue) Do(tool string, arguments harness.Object) BotAnswer {
	d.T.Helper()
	return d.Begin(tool, arguments)()
}

func (a BotAnswer) Has(fields harness.Object) BotAnswer {
	a.T.Helper()
	for name, want := range fields {
		if got := a.Fields[name]; fmt.Sprint(got) != fmt.Sprint(want) {
			a.T.Errorf("%s is %v, want %v, in %.1500s", name, got, want, fmt.Sprint(a.Fields))
		}
	}
	return a
}

func (a BotAnswer) Texts() (texts []string) {
	for _, m := range a.Messages {
		texts = append(texts, m.Text)
	}
	return texts
}

func (a BotAnswer) Says(want ...string) BotAnswer {
	a.T.Helper()
	if got := a.Texts(); !slices.Equal(got, want) {
		a.T.Errorf("the messages are %.200q, want %.200q", got, want)
	}
	return a
}

// ForAda is the arguments of a call about that Bot, from names and values.
func ForAda(pairs ...any) harness.Object {
	arguments := harness.Object{"bot_id": "ada"}
	for pair := range slices.Chunk(pairs, 2) {
		arguments[pair[0].(string)] = pair[1]
	}
	return arguments
}

func NthRequestID(n int) string { return fmt.Sprintf("abcdef00-0000-4000-8000-%012d", n) }

// TurnOn waits for Ada to get a message, and returns her turn on it.
func (d Dialogue) TurnOn(message string) (turn *gateway.Turn) {
	d.T.Helper()
	harness.Eventually(d.T, "the delivery of "+message, func() bool {
		turn = d.Gateway.Turn("ada")
		return turn != nil && turn.Text == message
	})
	return turn
}

// AwaitLook returns once a lone waiter has seen the gateway as it is now, and
// has chosen to look again.
func (d Dialogue) AwaitLook() {
	d.T.Helper()
	before := len(d.Gateway.Requests(gateway.List))
	harness.Eventually(d.T, "the waiter to look twice", func() bool {
		d.Gateway.Update("ada", func(*gateway.Bot) {}) // an event, where there are any, saves waiting for the poll
		return len(d.Gateway.Requests(gateway.List)) >= before+2
	})
}

// Abandon starts an ask, and cancels it once the message has arrived.
func (d Dialogue) Abandon(message string) *gateway.Turn {
	d.T.Helper()
	ctx, cancel := context.WithCancel(d.T.Context())
	defer cancel()
	d.CallLater(ctx, AskBot, ToAda(message))
	return d.TurnOn(message)
}

// RestartCompanion kills the companion, and runs meanwhile before it is started again.
func (d Dialogue) RestartCompanion(meanwhile ...func()) {
	d.T.Helper()
	d.Companion.Kill()
	for _, do := range meanwhile {
		do()
	}
	harness.Must(d.T, d.StartCompanion())
}

// AgeReceipts makes every stored receipt that old, across a restart of the companion.
func (d Dialogue) AgeReceipts(age time.Duration) {
	d.T.Helper()
	d.RestartCompanion(func() {
		field := regexp.MustCompile(`"at":"[^"]+"`)
		at := fmt.Appendf(nil, `"at":%q`, time.Now().Add(-age).UTC().Format(time.RFC3339Nano))
		files, err := filepath.Glob(filepath.Join(d.VM, ".local/state/codex-grok-mcp/receipts/v1/*-*"))
		harness.Must(d.T, err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			harness.Must(d.T, err)
			harness.Must(d.T, os.WriteFile(file, field.ReplaceAll(data, at), 0o600))
		}
	})
}

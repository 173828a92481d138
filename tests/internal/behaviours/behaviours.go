// Package behaviours is the one table that every way of reaching Grok must
// pass: the API, the stand-in CLI and the real one.
package behaviours

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A Backend is one way of reaching the model stand-in.
type Backend struct {
	Use           func(*harness.Home, ...standin.Reply) *standin.Server
	UsageBoundary string
}

// API is the backend that needs only a key.
var API = Backend{(*harness.Home).UseAPI, "xai_api_credit"}

// CLI is the backend that runs the Grok CLI at path.
func CLI(path string) Backend {
	return Backend{func(home *harness.Home, replies ...standin.Reply) *standin.Server {
		return home.UseGrok(path, replies...)
	}, "grok_account_allowance"}
}

const said = "The words of the model."

type behaviour struct {
	name   string
	reply  standin.Reply
	cancel bool // once the model has been called

	code    string // of a question's failure, if it fails
	jobCode string // of a job's, where that differs
	shown   bool   // whether the model's words reach the caller
}

var table = []behaviour{
	{name: "success", reply: standin.Reply{Text: said, Model: "grok-4.7", CostTicks: 1_234_567}, shown: true},
	{name: "truncation", reply: standin.Reply{Text: said, Ending: standin.Truncated}, jobCode: "OUTPUT_LIMIT", shown: true},
	{name: "refusal", reply: standin.Reply{Text: said, Ending: standin.Refused}, code: "REFUSED", shown: true},
	{name: "stall", reply: standin.Reply{Text: said, Ending: standin.Stalled}, code: "STALLED", shown: true},
	{name: "cancellation", reply: standin.Reply{Ending: standin.Stalled}, cancel: true, code: "CANCELLED"},
	{name: "wrong model", reply: standin.Reply{Text: said, Model: "other-1"}, code: "WRONG_MODEL"},
	{name: "quota", reply: standin.Reply{Status: http.StatusPaymentRequired}, code: "QUOTA_EXHAUSTED"},
	{name: "quota as 429", reply: standin.Reply{Status: http.StatusTooManyRequests, Text: "Team " + standin.TeamID + " has reached its spending limit."}, code: "QUOTA_EXHAUSTED"},
}

// Run holds a backend to the table: for a question, and for a job.
func Run(t *testing.T, backend Backend) {
	for _, b := range table {
		for kind, check := range map[string]func(trial){"question": trial.question, "job": trial.job} {
			t.Run(b.name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				home := harness.NewHome(t)
				model := backend.Use(home, b.reply)
				if b.code == "STALLED" {
					home.Setenv("GROK_MCP_IDLE_TIMEOUT_MS", "4000") // a CLI has to start within it
				}
				check(trial{b, t, home, model, backend.UsageBoundary})
				harness.Eventually(t, "the model's connection to be closed", model.Idle)
				if calls := len(model.Prompts()); calls != 1 {
					t.Errorf("%d model calls, want 1", calls)
				}
			})
		}
	}
}

type trial struct {
	behaviour
	t        *testing.T
	home     *harness.Home
	model    *standin.Server
	boundary string
}

func (tr trial) question() {
	client := tr.home.Serve(harness.Options{})
	ctx, cancel := context.WithCancel(tr.t.Context())
	defer cancel()
	var result harness.Result
	finished := make(chan error, 1)
	go func() {
		var err error
		result, err = client.Call(ctx, "grok_ask", harness.Object{"prompt": "Say something."})
		finished <- err
	}()
	if tr.cancel {
		tr.awaitCall()
		cancel()
		// A cancelled call gets no reply, so the log is where its code shows.
		harness.Eventually(tr.t, "the log to name "+tr.code, func() bool { return strings.Contains(client.Stderr(), tr.code) })
		return
	}
	harness.Must(tr.t, <-finished)
	if result.IsError != (tr.code != "") {
		tr.t.Fatalf("want the code %q, got %s", tr.code, result.Text())
	}
	tr.judge(tr.code, result.Text())
	if !result.IsError {
		data, _ := json.Marshal(result.Structured)
		tr.judgeAnswer(data)
	}
}

func (tr trial) job() {
	var stdout, stderr strings.Builder
	cmd := tr.home.Command(harness.Binary(tr.t, harness.Server), "consult", "--json", "Say something.")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	harness.Must(tr.t, cmd.Start())
	if tr.cancel {
		tr.awaitCall()
		harness.Must(tr.t, cmd.Process.Signal(syscall.SIGINT))
	}
	code := cmp.Or(tr.jobCode, tr.code)
	if err := cmd.Wait(); (err != nil) != (code != "") {
		tr.t.Fatalf("want the code %q, got %v: %s%s", code, err, &stdout, &stderr)
	}
	tr.judge(code, stdout.String()+stderr.String())
	if tr.cancel && !strings.Contains(stdout.String(), `"cancelled"`) {
		tr.t.Fatalf("Ctrl-C left the job running: %s%s", &stdout, &stderr)
	}
	if code == "" {
		tr.judgeAnswer([]byte(stdout.String()))
	}
}

func (tr trial) awaitCall() {
	harness.Eventually(tr.t, "the model to be called", func() bool { return len(tr.model.Prompts()) > 0 })
}

func (tr trial) judge(code, output string) {
	if code != "" && !strings.Contains(output, "["+code+"]") || strings.Contains(output, said) != tr.shown || strings.Contains(output, standin.TeamID) {
		tr.t.Errorf("want the code %q, no team id, and the model's words shown: %v; got %s", code, tr.shown, output)
	}
}

func (tr trial) judgeAnswer(data []byte) {
	type usage struct {
		Input     int `json:"input_tokens"`
		Output    int `json:"output_tokens"`
		Reasoning int `json:"reasoning_tokens"`
	}
	type answer struct {
		Text, Model string
		Truncated   bool
		Boundary    string  `json:"usage_boundary"`
		Cost        float64 `json:"cost_usd"`
		Usage       usage
	}
	var got answer
	harness.Must(tr.t, json.Unmarshal(data, &got))
	want := answer{
		said, cmp.Or(tr.reply.Model, "grok-4.6"), tr.reply.Ending == standin.Truncated, tr.boundary,
		float64(tr.reply.CostTicks) / 1e10, usage{standin.InputTokens, standin.OutputTokens, standin.ReasoningTokens},
	}
	if want.Truncated {
		want.Usage = got.Usage // the CLI reports none for an answer that is cut off
	}
	if got != want {
		tr.t.Errorf("got %+v, want %+v", got, want)
	}
}

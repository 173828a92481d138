// Package ask gets a second opinion from Grok. Grok is only ever sent text and
// images: it has no tool that touches this machine. Nothing is retried.
//
// Client.Ask sends one question. Only its tokens and cost are stored, in the
// ledger that UsageSince reads.
//
// A review or a consult is a job, which outlives the process that starts it:
//
//  1. PrepareReview or PrepareConsult reads the files and returns an Order. No
//     model has been called, and Order.Preview and Order.Text show what would go.
//  2. Order.Start stores the order and spawns Settings.Worker, which calls Work.
//  3. Await, in any process, returns the job's Report.
//
// This package is the public face. The work is done in its internal packages:
// repo reads git, secrets recognises credentials, excerpt is the gate that all
// text passes, review accounts for a change, rounds holds the conversation,
// jobs keeps the records, and grokcli and xai reach the model, by the way that
// network describes.
package ask

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/rounds"
)

// MaxPromptBytes bounds a question.
const MaxPromptBytes = 65536

const (
	maxRuns = 4

	askSystem = "You are Grok, asked for an independent second opinion. You have no tools, files or web access here: answer from the request alone, and say so if it lacks something you need. Be direct and specific, and disagree where you disagree."
)

// Error is a failure with a code, a cause and a next step.
type Error = model.Error

// CodeNoChanges is the code of a review that has nothing to look at.
const CodeNoChanges = model.CodeNoChanges

// Usage counts tokens.
type Usage = model.Usage

// A Question is one turn, with no files and no web.
type Question struct {
	Prompt        string
	Model, Effort string // empty for the configured ones
	// Progress, if set, is told about once a second what the run is doing.
	Progress func(status string)
	// Stream, if set, is given the text as it arrives, in whole characters, and
	// perhaps while Progress runs. That text is no answer until Ask succeeds, and
	// Answer.Text may then differ from it.
	Stream func(text string)
}

// An Answer is what Grok said, and what is known about it.
type Answer struct {
	Text          string   `json:"text"`
	Model         string   `json:"model"`
	ElapsedMS     int64    `json:"elapsed_ms"`
	UsageBoundary string   `json:"usage_boundary"`
	Truncated     bool     `json:"truncated"`
	Warnings      []string `json:"warnings,omitzero"`
	Usage         *Usage   `json:"usage,omitzero"`
	CostUSD       *float64 `json:"cost_usd,omitzero"`
}

// Summary gives the model, time, tokens and cost on one line.
func (a Answer) Summary() string {
	text := fmt.Sprintf("%s, %.1f s", a.Model, float64(a.ElapsedMS)/1000)
	if a.Usage != nil {
		text += fmt.Sprintf(", %d tokens in", a.Usage.InputTokens)
		if a.Usage.CachedTokens > 0 {
			text += fmt.Sprintf(" (%d cached)", a.Usage.CachedTokens)
		}
		text += fmt.Sprintf(", %d out", a.Usage.OutputTokens)
	}
	if a.CostUSD != nil {
		text += fmt.Sprintf(", $%.4f", *a.CostUSD)
	}
	return text + ", paid from " + a.UsageBoundary
}

// A Client asks questions, at most four at a time. The zero value is ready.
type Client struct {
	running atomic.Int32
}

// Ask sends one question, and stores neither it nor the answer.
func (c *Client) Ask(ctx context.Context, s Settings, q Question) (Answer, error) {
	req := model.Request{System: askSystem, Prompt: q.Prompt, Model: cmp.Or(q.Model, s.Model), Effort: cmp.Or(q.Effort, s.Effort)}
	if err := cmp.Or(checkText("The prompt", q.Prompt), checkChoice(req.Model, req.Effort)); err != nil {
		return Answer{}, err
	}
	defer c.running.Add(-1)
	if c.running.Add(1) > maxRuns {
		return Answer{}, model.Fail(model.CodeBusy, "The limit of 4 runs at once is reached, and nothing was sent. Ask again when one has finished.")
	}

	started := time.Now()
	ctx, cancel := rounds.WithTimeLimit(ctx, s.Timeout, "GROK_MCP_TIMEOUT_MS")
	defer cancel()
	backend, err := s.open()
	if err != nil {
		return Answer{}, err
	}
	defer backend.Close()
	report, stop := reportProgress(q.Progress)
	defer stop()
	req.Observe = func(a model.Activity) {
		report(a)
		if q.Stream != nil && a.Text != "" {
			q.Stream(a.Text)
		}
	}
	reply, err := rounds.Call(ctx, meteredBackend{backend, s, "ask"}, req, s.IdleTimeout)
	if err != nil {
		return Answer{}, err
	}
	return Answer{
		Text: reply.Text, Model: reply.Model, Truncated: reply.Truncated, Warnings: reply.Warnings,
		Usage: reply.Usage, CostUSD: reply.CostUSD,
		ElapsedMS: time.Since(started).Milliseconds(), UsageBoundary: s.usageBoundary(),
	}, nil
}

func checkText(what, text string) error {
	problem := ""
	switch {
	case len(text) > MaxPromptBytes:
		problem = fmt.Sprintf("is over the limit of %d bytes. Shorten it", MaxPromptBytes)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		problem = "is not UTF-8 text. Convert it"
	case strings.TrimSpace(text) == "":
		problem = "is blank. Say what to ask"
	default:
		return nil
	}
	return model.Fail(model.CodeInvalidInput, what+" "+problem+"; nothing was sent.")
}

func checkChoice(modelID, effort string) error {
	if !model.IsGrok(modelID) {
		return model.Fail(model.CodeInvalidInput, "The model must be a Grok id such as "+DefaultModel+"; nothing was sent.")
	}
	if effort != "" && !slices.Contains(Efforts(), effort) {
		return model.Fail(model.CodeInvalidInput, "The effort must be one of "+strings.Join(Efforts(), ", ")+"; nothing was sent.")
	}
	return nil
}

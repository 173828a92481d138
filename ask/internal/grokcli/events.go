package grokcli

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// An event is one line of the CLI's streaming-json output.
type event struct {
	Type       string
	Tools      []string
	Data       json.RawMessage
	Message    string
	StopReason string
	ModelUsage map[string]struct{}
	CostUSD    *float64 `json:"total_cost_usd"`
	Usage      *struct {
		Input     int64 `json:"input_tokens"` // does not include Cached and Stored
		Cached    int64 `json:"cache_read_input_tokens"`
		Stored    int64 `json:"cache_creation_input_tokens"`
		Output    int64 `json:"output_tokens"`
		Reasoning int64 `json:"reasoning_tokens"`
		Total     int64 `json:"total_tokens"`
	}
}

// A transcript gathers the events of one run, and decides how the run ended.
//
// A good run starts with "available_commands", which lists the CLI's tools. Unless the
// list is exactly the expected one, the run is stopped. Each response of the model is
// then "thought" and "text" events, closed by "usage". A run that searches the web has
// several responses, and only the last is the answer. The final event is "end" or
// "error", and names the models that were used.
type transcript struct {
	observe func(model.Activity)
	tools   []string // the tools that the CLI must announce, and no others

	phase         model.Phase     // the last one reported
	announced     bool            // the CLI has announced the expected tools
	responded     bool            // the model has sent something
	text          strings.Builder // the latest response
	responseEnded bool            // the response in text is complete
	turnLimit     bool            // the CLI stopped at --max-turns
	last          event           // the end or error event
}

// alive reports a sign of life that is not a whole event.
func (t *transcript) alive() { t.observe(model.Activity{Phase: t.phase}) }

// add takes one line of output. An error means that the run must be stopped.
func (t *transcript) add(line []byte) error {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	var e event
	if json.Unmarshal(line, &e) != nil {
		return model.FailSpent(model.CodeInvalidOutput,
			"The Grok CLI printed something other than its JSON events. "+
				"Run `codex-grok-mcp doctor`.")
	}
	if e.Type == "available_commands" {
		t.announced = e.Tools != nil && slices.Equal(e.Tools, t.tools)
	}
	if !t.announced && e.Type != "error" {
		return model.FailSpent(model.CodeUnexpectedTools,
			"The Grok CLI did not confirm that its local tools are off, so it was stopped. "+
				"Run `codex-grok-mcp doctor`; this version of the CLI may not be supported.")
	}

	t.responded = t.responded || e.Type != "available_commands" && e.Type != "error"

	activity := model.Activity{Phase: t.phase}
	if t.phase == model.Starting {
		activity.Phase = model.Waiting
	}
	switch e.Type {
	case "thought":
		activity.Phase = model.Thinking
	case "text":
		activity.Phase = model.Answering
		if json.Unmarshal(e.Data, &activity.Text) != nil {
			return model.FailSpent(model.CodeInvalidOutput,
				"The Grok CLI printed a text event with no text. Run `codex-grok-mcp doctor`.")
		}
		if t.responseEnded { // the previous response was only a preamble
			t.text.Reset()
			t.responseEnded = false
		}
		if t.last.Type == "end" { // text after the end needs another end event
			t.last = event{}
		}
		if t.text.Len()+len(activity.Text) > model.MaxAnswerBytes {
			return model.TooLong()
		}
		t.text.WriteString(activity.Text)
	case "usage":
		if t.responseEnded { // a whole response with no text
			t.text.Reset()
		}
		t.responseEnded = true
	case "max_turns_reached":
		t.turnLimit = true
	case "end", "error":
		for _, name := range slices.Sorted(maps.Keys(e.ModelUsage)) {
			if !model.IsGrok(name) {
				return model.WrongModel(name)
			}
		}
		t.last = e
	}
	t.phase = activity.Phase
	t.observe(activity)
	return nil
}

// outcome returns the reply or failure of a finished run. stopped is the error that
// ended the run early, if any. A reply needs an end event that names a Grok model,
// since the CLI can exit with status 0 after a failure.
func (t *transcript) outcome(exit int, stopped error) (model.Reply, *model.Error) {
	reply, failure := t.judge(exit, stopped)
	if failure != nil && failure.Code != model.CodeWrongModel {
		failure.Partial = t.text.String()
	}
	return reply, failure
}

func (t *transcript) judge(exit int, stopped error) (model.Reply, *model.Error) {
	if failure, ok := errors.AsType[*model.Error](stopped); ok {
		return model.Reply{}, failure
	}
	reply := model.Reply{Text: t.text.String(), CostUSD: t.last.CostUSD}
	blank := strings.TrimSpace(reply.Text) == ""
	reply.Model = strings.Join(slices.Sorted(maps.Keys(t.last.ModelUsage)), ", ")
	if u := t.last.Usage; u != nil {
		reply.Usage = &model.Usage{
			InputTokens: u.Input + u.Cached + u.Stored, CachedTokens: u.Cached,
			OutputTokens: u.Output, ReasoningTokens: u.Reasoning, TotalTokens: u.Total,
		}
	}

	hitTokenLimit := strings.Contains(t.last.Message, "max_tokens_truncation")
	switch reason := t.last.StopReason; {
	case t.last.Type == "error" && hitTokenLimit && !blank:
		reply.Truncated, reply.Limit = true, model.EitherLimit
	case t.last.Type == "error":
		return reply, classify(t.last.Message, t.announced)
	case t.turnLimit:
		return reply, model.FailSpent(model.CodeTurnLimit,
			"Grok used its turns trying to call tools instead of answering. "+
				"Put everything it needs in the request.")
	case exit == 2 && !t.announced:
		return reply, model.Fail(model.CodeCLIFailed,
			"The Grok CLI rejected our arguments: it is too old, or another program named grok. "+
				"Run `codex-grok-mcp doctor`.")
	case exit != 0:
		return reply, model.FailSpent(model.CodeCLIFailed,
			"The Grok CLI stopped without finishing. Run `codex-grok-mcp doctor`.")
	case t.last.Type != "end":
		return reply, model.FailSpent(model.CodeInvalidOutput,
			"The Grok CLI's output broke off before its last event. Run `codex-grok-mcp doctor`.")
	case reason == "cancelled":
		return reply, model.FailSpent(model.CodeCancelled,
			"The Grok CLI cancelled the turn before an answer. Ask again.")
	case reason == "refusal":
		return reply, model.Refused()
	case blank:
		return reply, model.Empty()
	case reply.Model == "":
		return reply, model.FailSpent(model.CodeInvalidOutput,
			"The Grok CLI did not say which model answered. Run `codex-grok-mcp doctor`.")
	case reason == "max_tokens":
		reply.Truncated, reply.Limit = true, model.EitherLimit
	case reason != "end_turn":
		reply.Doubtful = true
		reply.Warnings = append(reply.Warnings,
			"Grok stopped for an unknown reason ("+model.Word(reason)+"); "+
				"the answer may be incomplete.")
	}
	return reply, nil
}

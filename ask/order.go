package ask

import (
	"context"
	"fmt"
	"time"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/workspace"
)

const (
	kindReview  = "review"
	kindConsult = "consult"

	// prepareLimit bounds git and the reading of files, before any model call.
	prepareLimit = 2 * time.Minute
)

// An Order is a job's first round, assembled and not yet sent. Preview and
// Start use the same one, so a preview is exact.
type Order struct {
	job  Job
	task task
	gate *workspace.Gate

	warnings []string
}

// A task is what a worker needs to know beside the text.
type task struct {
	Source workspace.Source `json:"source"`
	// Model is the one to ask for; the job names the one that answered.
	Model string `json:"model"`
	// Further is how many rounds may follow the first.
	Further int  `json:"further_rounds"`
	Web     bool `json:"web"`
	XSearch bool `json:"x_search"`
	// Backend is the one chosen when the job was started, whatever is set later.
	Backend string `json:"backend"`
	// Private is set once anything from this machine's files is in the text.
	Private bool `json:"private"`
}

// searches reports whether Grok can send text of its choosing to third parties.
func (t task) searches() bool { return t.Web || t.XSearch }

// Text is what the first round would send, after our fixed instructions.
func (o *Order) Text() string { return o.gate.Text() }

// previewed is the state in the report of an order that was not started.
const previewed = "preview"

// Preview lists what the first round would send and leave out.
func (o *Order) Preview() Report {
	job := o.job
	job.State = previewed
	return newReport(job, result{Manifest: o.gate.Manifest, Warnings: o.warnings})
}

func newOrder(s Settings, kind string, choice Choice) (*Order, error) {
	p, err := choice.pick(s)
	return &Order{
		job:  Job{Kind: kind, Model: p.model, Effort: p.effort},
		task: task{Model: p.model, Further: p.further, Backend: s.Backend},
		gate: workspace.NewGate("", workspace.Manifest{}),
	}, err
}

func withPrepareLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, prepareLimit, model.Fail(model.CodeTimeout, "Reading the repository took over the limit of 2 minutes, and nothing was sent. Check it with `git status`."))
}

// cutShort keeps files that an interruption made unreadable from passing as left out.
func cutShort(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return model.InterruptedEarly(ctx)
}

// sendable refuses to pay for a job that would show Grok none of what was meant.
func (o *Order) sendable() error {
	if len(o.gate.Sent) > 0 || len(o.gate.LeftOut) == 0 {
		return nil
	}
	code, text := model.CodeNoChanges, "Every file was left out, so nothing was sent:"
	if o.job.Kind == kindConsult || o.Preview().Missed() {
		code = model.CodeNothingSendable
	}
	for _, out := range o.gate.LeftOut[:min(len(o.gate.LeftOut), 10)] {
		text += fmt.Sprintf(" %.200q (%s);", out.Path, out.Reason)
	}
	return model.Fail(code, fmt.Sprintf("%s %d in all. A preview lists them. Text that is safe to send can go in the question or focus.", text, len(o.gate.LeftOut)))
}

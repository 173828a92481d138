package ask

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
)

const (
	kindReview  = "review"
	kindConsult = "consult"

	// prepareLimit bounds git and the reading of files, before any model call.
	prepareLimit = 2 * time.Minute
)

// An Order is a job that has been prepared and not yet started. It holds the prompt of
// the first round, so what Preview and Text show is what StartContext sends, even if
// the files change in between.
type Order struct {
	job  Job
	task task
	// gates holds the prompts. Only a review in parts has more than one.
	gates []*excerpt.Gate

	// These fields are set only for a review.
	coverage *review.Coverage
	parts    []storedPart // nil unless there are several
	leftOut  []excerpt.LeftOut
	baseline func() *review.Baseline

	warnings []string
	key      string // the job's key, if it had to be made before the order was complete
}

// makeKey returns the key by which a repeat of this order finds its job. Two orders have
// the same key only if one job can answer both. more is anything else that must match.
func (o *Order) makeKey(more ...any) string {
	return hexSHA256(encode([]any{o.job, o.task, textOf(o.gates, nil), o.result(), more}))
}

// Text returns the text that the service would get in the first round, without the
// system prompt. The parts of a large review follow one another. For BackendCLI, it
// includes the substitutions that keep the Grok CLI from acting on the text.
func (o *Order) Text() string {
	if o.task.Backend == BackendAPI {
		return textOf(o.gates, nil)
	}
	return textOf(o.gates, grokcli.Defuse)
}

// textOf joins prompts, after passing each through change if that is set.
func textOf(gates []*excerpt.Gate, change func(string) string) string {
	var all strings.Builder
	for _, gate := range gates {
		text := gate.Text()
		if change != nil {
			text = change(text)
		}
		if all.Len() > 0 && !strings.HasSuffix(all.String(), "\n") {
			all.WriteByte('\n')
		}
		all.WriteString(text)
	}
	return all.String()
}

// previewed is the state in the report of an order that was not started.
const previewed = "preview"

// Preview returns a report of what the first round would send and leave out.
func (o *Order) Preview() Report {
	job := o.job
	job.State = previewed
	r := o.result()
	if len(o.task.Images) > 0 {
		r.Warnings = append(slices.Clip(r.Warnings), unmaskedWarning)
	}
	return newReport(job, r)
}

// result returns the result that the job starts with, before any answer.
func (o *Order) result() result {
	r := result{Coverage: o.coverage, Warnings: o.warnings, Parts: o.summarizeParts()}
	r.LeftOut = slices.Clone(o.leftOut)
	for _, gate := range o.gates {
		r.Sent, r.LeftOut = append(r.Sent, gate.Sent...), append(r.LeftOut, gate.LeftOut...)
	}
	return r
}

func newOrder(s Settings, kind string, choice Choice) (*Order, error) {
	p, err := choice.pick(s)
	return &Order{
		job:   Job{Kind: kind, Model: p.model, Effort: p.effort},
		task:  task{Model: p.model, Further: p.further, Backend: s.Backend},
		gates: []*excerpt.Gate{excerpt.NewGate(nil, excerpt.Manifest{})},
	}, err
}

func withPrepareLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, prepareLimit,
		model.Fail(model.CodeTimeout,
			"Reading the repository took over the limit of 2 minutes, and nothing was sent. "+
				"Check it with `git status`."))
}

// unlessInterrupted returns o, or err if there is one. If ctx has ended it returns the
// interruption instead: every read fails after that, and the order would wrongly list
// its files as unreadable.
func unlessInterrupted(ctx context.Context, o *Order, err error) (*Order, error) {
	if ctx.Err() != nil {
		return nil, model.InterruptedEarly(ctx)
	} else if err != nil {
		return nil, err
	}
	return o, nil
}

// checkSendable fails if every file of the order was left out, so that the user does
// not pay for an opinion on nothing. The error lists the first few files, with the
// reasons.
func (o *Order) checkSendable() error {
	manifest := o.result().Manifest
	if o.task.NoCall || len(manifest.Sent) > 0 || len(manifest.LeftOut) == 0 {
		return nil
	}
	code, text := model.CodeNoChanges, "Every file was left out, so nothing was sent:"
	if o.job.Kind != kindReview || o.Preview().Missed() {
		code = model.CodeNothingSendable
	}
	// For a review, list the missed files if there are any, since the user can act on those.
	named := slices.DeleteFunc(slices.Clone(manifest.LeftOut), func(out excerpt.LeftOut) bool {
		return out.State != excerpt.Missed
	})
	if len(named) == 0 || o.job.Kind != kindReview {
		named = manifest.LeftOut
	}
	for _, out := range named[:min(len(named), 10)] {
		text += fmt.Sprintf(" %.200q (%s; %s);", out.Path, out.Reason, out.State)
	}
	text += fmt.Sprintf(" %d in all. A preview lists them.", len(manifest.LeftOut))
	if o.job.Kind != kindReview {
		text += " Text that is safe to send can go in the question."
	}
	return model.Fail(code, strings.Join(append([]string{text}, o.warnings...), " "))
}

package ask

import (
	"context"
	"fmt"

	"codex-grok-mcp/ask/internal/ledger"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
	"codex-grok-mcp/ask/internal/rounds"
)

// This file joins a batch to the code that runs every other job. The requests
// are those that a conversation would make first. When the results are in, that
// conversation is held with a backend that replays them.

func requestID(partIndex int) string { return fmt.Sprintf("part-%d", partIndex+1) }

// prepareRequests fills in b.requests. For a new batch it also decides which parts are reused.
func (b *batchRun) prepareRequests(isNew bool) error {
	b.openConversation(replay{b})
	var reader rounds.Reader = &rounds.Answer{}
	if b.record.Kind == kindReview {
		reader = &review.Reader{Reminded: b.task.Memory.HasReminder()}
	}
	b.requests = map[string]model.Request{}
	if b.result.Parts == nil {
		b.requests[requestID(0)] = b.conversation.NextRequest(reader)
		return nil
	}
	run, err := b.loadParts()
	if err != nil {
		return err
	} else if isNew {
		b.stored.Reused = run.findUnfinished()
	}
	for i, gate := range run.gates {
		if _, isReused := b.stored.Reused[i]; !isReused {
			c := b.conversation
			c.Gate = gate
			b.requests[requestID(i)] = c.NextRequest(reader)
		}
	}
	return nil
}

// collect ends the job with the batch's results. They are paid for, so neither
// a signal nor the limit on cost keeps them from being read.
func (b *batchRun) collect(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	b.conversation.MaxCostUSD = 0
	b.recordCalls()
	return b.finish(ctx, b.converse(ctx))
}

// recordCalls puts each request in the ledger, unless an earlier worker has.
func (b *batchRun) recordCalls() {
	for id, req := range b.requests {
		reply, failure := b.outcome(id)
		if failure != nil && !failure.Spent {
			continue
		}
		call := ledger.Call{Kind: b.record.Kind, Model: req.Model, Failed: failure != nil, Usage: reply.Usage, CostUSD: reply.CostUSD}
		if model.IsGrok(reply.Model) {
			call.Model = reply.Model
		}
		if ledger.RecordOnce(b.StateDir, b.record.ID+"/"+id, call) != nil {
			b.conversation.Warnings = []string{notRecordedWarning}
		}
	}
}

// outcome returns what became of one request.
func (b *batchRun) outcome(id string) (model.Reply, *model.Error) {
	result, ok := b.results[id]
	if !ok {
		return model.Reply{}, b.unanswered
	}
	return result.Reply, result.Failure
}

// A replay is a model.Backend that answers from a batch's results.
type replay struct{ batch *batchRun }

func (r replay) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	for id, sent := range r.batch.requests {
		if sent.Prompt != req.Prompt { // no two are equal: each states its part's number
			continue
		}
		reply, failure := r.batch.outcome(id)
		if failure != nil {
			return model.Reply{}, failure
		}
		return reply, nil
	}
	return model.Reply{}, model.Fail(model.CodeInvalidOutput, "A batch has only one round. Ask again without --batch.")
}

func (replay) Models(context.Context) ([]model.Info, error) { return nil, nil }

func (replay) Close() {}

package ask

import (
	"context"
	"time"

	"codex-grok-mcp/ask/internal/ledger"
	"codex-grok-mcp/ask/internal/model"
)

// UsageSince adds up the paid calls from a time on, by day, kind and model.
func UsageSince(stateDir string, since time.Time) (ledger.Summary, error) {
	return ledger.Summarize(stateDir, since)
}

// UsageSum is the calls, tokens and cost in a row of UsageSince, or in its total.
type UsageSum = ledger.Sum

const notRecordedWarning = "A call could not be written to the ledger, so `usage` will not count it. Check the disk and the state directory."

// recordCall puts a paid call in the ledger. It returns a warning, and never an
// error, since the call's result matters more than its record.
func (s Settings) recordCall(call ledger.Call) (warnings []string) {
	if s.StateDir != "" && ledger.Record(s.StateDir, call) != nil {
		return []string{notRecordedWarning}
	}
	return nil
}

// A meteredBackend records each call that may have been paid for.
type meteredBackend struct {
	model.Backend
	settings Settings
	kind     string
}

func (b meteredBackend) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	reply, err := b.Backend.Complete(ctx, req)
	if err != nil && !asFailure(err).Spent && reply.Usage == nil {
		return reply, err
	}
	call := ledger.Call{Kind: b.kind, Model: req.Model, Failed: err != nil, Usage: reply.Usage, CostUSD: reply.CostUSD}
	if model.IsGrok(reply.Model) {
		call.Model = reply.Model
	}
	reply.Warnings = append(reply.Warnings, b.settings.recordCall(call)...)
	return reply, err
}

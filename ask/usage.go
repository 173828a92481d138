package ask

import (
	"context"
	"time"

	"codex-grok-mcp/ask/internal/ledger"
	"codex-grok-mcp/ask/internal/model"
)

// UsageSince adds up the tokens and cost of the calls made since a time, by day, kind
// and model.
func UsageSince(stateDir string, since time.Time) (ledger.Summary, error) {
	return ledger.Summarize(stateDir, since)
}

// UsageSum is the calls, tokens and cost in a row of UsageSince, or in its total.
type UsageSum = ledger.Sum

const notRecordedWarning = "A call could not be written to the ledger, " +
	"so `usage` will not count it. Check the disk and the state directory."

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
	call := ledgerCall(b.kind, req, reply, err != nil)
	reply.Warnings = append(reply.Warnings, b.settings.recordCall(call)...)
	return reply, err
}

// ledgerCall describes a call for the ledger, under the model that answered if that is known.
func ledgerCall(kind string, req model.Request, reply model.Reply, failed bool) ledger.Call {
	call := ledger.Call{
		Kind: kind, Model: req.Model, Failed: failed, Usage: reply.Usage, CostUSD: reply.CostUSD,
	}
	if model.IsGrok(reply.Model) {
		call.Model = reply.Model
	}
	return call
}

package bots

import (
	"context"
	"slices"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// These keep a result small enough for a model to take in whole.
	replyBytes, replyJSONBytes = 10 << 10, 14 << 10
	// A request that got no answer may still be on its way into the gateway,
	// which until then could truthfully say "not found". That lasts inFlight
	// after a broken connection, and longer if the gateway had stalled.
	inFlight, inFlightIfStalled = 2 * time.Second, time.Minute
)

// look brings the receipt and the outcome up to date. last says that no other
// look will follow.
func (p *pursuit) look(ctx context.Context, g *gateway.Gateway, agent gateway.Agent, last bool) error {
	remembered := p.askGateway(ctx, g)
	if remembered == wire.Accepted {
		p.settle(wire.Accepted)
	}
	snapshot := g.Glance(ctx, agent)
	page, err := g.Tail(ctx, agent.ID, wire.MaxEntries, nil)
	if err != nil {
		return err
	}
	farEnough := func(e gateway.Entry) bool { return carries(e, p.receipt) || longBefore(e, p.receipt) }
	longTurn := page.Next != nil && !slices.ContainsFunc(page.Entries, farEnough)
	running := !atRest(snapshot.Activity) && gateway.Needs(snapshot.Activity, page.Entries) == (wire.Needs{})
	// Between the first look and the last, the latest page is enough to know
	// that a long turn is still running.
	if longTurn && running && p.turn != nil && !last {
		p.outcome.Activity = snapshot.Activity
		return nil
	}
	whole, err := g.Extend(ctx, agent.ID, &page, farEnough)
	if err != nil {
		return err
	}

	t := trace(page.Entries, p.receipt, whole)
	if t.found {
		p.settle(wire.Accepted) // the transcript overrules any record
	} else if remembered == wire.NotDelivered {
		p.settle(wire.NotDelivered)
	}
	if p.receipt.Status != wire.Accepted {
		t = turn{correlation: wire.NotClaimed} // nothing can be a reply to it
	}
	p.report(snapshot, t)
	return nil
}

// askGateway returns what the gateway remembers of a send that is in doubt. A
// retired id is too, since it may have had a receipt that expired.
func (p *pursuit) askGateway(ctx context.Context, g *gateway.Gateway) string {
	for p.receipt.Status == wire.OutcomeUnknown || p.receipt.Retired() {
		early := time.Until(p.receipt.Settled.Add(inFlight))
		status := g.Acceptance(ctx, p.botID, p.receipt.ID)
		mayYetArrive := status == wire.NotDelivered && early > 0 && !p.receipt.Retired()
		if !mayYetArrive {
			return status
		}
		if early > inFlight { // the gateway had stalled, and that is too long to wait
			break
		}
		pause(ctx, early)
	}
	return wire.OutcomeUnknown
}

func (p *pursuit) settle(status string) {
	if p.receipt.Status != status {
		p.receipt, p.outcome.Status = p.Receipts.Settle(p.receipt, status), status
	}
}

// report makes a turn the outcome.
func (p *pursuit) report(snapshot wire.Snapshot, t turn) {
	// Once someone else has spoken, what the Bot needs may be for their turn.
	needs := gateway.Needs(snapshot.Activity, t.since)
	if t.interrupted && needs != (wire.Needs{}) {
		t.ended = true
	}
	if !t.ended {
		snapshot.Needs = needs
	}
	t.answered = t.answered && !p.predatesAnswer(t)
	p.turn = &t

	o := &p.outcome
	o.Snapshot, o.Correlation, o.OtherMessages = withReply(snapshot, t.reply), t.correlation, t.others
	switch {
	case t.correlation != wire.NotClaimed && (len(o.Messages) > 0 || o.Question != nil):
		o.Status = wire.Replied
	case t.found:
		o.Status = wire.Observed
	default:
		o.Status = p.receipt.Status
	}
}

// predatesAnswer reports whether all of t came before we answered the Bot's
// question, and so is not what it says to that.
func (p *pursuit) predatesAnswer(t turn) bool {
	mark, ok := p.answeredAt.Load(p.botID)
	return ok && !slices.ContainsFunc(slices.Concat(t.reply, t.since), func(e gateway.Entry) bool {
		return e.Seq == nil || *e.Seq > mark.(int64)
	})
}

// withReply fills a snapshot with as much of a reply as fits, also once escaped.
func withReply(snapshot wire.Snapshot, reply []gateway.Entry) wire.Snapshot {
	for budget := replyBytes; budget > 0; budget /= 2 {
		snapshot = gateway.Fit(snapshot, gateway.Page{Entries: reply}, nil, budget)
		if len(plain.Marshal(snapshot)) <= replyJSONBytes {
			break
		}
	}
	return snapshot
}

package bots

import (
	"context"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// These keep a result small enough for a model to take in whole.
	replyBytes, replyJSONBytes = 10 << 10, 14 << 10
	// anchorEntries are searched for the last sequence number before an ask.
	anchorEntries = 5
	// A request that got no answer may still be on its way into the gateway,
	// which until then could truthfully say "not found". That lasts inFlight
	// after a broken connection, and longer if the gateway had stalled.
	inFlight, inFlightIfStalled = 2 * time.Second, time.Minute
	// silence is how long a Bot that has worked must rest to be taken as having
	// nothing to say.
	silence = 2 * time.Second
)

// A pursuit follows one message through the gateway and the transcript.
type pursuit struct {
	*Service
	botID    string
	receipt  receipts.Receipt
	patience time.Duration
	// interrupting means that the work first seen may be an earlier turn's.
	interrupting bool
	// onRest, if set, is called when the Bot is seen to work and then to stop.
	onRest func()

	outcome  wire.Outcome
	turn     *turn     // as the last look found it
	restedAt time.Time // when the Bot stopped working, if it has
}

// follow reports what became of the message, waiting for the Bot to finish with
// it. It cannot fail: the receipt alone is an answer.
func (p *pursuit) follow(ctx context.Context) wire.Outcome {
	p.outcome = wire.Outcome{
		Fate:     wire.Fate{RequestID: strings.ToLower(p.receipt.ID), Status: p.receipt.Status, Correlation: wire.NotClaimed},
		Snapshot: wire.Snapshot{BotID: p.botID, Messages: []wire.Message{}},
	}
	watch := p.watch(p.botID, p.patience)
	defer watch.stop()
	for p.outcome.StopReason == "" {
		p.outcome.StopReason = p.step(ctx, watch)
	}
	if p.receipt.Retired() {
		p.outcome.Since = p.Receipts.Since()
	}
	return p.outcome
}

// step takes one look, and returns the reason to stop, if there is one.
func (p *pursuit) step(ctx context.Context, watch *watch) string {
	o := &p.outcome
	last, wasAnswered, wasWorking := watch.expired(), p.turn != nil && p.turn.answered, o.State() == wire.StateWorking
	err := p.withBot(ctx, p.botID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) error {
		return p.look(ctx, g, agent, last)
	})
	if o.Warning = ""; err != nil {
		o.Warning = wire.Describe(err)
	}
	if !atRest(o.Activity) {
		p.restedAt = time.Time{}
	} else if wasWorking {
		if p.restedAt = time.Now(); p.onRest != nil {
			p.onRest()
		}
	}
	switch seen := err == nil; {
	case o.Status == wire.NotDelivered, !seen && wire.AsError(err).Code == wire.CodeBotNotFound:
		return wire.StopNoWait
	case seen && p.turn.ended:
		return wire.StopOvertaken
	case o.Question != nil:
		return wire.StopQuestion
	case o.Approval != "":
		return wire.StopApproval
	case seen && p.turn.answered && atRest(o.Activity):
		// In one look, a Bot can be seen idle and then start to answer. Only
		// rest seen after the answer counts, so look again at once.
		if wasAnswered {
			return wire.StopSettled
		}
	case seen && !p.interrupting && !p.restedAt.IsZero() && time.Since(p.restedAt) >= silence:
		return wire.StopNoReply
	case p.patience == 0:
		return wire.StopNoWait
	case last:
		return wire.StopTimeout
	case watch.next(ctx) != nil:
		return wire.StopInterrupted
	}
	return ""
}

func atRest(a wire.Activity) bool { return a.IsRunning != nil && a.State() != wire.StateWorking }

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
	// While a long turn runs, its latest page is enough to know that it does.
	if p.turn != nil && !last && !atRest(snapshot.Activity) && page.Next != nil && !slices.ContainsFunc(page.Entries, farEnough) &&
		gateway.Needs(snapshot.Activity, page.Entries) == (wire.Needs{}) {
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
		if status := g.Acceptance(ctx, p.botID, p.receipt.ID); status != wire.NotDelivered || early <= 0 || p.receipt.Retired() {
			return status
		} else if early > inFlight {
			break
		}
		pause(ctx, early)
	}
	return wire.OutcomeUnknown
}

func (p *pursuit) report(snapshot wire.Snapshot, t turn) {
	// Once someone else has spoken, what the Bot needs may be for their turn.
	needs := gateway.Needs(snapshot.Activity, t.since)
	if t.ended = t.ended || t.interrupted && needs != (wire.Needs{}); !t.ended {
		snapshot.Needs = needs
	}
	// What the Bot said before it got an answer is not what it says to that.
	if mark, ok := p.answeredAt.Load(p.botID); ok && t.answered {
		newest := slices.Concat(t.reply, t.since)
		t.answered = slices.ContainsFunc(newest, func(e gateway.Entry) bool { return e.Seq == nil || *e.Seq > mark.(int64) })
	}
	for budget := replyBytes; snapshot.Messages == nil || budget > 0 && len(wire.Marshal(snapshot)) > replyJSONBytes; budget /= 2 {
		snapshot = gateway.Fit(snapshot, gateway.Page{Entries: t.reply}, nil, budget)
	}
	o := &p.outcome
	o.Status, o.Snapshot, o.Correlation, o.OtherMessages, p.turn = p.receipt.Status, snapshot, t.correlation, t.others, &t
	if t.correlation != wire.NotClaimed && (len(snapshot.Messages) > 0 || snapshot.Question != nil) {
		o.Status = wire.Replied
	} else if t.found {
		o.Status = wire.Observed
	}
}

func (p *pursuit) settle(status string) {
	if p.receipt.Status != status {
		p.receipt, p.outcome.Status = p.Receipts.Settle(p.receipt, status), status
	}
}

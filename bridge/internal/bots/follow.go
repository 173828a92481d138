package bots

import (
	"context"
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
	// inFlight is how long a request that we gave up on may still be on its way
	// into the gateway, which until then could truthfully say "not found".
	inFlight = 2 * time.Second
)

// A pursuit follows one message through the gateway and the transcript.
type pursuit struct {
	*Service
	receipt receipts.Receipt
	outcome wire.Outcome
	turn    turn // as the last look found it
}

// follow reports what became of a message, waiting up to patience for the Bot
// to finish with it. It cannot fail: the receipt alone is an answer. onRest is
// called if the Bot is seen to work and then to stop, with or without a reply.
func (s *Service) follow(ctx context.Context, botID string, r receipts.Receipt, patience time.Duration, onRest func()) wire.Outcome {
	p := &pursuit{Service: s, receipt: r, outcome: wire.Outcome{
		Fate:     wire.Fate{RequestID: strings.ToLower(r.ID), Status: r.Status, Correlation: wire.NotClaimed},
		Snapshot: wire.Snapshot{BotID: botID, Messages: []wire.Message{}},
	}}
	if r.Status == wire.OutcomeUnknown {
		pause(ctx, time.Until(r.Settled.Add(inFlight)))
	}
	watch := s.watch(botID, patience)
	defer watch.stop()
	for p.outcome.StopReason == "" {
		last, wasAnswered := watch.expired(), p.turn.answered
		wasWorking := p.outcome.State() == wire.StateWorking
		p.outcome.Warning = ""
		err := s.withBot(ctx, botID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) error {
			return p.look(ctx, g, agent, last)
		})
		if err != nil {
			p.outcome.Warning = wire.AsError(err).Error()
		}
		if wasWorking && atRest(p.outcome.Activity) {
			onRest()
		}
		switch o := &p.outcome; {
		case o.Status == wire.NotDelivered, err != nil && wire.AsError(err).Code == wire.CodeBotNotFound:
			o.StopReason = wire.StopNoWait
		case p.turn.ended:
			o.StopReason = wire.StopOvertaken
		case o.Question != nil:
			o.StopReason = wire.StopQuestion
		case o.Approval != "":
			o.StopReason = wire.StopApproval
		case err == nil && p.turn.answered && atRest(o.Activity):
			// In one look, a Bot can be seen idle and then start to answer. Only
			// rest seen after the answer counts, so look again at once.
			if wasAnswered {
				o.StopReason = wire.StopSettled
			}
		case patience == 0:
			o.StopReason = wire.StopNoWait
		case last:
			o.StopReason = wire.StopTimeout
		case watch.next(ctx) != nil:
			o.StopReason = wire.StopInterrupted
		}
	}
	if r.Retired() && p.outcome.Status == wire.NotDelivered {
		p.outcome.Since = s.Receipts.Since()
	}
	return p.outcome
}

func atRest(a wire.Activity) bool { return a.IsRunning != nil && a.State() != wire.StateWorking }

func (p *pursuit) look(ctx context.Context, g *gateway.Gateway, agent gateway.Agent, last bool) error {
	if p.receipt.Status == wire.OutcomeUnknown && time.Since(p.receipt.Settled) >= inFlight {
		if status := g.Acceptance(ctx, agent.ID, p.receipt.ID); status != wire.OutcomeUnknown {
			p.settle(status)
		}
	}
	snapshot := g.Glance(ctx, agent)
	page, err := g.Tail(ctx, agent.ID, wire.MaxEntries, nil)
	if err != nil {
		return err
	}
	// While a long turn runs, its latest page is enough to know that it does.
	if !last && !atRest(snapshot.Activity) && page.Next != nil && gateway.Needs(snapshot.Activity, page.Entries) == (wire.Needs{}) && p.outcome.Status != wire.NotDelivered {
		p.outcome.Activity = snapshot.Activity
		return nil
	}
	whole, err := g.Extend(ctx, agent.ID, &page, func(e gateway.Entry) bool { return carries(e, p.receipt) || longBefore(e, p.receipt) })
	if err != nil {
		return err
	}

	t := trace(page.Entries, p.receipt, whole)
	if t.found {
		p.settle(wire.Accepted) // the transcript overrules any record
		p.outcome.Status = wire.Observed
	} else if p.outcome.Status = p.receipt.Status; p.receipt.Status != wire.Accepted {
		t = turn{correlation: wire.NotClaimed} // nothing can be a reply to it
	}
	if !t.ended { // or what the Bot needs is for someone else's turn
		snapshot.Needs = gateway.Needs(snapshot.Activity, t.since)
	}
	for budget := replyBytes; snapshot.Messages == nil || budget > 0 && len(wire.Marshal(snapshot)) > replyJSONBytes; budget /= 2 {
		snapshot = gateway.Fit(snapshot, gateway.Page{Entries: t.reply}, nil, budget)
	}
	if t.correlation != wire.NotClaimed && (len(snapshot.Messages) > 0 || snapshot.Question != nil) {
		p.outcome.Status = wire.Replied
	}
	p.outcome.Snapshot, p.outcome.Correlation, p.outcome.OtherMessages, p.turn = snapshot, t.correlation, t.others, t
	return nil
}

func (p *pursuit) settle(status string) {
	if p.receipt.Status != status {
		p.receipt, p.outcome.Status = p.Receipts.Settle(p.receipt, status), status
	}
}

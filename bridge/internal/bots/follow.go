package bots

import (
	"context"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

// silence is how long a Bot that has worked must rest to be taken as having
// nothing to say.
const silence = 2 * time.Second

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

	outcome   wire.Outcome
	turn      *turn     // as the last look found it
	noSuchBot bool      // the last look found no such Bot
	restedAt  time.Time // when the Bot stopped working, if it has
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

// step takes one look, and returns the reason to stop, if there is one. If not,
// it returns when the next look is due.
func (p *pursuit) step(ctx context.Context, watch *watch) string {
	o := &p.outcome
	last := watch.expired()
	wasAnswered := p.turn != nil && p.turn.answered
	seen := p.observe(ctx, last)
	switch {
	case o.Status == wire.NotDelivered, p.noSuchBot:
		return wire.StopNoWait
	case seen && p.turn.ended:
		return wire.StopOvertaken
	case o.Question != nil:
		return wire.StopQuestion
	case o.Approval != "":
		return wire.StopApproval
	case seen && p.turn.answered && atRest(o.Activity):
		if wasAnswered {
			return wire.StopSettled
		}
		// In one look, a Bot can be seen idle and then start to answer. Only
		// rest seen after the answer counts, so look again at once.
		return ""
	case seen && p.fellSilent():
		return wire.StopNoReply
	case p.patience == 0:
		return wire.StopNoWait
	case last:
		return wire.StopTimeout
	}
	if watch.next(ctx) != nil {
		return wire.StopInterrupted
	}
	return ""
}

// observe reports whether the Bot could be looked at. If not, the outcome keeps
// what was known, with a warning.
func (p *pursuit) observe(ctx context.Context, last bool) (seen bool) {
	wasWorking := p.outcome.State() == wire.StateWorking
	err := p.withBot(ctx, p.botID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) error {
		return p.look(ctx, g, agent, last)
	})
	p.outcome.Warning, p.noSuchBot = "", false
	if err != nil {
		p.outcome.Warning, p.noSuchBot = wire.Describe(err), wire.AsError(err).Code == wire.CodeBotNotFound
	}
	if !atRest(p.outcome.Activity) {
		p.restedAt = time.Time{}
	} else if wasWorking {
		p.restedAt = time.Now()
		if p.onRest != nil {
			p.onRest()
		}
	}
	return err == nil
}

func (p *pursuit) fellSilent() bool {
	return !p.interrupting && !p.restedAt.IsZero() && time.Since(p.restedAt) >= silence
}

func atRest(a wire.Activity) bool { return a.IsRunning != nil && a.State() != wire.StateWorking }

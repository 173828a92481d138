package bots

import (
	"cmp"
	"context"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

var errIDConflict = wire.Fail(wire.CodeIDConflict, "That request_id belongs to another Bot or another message. Use a new one for each message.")

// A delivery is a message that has been sent, now or by an earlier request.
type delivery struct {
	receipts.Receipt
	botName  string
	repeated bool
}

// A precondition runs just before a first send, and may refuse it.
type precondition func(context.Context, *gateway.Gateway, gateway.Agent, *receipts.Receipt) error

// deliver sends a message unless its id has been used. The receipt is on disk
// before the gateway is called, so no crash can lead to a second call.
func (s *Service) deliver(ctx context.Context, req wire.Request, args *wire.SendArgs, p place, before precondition) (d delivery, err error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if err := p.wait(ctx); err != nil {
		return d, err
	}
	intent := receipts.Receipt{ID: cmp.Or(args.RequestID, req.ID), BotID: args.BotID, TextHash: gateway.TextHash(args.Message), Status: wire.OutcomeUnknown}
	if d.Receipt, d.repeated, err = s.Receipts.Find(intent.ID); err == nil && !d.repeated {
		err = s.withBot(ctx, args.BotID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) (err error) {
			if err := before(ctx, g, agent, &intent); err != nil {
				return err
			}
			var mine bool
			if d.Receipt, mine, err = s.Receipts.Claim(intent); !mine {
				d.repeated = true
				return err
			}
			_, err = g.Send(ctx, agent.ID, args.Message, intent.ID)
			if err != nil && wire.AsError(err).Code == wire.CodeTimeout {
				d.Settled = time.Now().Add(inFlightIfStalled)
			}
			d.Receipt, d.botName = s.Receipts.Settle(d.Receipt, outcomeOf(err)), agent.Name
			return err
		})
	}
	switch {
	case err != nil:
		return d, err
	case !d.repeated:
		s.OnSend()
	case d.TextHash != "" && (d.BotID != intent.BotID || d.TextHash != intent.TextHash):
		return d, errIDConflict
	case d.Status == wire.NotDelivered:
		return d, wire.Fail(wire.CodeIDRetired, "That request_id was reported as not delivered, and so can never deliver. Send with a new one.")
	case d.TextHash == "":
		return d, &wire.Error{Code: wire.CodeIDConflict, MayHaveDelivered: true, Detail: "That request_id was used before, but its receipt is damaged. Check the message."}
	}
	return d, nil
}

func outcomeOf(err error) string {
	if err == nil {
		return wire.Accepted
	} else if wire.AsError(err).MayHaveDelivered {
		return wire.OutcomeUnknown
	}
	return wire.NotDelivered
}

// resolve asks the gateway about a delivery that is in doubt, and returns what
// is left of the error that the attempt had, if it had one.
func (s *Service) resolve(ctx context.Context, d *delivery, p place, err error) error {
	if d.Status != wire.OutcomeUnknown || d.repeated && err != nil {
		return err
	}
	p.leave()
	failure := wire.AsError(cmp.Or[error](err, wire.Fail(wire.CodeUnavailable, "An earlier send used that request_id, and the gateway did not confirm it.")))
	inquiry := pursuit{Service: s, botID: d.BotID, receipt: d.Receipt}
	inquiry.follow(ctx)
	if d.Receipt = inquiry.receipt; d.Status == wire.Accepted {
		return nil
	}
	failure.MayHaveDelivered = d.Status == wire.OutcomeUnknown
	return failure
}

func (s *Service) send(ctx context.Context, req wire.Request, args *wire.SendArgs, p place) (sent wire.Sent, err error) {
	sent.Accepted = true
	if s.Receipts == nil {
		if err := p.wait(ctx); err != nil {
			return sent, err
		}
		err = s.withBot(ctx, args.BotID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) (err error) {
			sent.RequestID, err = g.Send(ctx, agent.ID, args.Message, req.ID)
			return err
		})
		return sent, err
	}
	d, err := s.deliver(ctx, req, args, p, func(context.Context, *gateway.Gateway, gateway.Agent, *receipts.Receipt) error { return nil })
	if req.V >= wire.SessionVersion || err == nil {
		err = s.resolve(ctx, &d, p, err)
	}
	if sent.RequestID = d.ID; req.V >= wire.SessionVersion {
		sent.BotName, sent.Repeated = d.botName, d.repeated
	}
	return sent, err
}

// ask sends to a Bot that is free, and follows the message to its reply.
func (s *Service) ask(ctx context.Context, req wire.Request, args *wire.AskArgs, p place) (wire.Outcome, error) {
	d, err := s.deliver(ctx, req, &args.SendArgs, p, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent, r *receipts.Receipt) error {
		if !args.Interrupt && (s.lines.asked(agent.ID) || g.Glance(ctx, agent).State() == wire.StateWorking) {
			return wire.Fail(wire.CodeBotBusy, "The Bot is working, and a message could abort that. Wait for it, or ask with interrupt.")
		}
		page, err := g.Tail(ctx, agent.ID, anchorEntries, nil)
		if last := len(page.Entries) - 1; last >= 0 {
			r.AfterSeq = page.Entries[last].Seq
		}
		return err
	})
	if err := s.resolve(ctx, &d, p, err); err != nil {
		return wire.Outcome{}, err
	}
	// The Bot may not show as running yet, so the next in line must be told.
	free := s.lines.openAsk(args.BotID)
	defer free()
	p.leave()
	reply := pursuit{Service: s, botID: args.BotID, receipt: d.Receipt, patience: args.Wait(), interrupting: args.Interrupt, onRest: free}
	outcome := reply.follow(ctx)
	outcome.BotName = cmp.Or(outcome.BotName, d.botName)
	return outcome, nil
}

// check retires an id that it has not seen, so that a copy still on its way can
// never be delivered, and "not delivered" is a fact.
func (s *Service) check(ctx context.Context, args *wire.CheckArgs, p place) (wire.Outcome, error) {
	if err := p.wait(ctx); err != nil {
		return wire.Outcome{}, err
	}
	r, _, err := s.Receipts.Claim(receipts.Receipt{ID: args.RequestID, BotID: args.BotID, Status: wire.NotDelivered})
	if err != nil {
		return wire.Outcome{}, err
	} else if r.TextHash != "" && (r.BotID != args.BotID || r.TextHash != cmp.Or(args.TextHash, r.TextHash)) {
		return wire.Outcome{}, errIDConflict
	}
	inquiry := pursuit{Service: s, botID: args.BotID, receipt: r, patience: args.Wait()}
	if args.TextHash != "" && args.WaitMS > 0 { // an ask, going on after its link broke
		inquiry.onRest = s.lines.openAsk(args.BotID)
		defer inquiry.onRest()
	}
	p.leave()
	outcome := inquiry.follow(ctx)
	if r.Retired() && outcome.Warning == wire.Describe(wire.NoSuchBot()) {
		return outcome, wire.NoSuchBot()
	}
	return outcome, nil
}

package bots

import (
	"cmp"
	"context"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

// anchorEntries are searched for the last sequence number before an ask.
const anchorEntries = 5

func (s *Service) send(ctx context.Context, req wire.Request, args *wire.SendArgs, p place) (wire.Sent, error) {
	if s.Receipts == nil {
		return s.sendDirect(ctx, req, args, p)
	}
	d, err := s.deliver(ctx, req, args, p, always)
	if req.V >= wire.SessionVersion {
		err = s.resolve(ctx, &d, p, err)
		return wire.Sent{Accepted: true, RequestID: d.ID, BotName: d.botName, Repeated: d.repeated}, err
	}
	// A classic caller hears of a failure at once, and gets only upstream's fields.
	if err == nil {
		err = s.resolve(ctx, &d, p, nil)
	}
	return wire.Sent{Accepted: true, RequestID: d.ID}, err
}

// sendDirect is the send of direct mode, which keeps no receipts.
func (s *Service) sendDirect(ctx context.Context, req wire.Request, args *wire.SendArgs, p place) (sent wire.Sent, err error) {
	if err := p.wait(ctx); err != nil {
		return sent, err
	}
	err = s.withBot(ctx, args.BotID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) (err error) {
		sent.RequestID, err = g.Send(ctx, agent.ID, args.Message, req.ID)
		return err
	})
	sent.Accepted = err == nil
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
	}
	if conflicts(r, args.BotID, args.TextHash) {
		return wire.Outcome{}, errIDConflict
	}
	inquiry := pursuit{Service: s, botID: args.BotID, receipt: r, patience: args.Wait()}
	if args.TextHash != "" && args.WaitMS > 0 { // an ask, going on after its link broke
		inquiry.onRest = s.lines.openAsk(args.BotID)
		defer inquiry.onRest()
	}
	p.leave()
	outcome := inquiry.follow(ctx)
	if r.Retired() && inquiry.noSuchBot {
		return outcome, wire.NoSuchBot()
	}
	return outcome, nil
}

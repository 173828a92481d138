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

func always(context.Context, *gateway.Gateway, gateway.Agent, *receipts.Receipt) error { return nil }

// deliver sends a message unless its id has been used.
func (s *Service) deliver(ctx context.Context, req wire.Request, args *wire.SendArgs, p place, before precondition) (d delivery, err error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if err := p.wait(ctx); err != nil {
		return d, err
	}
	intent := receipts.Receipt{ID: cmp.Or(args.RequestID, req.ID), BotID: args.BotID, TextHash: gateway.TextHash(args.Message), Status: wire.OutcomeUnknown}
	d.Receipt, d.repeated, err = s.Receipts.Find(intent.ID)
	if err == nil && !d.repeated {
		err = s.withBot(ctx, args.BotID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) (err error) {
			if err = before(ctx, g, agent, &intent); err == nil {
				d, err = s.sendOnce(ctx, g, agent, args.Message, intent)
			}
			return err
		})
	}
	switch {
	case err != nil:
		return d, err
	case d.repeated:
		return d, checkRepeat(d.Receipt, intent)
	}
	s.OnSend()
	return d, nil
}

// sendOnce has the receipt on disk before it calls the gateway, so no crash can
// lead to a second call.
func (s *Service) sendOnce(ctx context.Context, g *gateway.Gateway, agent gateway.Agent, message string, intent receipts.Receipt) (delivery, error) {
	r, mine, err := s.Receipts.Claim(intent)
	if !mine {
		return delivery{Receipt: r, repeated: true}, err
	}
	_, err = g.Send(ctx, agent.ID, message, intent.ID)
	if err != nil && wire.AsError(err).Code == wire.CodeTimeout {
		r.Settled = time.Now().Add(inFlightIfStalled)
	}
	return delivery{Receipt: s.Receipts.Settle(r, outcomeOf(err)), botName: agent.Name}, err
}

func outcomeOf(err error) string {
	if err == nil {
		return wire.Accepted
	} else if wire.AsError(err).MayHaveDelivered {
		return wire.OutcomeUnknown
	}
	return wire.NotDelivered
}

// checkRepeat fails unless the earlier receipt of an id can stand for this send.
func checkRepeat(earlier, intent receipts.Receipt) error {
	switch {
	case conflicts(earlier, intent.BotID, intent.TextHash):
		return errIDConflict
	case earlier.Status == wire.NotDelivered:
		return wire.Fail(wire.CodeIDRetired, "That request_id was reported as not delivered, and so can never deliver. Send with a new one.")
	case earlier.TextHash == "":
		return &wire.Error{Code: wire.CodeIDConflict, MayHaveDelivered: true, Detail: "That request_id was used before, but its receipt is damaged. Check the message."}
	}
	return nil
}

// conflicts reports whether r is known to record another message. An empty
// textHash stands for any text.
func conflicts(r receipts.Receipt, botID, textHash string) bool {
	if r.TextHash == "" { // retired or damaged, so it records none
		return false
	}
	return r.BotID != botID || textHash != "" && r.TextHash != textHash
}

// resolve asks the gateway about a delivery that is in doubt, and returns what
// is left of the error that the attempt had, if it had one.
func (s *Service) resolve(ctx context.Context, d *delivery, p place, err error) error {
	refused := d.repeated && err != nil // the receipt is not this message's
	if d.Status != wire.OutcomeUnknown || refused {
		return err
	}
	p.leave()
	inquiry := pursuit{Service: s, botID: d.BotID, receipt: d.Receipt}
	inquiry.follow(ctx)
	d.Receipt = inquiry.receipt
	if d.Status == wire.Accepted {
		return nil
	}
	failure := wire.Fail(wire.CodeUnavailable, "An earlier send used that request_id, and the gateway did not confirm it.")
	if err != nil {
		failure = wire.AsError(err)
	}
	failure.MayHaveDelivered = d.Status == wire.OutcomeUnknown
	return failure
}

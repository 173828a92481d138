package bots

import (
	"cmp"
	"context"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

// The handlers in this file act on a Bot, or retire an id so that no send can use it.

var errIDConflict = wire.Fail(wire.CodeIDConflict, "That request_id belongs to another Bot or another message. Use a new one for each message.")

// send gives a Bot a message, and does not wait for a reply.
func (s *Service) send(ctx context.Context, req request, args *wire.SendArgs) (any, error) {
	if s.Receipts == nil { // direct mode
		v, err := s.visit(ctx, args.BotID)
		if err != nil {
			return nil, err
		}
		defer v.leave()
		response, err := v.Send(ctx, args.BotID, args.Message, req.ID)
		return wire.Sent{Accepted: true, RequestID: response.ID}, err
	}
	d, err := s.deliver(ctx, req, args, nil)
	// A classic caller hears of a failure at once, and gets only upstream's fields.
	if req.V < wire.SessionVersion {
		if err == nil {
			err = s.resolveDoubt(ctx, req, &d, nil)
		}
		return wire.Sent{Accepted: true, RequestID: d.ID}, err
	}
	err = s.resolveDoubt(ctx, req, &d, err)
	return wire.Sent{Accepted: true, RequestID: d.ID, BotName: d.botName, Repeated: d.repeated}, err
}

// ask sends to a Bot that is free, and follows the message to its reply.
func (s *Service) ask(ctx context.Context, req request, args *wire.AskArgs) (any, error) {
	d, err := s.deliver(ctx, req, &args.SendArgs, args)
	if err := s.resolveDoubt(ctx, req, &d, err); err != nil {
		return nil, err
	}
	tracker := replyTracker{Service: s, botID: args.BotID, receipt: d.Receipt}
	tracker.interrupting, tracker.onRest = args.Interrupt, s.markBusy(args.BotID)
	defer tracker.onRest()
	req.leaveLine()
	outcome := tracker.follow(ctx, args.Wait())
	outcome.BotName = cmp.Or(outcome.BotName, d.botName)
	return outcome, nil
}

// check reports on an earlier message. It retires an id that it has not seen, so
// that a copy still on its way can never be delivered, and "not delivered" is a fact.
func (s *Service) check(ctx context.Context, req request, args *wire.CheckArgs) (any, error) {
	r, found, err := s.Receipts.Find(args.RequestID)
	if err == nil && (!found || r.Retired()) {
		// Ignore other failures, since an id can be retired while the gateway is down.
		if err := s.requireBot(ctx, args.BotID); wire.HasCode(err, wire.CodeBotNotFound) {
			return nil, err
		}
		r = receipts.Receipt{ID: args.RequestID, BotID: args.BotID, Status: wire.NotDelivered}
		r, _, err = s.Receipts.Claim(r)
	}
	if err != nil {
		return nil, err
	} else if r.IsForAnother(args.BotID, args.TextHash) {
		return nil, errIDConflict
	}
	tracker := replyTracker{Service: s, botID: args.BotID, receipt: r}
	if args.TextHash != "" && args.WaitMS > 0 { // an ask, going on after its link broke
		tracker.onRest = s.markBusy(args.BotID)
		defer tracker.onRest()
	}
	req.leaveLine()
	return tracker.follow(ctx, args.Wait()), nil
}

// A delivery is a message that has been sent, now or by an earlier request.
type delivery struct {
	receipts.Receipt
	botName  string
	repeated bool
}

// deliver sends a message unless its id has been used. ask is nil for a plain send.
func (s *Service) deliver(ctx context.Context, req request, args *wire.SendArgs,
	ask *wire.AskArgs) (delivery, error) {
	ctx, cancel := context.WithDeadline(ctx, req.startBy)
	defer cancel()
	intent := receipts.Receipt{
		ID: cmp.Or(args.RequestID, req.ID), BotID: args.BotID,
		TextHash: gateway.TextHash(args.Message), Status: wire.OutcomeUnknown,
	}
	if earlier, used, err := s.Receipts.Find(intent.ID); used || err != nil {
		return delivery{Receipt: earlier, repeated: true}, cmp.Or(err, checkRepeat(earlier, intent))
	}
	v, err := s.visit(ctx, args.BotID)
	if err != nil {
		return delivery{}, err
	}
	defer v.leave()
	if ask != nil {
		if err := s.prepareAsk(ctx, v, ask, &intent); err != nil {
			return delivery{}, err
		}
	}

	// The receipt goes on disk first, so that no crash can lead to a second send.
	r, mine, err := s.Receipts.Claim(intent)
	if !mine {
		return delivery{Receipt: r, repeated: true}, cmp.Or(err, checkRepeat(r, intent))
	}
	// After a crash, only the receipt's time says how long the request may be on its
	// way. So the send begins soon after that time, or not at all.
	ctx, cancel = context.WithTimeout(ctx, time.Until(r.At.Add(receipts.SendWindow)))
	defer cancel()
	response, err := v.Send(ctx, args.BotID, args.Message, intent.ID)
	r.Status, r.Refused = wire.NotDelivered, wire.HasCode(err, wire.CodeSendsRefused)
	if err == nil {
		r.Status = wire.Accepted
		s.OnSend()
	} else if wire.AsError(err).MayHaveDelivered {
		r.Status, r.InFlightUntil = wire.OutcomeUnknown, time.Now().Add(receipts.StallLimit)
		if response.Failed {
			r.InFlightUntil = time.Now().Add(inFlightIfFailed)
		}
	}
	return delivery{Receipt: s.Receipts.Advance(r), botName: v.agent.Name}, err
}

// prepareAsk refuses a busy Bot, and notes in the receipt where its transcript ends.
func (s *Service) prepareAsk(ctx context.Context, v visit, ask *wire.AskArgs,
	r *receipts.Receipt) error {
	busy := func() bool { return v.Glance(ctx, v.agent).State() == wire.StateWorking }
	if !ask.Interrupt && (s.countAsks(ask.BotID, 0) > 0 || busy()) {
		return wire.Fail(wire.CodeBotBusy, "The Bot is working, and a message could abort that. Wait for it, or ask with interrupt.")
	}
	page, err := v.Tail(ctx, ask.BotID, 5, nil) // a few, since some kinds of entry are dropped
	r.AfterSeq, r.AfterMS = page.Newest().Seq, page.Newest().TimestampMS
	if wire.HasCode(err, wire.CodeOutputLimit) { // one huge entry must not block every ask
		return nil
	}
	return err
}

// checkRepeat decides what happens to a send whose id already has a receipt. It returns nil
// if the send can be reported as a repeat of the earlier one.
func checkRepeat(earlier, intent receipts.Receipt) error {
	switch {
	case earlier.IsForAnother(intent.BotID, intent.TextHash):
		return errIDConflict
	case earlier.Status == wire.NotDelivered:
		return wire.Fail(wire.CodeIDRetired, "That request_id was reported as not delivered, and so can never deliver. Send with a new one.")
	case earlier.TextHash == "":
		return &wire.Error{Code: wire.CodeIDConflict, MayHaveDelivered: true, Detail: "That request_id was used before, but its receipt is damaged. Check the message."}
	}
	return nil
}

// resolveDoubt asks the gateway about a delivery whose outcome is unknown. It takes
// deliver's error, and returns it corrected by what was learnt.
func (s *Service) resolveDoubt(ctx context.Context, req request, d *delivery, err error) error {
	anothersReceipt := d.repeated && err != nil
	if d.Status != wire.OutcomeUnknown || anothersReceipt {
		return err
	}
	req.leaveLine()
	tracker := replyTracker{Service: s, botID: d.BotID, receipt: d.Receipt}
	tracker.follow(ctx, 0)
	if d.Receipt = tracker.receipt; d.Status == wire.Accepted {
		return nil
	}
	if err == nil {
		err = wire.Fail(wire.CodeUnavailable, "An earlier send used that request_id, and the gateway did not confirm it.")
	}
	failure := wire.AsError(err)
	failure.MayHaveDelivered = d.Status == wire.OutcomeUnknown
	return failure
}

var errStaleQuestion = wire.Fail(wire.CodeQuestionStale, "That is not this Bot's open question: it was answered or passed over, or is another Bot's. Read the Bot again.")

// answer takes only the id of the question that is open now. Nothing else in a
// transcript has such an id, so no approval can be answered this way.
func (s *Service) answer(ctx context.Context, v visit, args *wire.AnswerArgs) (any, error) {
	page, err := v.Tail(ctx, args.BotID, wire.MaxEntries, nil)
	if err != nil {
		return nil, err
	}
	open := gateway.OpenQuestion(page.Entries)
	if open.Question == nil || open.Question.ID != args.QuestionID {
		return nil, errStaleQuestion
	}
	s.mu.Lock()
	s.answeredAt[args.BotID] = page.Newest().Fingerprint()
	s.mu.Unlock()
	accepted, err := v.Answer(ctx, args.BotID, open, args.Answer)
	if err == nil && !accepted {
		err = errStaleQuestion
	}
	return wire.Controlled{BotName: v.agent.Name}, err
}

func (s *Service) interrupt(ctx context.Context, v visit, args *wire.Target) (any, error) {
	hadRun, err := v.Interrupt(ctx, args.BotID)
	return wire.Controlled{BotName: v.agent.Name, HadActiveRun: hadRun}, err
}

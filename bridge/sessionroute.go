package bridge

import (
	"cmp"
	"context"
	"errors"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/wire"
)

// sessionRoute is a session, and the means to replace it. It never falls back
// to classic frames, so nothing written on a session can be repeated there.
type sessionRoute struct {
	client  *Client
	session *session
}

func (r sessionRoute) call(ctx context.Context, op string, args wire.Value, result any) error {
	started := time.Now()
	err := r.attempt(ctx, op, args, result)
	if _, broke := errors.AsType[brokenLink](err); broke && !bots.IsWrite(op) && !errors.Is(err, errNoAnswer) {
		left := wire.WaitLimitOf(args)
		*left = waitLimit(left.Wait() - time.Since(started))
		return r.attempt(ctx, op, args, result) // a look-up is safe to repeat
	}
	return err
}

func (r sessionRoute) attempt(ctx context.Context, op string, args wire.Value, result any) error {
	if r.session.usableFor(r.session.pairing) {
		return r.session.call(ctx, op, args, result)
	}
	if set, err := r.client.load(); err != nil || !set.pairing.Equal(r.session.pairing) {
		return errPairingChanged
	}
	next, err := r.client.reach(ctx, r.session.pairing)
	if err != nil {
		return err
	}
	defer next.release()
	renewed, ok := next.(sessionRoute)
	if !ok {
		return errSessionsGone
	}
	return renewed.session.call(ctx, op, args, result)
}

func (sessionRoute) release() {}

// recoveryLimit is how long a call waits for a broken link to come back.
const recoveryLimit = 10 * time.Second

// deliver makes a call whose args hold message. If the link breaks, it asks for
// the receipt, and returns that in place of a result. It never sends again.
func (r sessionRoute) deliver(ctx context.Context, op string, message *wire.SendArgs, args wire.Value, result any) (*wire.Outcome, error) {
	message.RequestID = cmp.Or(message.RequestID, wire.NewUUID())
	deadline, stamp := time.Now().Add(wire.WaitLimitOf(args).Wait()), r.session.now()
	err := r.call(ctx, op, args, result)
	if err == nil {
		return nil, nil
	}
	failure := wire.AsError(err)
	if !failure.MayHaveDelivered {
		failure.RequestID = "" // the gateway's own would be taken for a receipt's
		return nil, failure
	}
	failure.RequestID = message.RequestID
	if _, answered := errors.AsType[refusal](err); answered {
		return nil, failure
	}

	check := wire.CheckArgs{Target: message.Target, RequestID: message.RequestID, TextHash: gateway.TextHash(message.Message)}
	found, err := r.check(ctx, check, time.Now())
	switch {
	case err != nil && wire.AsError(err).Code == wire.CodeIDConflict:
		return nil, err
	case err != nil, found.Status == wire.OutcomeUnknown, found.Since.After(stamp):
		return nil, failure
	case found.Status == wire.NotDelivered:
		return nil, wire.Fail(failure.Code, failure.Detail+" The companion confirms that the message was not delivered, and never will be under this request_id.")
	case found.StopReason != wire.StopNoWait || !time.Now().Before(deadline):
		return &found, nil
	}
	// It is known to have arrived, whatever becomes of the rest of the wait.
	if later, err := r.check(ctx, check, deadline); err == nil {
		return &later, nil
	}
	found.StopReason = wire.StopInterrupted
	return &found, nil
}

// check asks about a message, waiting until deadline, through broken links.
func (r sessionRoute) check(ctx context.Context, args wire.CheckArgs, deadline time.Time) (wire.Outcome, error) {
	for giveUp := time.Now().Add(recoveryLimit); ; time.Sleep(reconnectPause) {
		var found wire.Outcome
		args.WaitLimit = waitLimit(time.Until(deadline))
		err := r.attempt(ctx, wire.OpCheck, &args, &found)
		if _, wasUp := errors.AsType[brokenLink](err); wasUp && time.Now().Before(deadline) {
			giveUp = time.Now().Add(recoveryLimit)
		}
		_, answered := errors.AsType[refusal](err)
		if err == nil || answered || err == errSessionsGone || errors.Is(err, errPairingChanged) || ctx.Err() != nil || time.Now().After(giveUp) {
			return found, err
		}
	}
}

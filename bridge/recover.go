package bridge

import (
	"cmp"
	"context"
	"errors"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/wire"
)

// recoveryLimit is how long a call waits for a broken link to come back.
const recoveryLimit = 10 * time.Second

// deliver makes a call whose args hold message. If the link breaks, it asks for
// the receipt, and returns that in place of a result. It never sends again.
func (r sessionRoute) deliver(ctx context.Context, op string, message *wire.SendArgs, args, result wire.Value) (*wire.Outcome, error) {
	message.RequestID = cmp.Or(message.RequestID, wire.NewUUID())
	deadline, stamp := time.Now().Add(wire.PatienceOf(args).Wait()), r.session.now()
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
		args.Patience = patience(time.Until(deadline))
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

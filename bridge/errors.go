package bridge

import (
	"context"
	"errors"
	"strings"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

var (
	errNoAnswer = wire.Fail(wire.CodeTimeout,
		"The companion did not answer in time. Check that the VM is awake.")
	errOffline = wire.Fail(wire.CodeUnavailable,
		"The companion is offline. In the VM, run `codex-grok-bridge start`, "+
			"or `connect` the first time. If it runs, the VM holds another pairing.")

	errMalformed = wire.Fail(wire.CodeInvalidResponse,
		"The answer was not a valid one from the paired companion. "+
			"Check the relay, and update both ends.")
	errLinkBroke = wire.Fail(wire.CodeUnavailable,
		"The connection to the relay broke. Check the relay and the network.")
	errOtherKey = wire.Fail(wire.CodeUnavailable,
		"The companion refused the request: it holds another key. Pair again.")
	errSessionRefused = wire.Fail(wire.CodeUnavailable,
		"The companion ended the session, since a message was late, lost or altered on the way. "+
			"Check the relay.")
	errSessionsGone = wire.Fail(wire.CodeUpgradeRequired,
		"The session ended, and the relay or the companion no longer offers one. "+
			"Update them, or call again for classic mode.")
	errPairingChanged = wire.Fail(wire.CodeConfigInvalid,
		"The pairing was changed or removed during the call.")
)

// offlineWithRoutinesError replaces errOffline for a user who has routine Bots. Such a
// user may run no companion on purpose and have mistyped a name, so it lists the names.
type offlineWithRoutinesError struct{ routines []string }

func (o offlineWithRoutinesError) Error() string { return o.Unwrap().Error() }

func (o offlineWithRoutinesError) Unwrap() error {
	return wire.Fail(errOffline.Code,
		"This is for the gateway's Bots, and their companion is offline. The routine Bots, "+
			"which need none and are not pinged, are: "+strings.Join(o.routines, ", ")+
			". If you meant one of those, check its spelling.")
}

func isOffline(err error) bool {
	_, ok := errors.AsType[offlineWithRoutinesError](err)
	return ok || err == errOffline
}

// A brokenLinkError is a failure of the connection, which a new session may cure.
type brokenLinkError struct{ error }

func (b brokenLinkError) Unwrap() error { return b.error }

// A companionError is a failure that the companion itself reported. It proves that the
// link works.
type companionError struct{ error }

func (e companionError) Unwrap() error { return e.error }

func isCompanionError(err error) bool {
	_, ok := errors.AsType[companionError](err)
	return ok
}

// contextError returns ctx.Err() as one of the bridge's errors, or nil if ctx is not
// done.
func contextError(ctx context.Context) error {
	switch {
	case ctx.Err() == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return errNoAnswer
	}
	return wire.Fail(wire.CodeCancelled, "The call was cancelled.")
}

// markUncertain is for the failure of a request that has already left this machine. If
// the request changes a Bot, it marks the failure MayHaveDelivered. Only the companion
// is trusted to say that a request had no effect; the relay is not.
func markUncertain(op, id string, err error) error {
	if !bots.IsWrite(op) {
		return err
	}
	failure := wire.AsError(err)
	failure.MayHaveDelivered = true
	if op == wire.OpSend {
		failure.RequestID = id
	}
	return failure
}

// fromCompanion wraps the failure in a companion's response as a companionError.
func fromCompanion(op, id string, failure *wire.Error) error {
	if failure.MayHaveDelivered {
		return companionError{markUncertain(op, id, failure)}
	}
	return companionError{failure}
}

// explainRejection returns the error for a companion that closed its socket because it
// could not accept a classic frame for op.
func explainRejection(op string) error {
	if bots.ClassicVersion(op) == 1 { // every companion knows that version
		return errOtherKey
	}
	return wire.Fail(wire.CodeUpgradeRequired,
		"The companion refused the request: it is too old, or holds another key. "+
			"Update it, or pair again.")
}

// explainClose turns a socket's read error into one that a user can act on. It returns
// ifRejected if the companion rejected what was sent.
func explainClose(err, ifRejected error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	if !ok {
		return errLinkBroke
	}
	switch closed.Code {
	case channel.ClosePeerUnavailable:
		return errOffline
	case channel.CloseReplaced:
		return wire.Fail(wire.CodeUnavailable,
			"Another client took over this pairing's channel. "+
				"Stop upstream's server, or any other machine with the same pairing.")
	case channel.CloseFull:
		return wire.Fail(wire.CodeUnavailable,
			"This pairing has its limit of 64 connections. "+
				"Close some tasks; an idle one hangs up after 5 minutes.")
	case channel.ClosePeerRejected:
		return ifRejected
	}
	return errLinkBroke
}

// explainClassic fills in the Detail of a failure, since a classic frame has no field
// for one.
func explainClassic(op string, failure *wire.Error) *wire.Error {
	// The companion sets a request id only if the failure came from the gateway.
	atGateway := failure.RequestID != ""
	failure.RequestID = plain.CleanName(failure.RequestID)
	switch code := failure.Code; {
	case code == wire.CodeBotNotFound:
		failure.Detail = wire.NoSuchBot().Detail
	case code == wire.CodeInvalidResponse && !atGateway:
		failure.Detail = "The companion refused the request as stale or repeated. " +
			"The usual cause is clock skew: the two machines must agree within 60 s."
	case code == wire.CodeInvalidResponse:
		failure.Detail = "The gateway's answer had an unknown shape. Update the companion."
	case code == wire.CodeConfigInvalid && op == wire.OpSend:
		failure.Detail = "The companion is read-only or could not record the send, " +
			"or the gateway failed a trust check. Run `codex-grok-bridge status` in the VM."
	case code == wire.CodeConfigInvalid:
		failure.Detail = "The gateway is down or failed a trust check. " +
			"Run `codex-grok-bridge probe` in the VM."
	case code == wire.CodeAuthFailed:
		failure.Detail = "The gateway rejected the companion's token. " +
			"Run `codex-grok-bridge probe` in the VM."
	case code == wire.CodeUpgradeRequired:
		failure.Detail = "The companion takes sessions only, and the relay offers none. " +
			"Update the relay, or restart the companion without --sessions-only."
	case code == wire.CodeRateLimited:
		failure.Detail = "The gateway is limiting requests. Wait before the next."
	case code == wire.CodeOutputLimit:
		failure.Detail = "The answer was over the gateway's limit of 2 MiB " +
			"or the frame's of 96 KiB. Ask for less."
	case code == wire.CodeUnavailable && !atGateway:
		failure.Detail = "The companion is busy with other requests. Wait a moment."
	default:
		failure.Detail = "The companion's call to the gateway failed. " +
			"Run `codex-grok-bridge probe` in the VM."
	}
	return failure
}

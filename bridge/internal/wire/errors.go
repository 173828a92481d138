package wire

import (
	"encoding/json"
	"errors"
	"slices"
)

// The twelve codes of the classic protocol.
const (
	CodeAuthFailed      = "AUTH_FAILED"
	CodeBotNotFound     = "BOT_NOT_FOUND"
	CodeCancelled       = "CANCELLED"
	CodeConfigInvalid   = "CONFIG_INVALID"
	CodeGatewayRejected = "GATEWAY_REJECTED"
	CodeInvalidResponse = "INVALID_RESPONSE"
	CodeOutputLimit     = "OUTPUT_LIMIT"
	CodeRateLimited     = "RATE_LIMITED"
	CodeRosterChanged   = "ROSTER_CHANGED"
	CodeTimeout         = "TIMEOUT"
	CodeUnavailable     = "UNAVAILABLE"
	CodeUpgradeRequired = "UPGRADE_REQUIRED"
)

// Codes that a classic frame cannot carry.
const (
	CodeBotBusy       = "BOT_BUSY"
	CodeInvalidInput  = "INVALID_INPUT"
	CodeIDConflict    = "REQUEST_ID_CONFLICT"
	CodeIDRetired     = "REQUEST_ID_RETIRED"
	CodeQuestionStale = "QUESTION_STALE"
	CodeReceiptsFull  = "RECEIPTS_FULL"
	CodeSendsRefused  = "SENDS_REFUSED"
	CodeBusy          = "BUSY"
	CodeNotPermitted  = "NOT_PERMITTED"
	CodeStaleRequest  = "STALE_REQUEST"
)

// IsClassicCode reports whether a classic frame can carry code.
func IsClassicCode(code string) bool {
	return slices.Contains([]string{
		CodeAuthFailed, CodeBotNotFound, CodeCancelled, CodeConfigInvalid,
		CodeGatewayRejected, CodeInvalidResponse, CodeOutputLimit, CodeRateLimited,
		CodeRosterChanged, CodeTimeout, CodeUnavailable, CodeUpgradeRequired,
	}, code)
}

// An Error is a failed operation.
type Error struct {
	Code string `json:"code"`
	// MayHaveDelivered is set once a message may have reached a Bot. Such a
	// send has an unknown outcome; it has not failed.
	MayHaveDelivered bool   `json:"delivery_may_have_occurred"`
	RequestID        string `json:"request_id,omitzero"`
	// Detail is the cause and the next step, in our own words only: no token,
	// address or text from elsewhere. Classic frames have no room for it.
	Detail string `json:"detail,omitzero"`
	// Withdrawn is set for mail that started no run and was taken back. Only the
	// relay vouches for that, so it is neither in doubt nor certainly undelivered.
	Withdrawn bool `json:"-"`
	// Repeatable is set for mail in doubt that a repeat with the same id finishes.
	Repeatable bool `json:"-"`
}

// UnmarshalJSON never reads a missing delivery flag as "not delivered".
func (e *Error) UnmarshalJSON(data []byte) error {
	type fields Error
	e.MayHaveDelivered = true
	return json.Unmarshal(data, (*fields)(e))
}

func (e *Error) Error() string {
	text := "[" + e.Code + "] " + e.Detail
	if e.RequestID != "" {
		text += " Request ID: " + e.RequestID + "."
	}
	if e.Repeatable {
		text += " The outcome is unknown, so do not send it under another id."
	} else if e.MayHaveDelivered {
		text += " The outcome is unknown: the message may have been delivered, so do not send it again."
	}
	return text
}

// Fail returns an Error from before anything was sent.
func Fail(code, detail string) *Error { return &Error{Code: code, Detail: detail} }

// AsError returns a copy of the Error in err. Any other error's text is
// dropped, since it may hold a path or an address.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return new(*e)
	}
	return Fail(CodeUnavailable, "The operation failed unexpectedly.")
}

// HasCode reports whether err is an Error with that code.
func HasCode(err error, code string) bool { return err != nil && AsError(err).Code == code }

// NoSuchBot is the one answer for an id that is unknown, a group's, or hidden.
func NoSuchBot() *Error {
	return Fail(CodeBotNotFound, "No Bot has that id. List the Bots, and use an exact id, not a name.")
}

// RefusedSend is the error of a gateway that takes no writes from inside the VM.
func RefusedSend() *Error {
	return Fail(CodeSendsRefused, "The gateway refuses messages from inside the VM, so nothing was sent. Reach the Bot through a routine instead: set one up with `codex-grok-mcp bots add`. Reading may still work.")
}

// Describe gives an error's code and cause alone, without the id of the gateway
// request, which is different every time.
func Describe(err error) string {
	failure := AsError(err)
	return "[" + failure.Code + "] " + failure.Detail
}

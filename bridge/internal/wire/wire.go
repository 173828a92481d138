// Package wire defines what the workstation and the companion say to each other.
// docs/protocol.md is the same in prose.
//
// The workstation sends a Request and the companion answers with one Response. In a
// classic frame, which is upstream's, each operation has a version of its own and exact
// keys throughout. On a session all have SessionVersion, and results may gain keys.
//
// The companion checks each request with Decode and DecodeArgs, and package bots says
// what each operation does. The workstation checks each result (results.go) with
// package verify.
package wire

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
)

// Limits of the protocol.
const (
	MaxIDChars       = 512
	MaxBots          = 500
	MaxEntries       = 50
	MaxTextBytes     = 16384
	MaxSnapshotBytes = 65536
	MaxUint          = 1<<53 - 1

	// MaxSkewMS is how far a request's stamp may be from the companion's clock.
	MaxSkewMS = 60_000
)

// MaxWait is the longest that a request may ask the companion to wait.
const MaxWait = 30 * time.Minute

// SessionVersion is the "v" of everything on a session.
const SessionVersion = 5

// Operations that a classic frame can carry too.
const (
	OpList   = "list_bots"
	OpSend   = "send_message"
	OpRead   = "read_bot"
	OpStatus = "status"
)

// Operations that need a session.
const (
	OpAsk       = "ask_bot"
	OpCheck     = "check_message"
	OpReceipts  = "list_receipts"
	OpWait      = "wait_for_bot"
	OpAnswer    = "answer_question"
	OpInterrupt = "interrupt_bot"
)

// OpCancel asks the companion to stop work on a request. It has no response.
const OpCancel = "cancel"

// Greeting is the payload of the companion's half of the handshake.
type Greeting struct {
	NowMS int64 `json:"now_ms"`
}

// A Request asks for one operation.
type Request struct {
	V          int             `json:"v"`
	ID         string          `json:"id"`
	IssuedAtMS int64           `json:"issued_at_ms"`
	Op         string          `json:"op"`
	Args       json.RawMessage `json:"args"`
}

func (r *Request) check() bool { return r.V > 0 && plain.ValidUUID(r.ID) && IsUint(&r.IssuedAtMS) }

// A Response has Op and Result, or Error.
type Response struct {
	V      int             `json:"v"`
	ID     string          `json:"id"`
	Op     string          `json:"op,omitzero"`
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitzero"`
	Error  *Error          `json:"error,omitzero"`
}

// Answer builds the response to req. A classic one keeps to upstream's fields
// and codes.
func (req Request) Answer(result any, err error) Response {
	if err == nil {
		return Response{V: req.V, ID: req.ID, Op: req.Op, OK: true, Result: plain.Marshal(result)}
	}
	failure := AsError(err)
	if req.V < SessionVersion {
		failure.Detail = ""
		if !IsClassicCode(failure.Code) {
			nearest := map[string]string{CodeBusy: CodeUnavailable, CodeSendsRefused: CodeGatewayRejected}
			failure.Code = cmp.Or(nearest[failure.Code], CodeConfigInvalid)
		}
	}
	return Response{V: req.V, ID: req.ID, Error: failure}
}

// A Value is a request or its arguments.
type Value interface {
	// check trims what the protocol trims, and reports whether the rest holds.
	check() bool
}

// Decode reads v from data, with exact keys, and checks it.
func Decode(data []byte, v Value) error {
	if plain.UnmarshalExact(data, v) != nil || !v.check() {
		return plain.ErrMalformed
	}
	return nil
}

// DecodeArgs reads the arguments of a request from a session. args is nil for an
// unknown operation. Keys are exact, since ignoring one could do what was not asked for.
func (req Request) DecodeArgs(args Value) error {
	if req.V != SessionVersion || args == nil || plain.UnmarshalExact(req.Args, args) != nil {
		return Fail(CodeUpgradeRequired, "The companion does not know this operation or one of its arguments. Update the companion.")
	} else if !args.check() {
		return Fail(CodeInvalidInput, "An argument is blank or out of range. Correct it.")
	}
	return nil
}

// NoArgs is the arguments of OpList and OpStatus.
type NoArgs struct{}

func (*NoArgs) check() bool { return true }

// Target names a Bot. It is in the arguments of every operation on one, and is
// all those of OpReceipts and OpInterrupt.
type Target struct {
	BotID string `json:"bot_id"`
}

// Bot returns the id.
func (t *Target) Bot() string { return t.BotID }

func (t *Target) check() bool {
	t.BotID = plain.Trim(t.BotID)
	return ValidID(t.BotID)
}

// WaitLimit is in the arguments of every operation that can wait.
type WaitLimit struct {
	WaitMS int64 `json:"wait_ms"`
}

func (p *WaitLimit) waitLimit() *WaitLimit { return p }

// Wait is WaitMS as a duration.
func (p *WaitLimit) Wait() time.Duration { return time.Duration(p.WaitMS) * time.Millisecond }

func (p *WaitLimit) check() bool { return 0 <= p.WaitMS && p.WaitMS <= MaxWait.Milliseconds() }

// WaitLimitOf returns the WaitLimit in args, or a zero one.
func WaitLimitOf(args Value) *WaitLimit {
	if waiter, ok := args.(interface{ waitLimit() *WaitLimit }); ok {
		return waiter.waitLimit()
	}
	return new(WaitLimit)
}

// SendArgs is the arguments of OpSend.
type SendArgs struct {
	Target
	Message string `json:"message"`
	// RequestID names the receipt, on a session only. By default the request's id does.
	RequestID string `json:"request_id,omitzero"`
}

func (a *SendArgs) check() bool {
	return a.Target.check() && plain.ValidMessage(a.Message) &&
		(a.RequestID == "" || receiptID(&a.RequestID))
}

// ReadArgs is the arguments of OpRead.
type ReadArgs struct {
	Target
	Limit          int    `json:"limit"`
	BeforeSequence *int64 `json:"before_sequence,omitzero"`
	RestCursor     string `json:"rest_cursor,omitzero"` // on a session only
}

func (a *ReadArgs) check() bool {
	return a.Target.check() && 1 <= a.Limit && a.Limit <= MaxEntries && IsUint(a.BeforeSequence)
}

// RestPrefix starts every rest cursor, and no other kind.
const RestPrefix = "rest."

// AskArgs is the arguments of OpAsk.
type AskArgs struct {
	SendArgs
	WaitLimit
	Interrupt bool `json:"interrupt"`
}

func (a *AskArgs) check() bool { return a.SendArgs.check() && a.WaitLimit.check() }

// CheckArgs is the arguments of OpCheck.
type CheckArgs struct {
	Target
	WaitLimit
	RequestID string `json:"request_id"`
	// TextHash is given by a sender whose link broke, so that it cannot be handed
	// the receipt of another message under the same id.
	TextHash string `json:"text_hash,omitzero"`
}

func (a *CheckArgs) check() bool {
	return a.Target.check() && a.WaitLimit.check() && receiptID(&a.RequestID)
}

// WaitArgs is the arguments of OpWait.
type WaitArgs struct {
	ReadArgs
	WaitLimit
}

func (a *WaitArgs) check() bool { return a.ReadArgs.check() && a.WaitLimit.check() }

// AnswerArgs is the arguments of OpAnswer.
type AnswerArgs struct {
	Target
	QuestionID string `json:"question_id"`
	Answer     string `json:"answer"`
}

func (a *AnswerArgs) check() bool {
	return a.Target.check() && ValidID(a.QuestionID) && plain.ValidMessage(a.Answer)
}

// CancelArgs is the arguments of OpCancel.
type CancelArgs struct {
	ID string `json:"id"`
}

func (a *CancelArgs) check() bool { return plain.ValidUUID(a.ID) }

// receiptID checks an id, and gives it its one spelling.
func receiptID(id *string) bool {
	*id = strings.ToLower(*id)
	return plain.ValidUUID(*id)
}

package wire

import (
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
)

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

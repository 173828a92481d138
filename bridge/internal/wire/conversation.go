package wire

import (
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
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

// MaxWait is the longest that a request may ask the companion to wait.
const MaxWait = 30 * time.Minute

// Target names a Bot. It is in the arguments of every operation on one, and is
// all those of OpReceipts and OpInterrupt.
type Target struct {
	BotID string `json:"bot_id"`
}

// Bot returns the id.
func (t *Target) Bot() string { return t.BotID }

func (t *Target) check() bool { return trimID(&t.BotID) }

// Patience is in the arguments of every operation that can wait.
type Patience struct {
	WaitMS int64 `json:"wait_ms"`
}

func (p *Patience) patience() *Patience { return p }

// Wait is WaitMS as a duration.
func (p *Patience) Wait() time.Duration { return time.Duration(p.WaitMS) * time.Millisecond }

func (p *Patience) check() bool { return 0 <= p.WaitMS && p.WaitMS <= MaxWait.Milliseconds() }

// PatienceOf returns the Patience in args, or a zero one.
func PatienceOf(args Value) *Patience {
	if waiter, ok := args.(interface{ patience() *Patience }); ok {
		return waiter.patience()
	}
	return new(Patience)
}

// receiptID checks an id, and gives it its one spelling.
func receiptID(id *string) bool {
	*id = strings.ToLower(*id)
	return plain.ValidUUID(*id)
}

// AskArgs is the arguments of OpAsk.
type AskArgs struct {
	SendArgs
	Patience
	Interrupt bool `json:"interrupt"`
}

func (a *AskArgs) check() bool { return a.SendArgs.check() && a.Patience.check() }

// CheckArgs is the arguments of OpCheck.
type CheckArgs struct {
	Target
	Patience
	RequestID string `json:"request_id"`
	// TextHash is given by a sender whose link broke, so that it cannot be handed
	// the receipt of another message under the same id.
	TextHash string `json:"text_hash,omitzero"`
}

func (a *CheckArgs) check() bool {
	return a.Target.check() && a.Patience.check() && receiptID(&a.RequestID)
}

// WaitArgs is the arguments of OpWait.
type WaitArgs struct {
	ReadArgs
	Patience
}

func (a *WaitArgs) check() bool { return a.ReadArgs.check() && a.Patience.check() }

// AnswerArgs is the arguments of OpAnswer.
type AnswerArgs struct {
	Target
	QuestionID string `json:"question_id"`
	Answer     string `json:"answer"`
}

func (a *AnswerArgs) check() bool {
	return a.Target.check() && ValidID(a.QuestionID) && plain.ValidMessage(a.Answer)
}

// What is known of a message.
const (
	NotDelivered   = "not_delivered"
	OutcomeUnknown = "outcome_unknown"
	Accepted       = "accepted" // by the gateway
	Observed       = "observed" // in the transcript
	Replied        = "replied"
)

// How messages are tied to the one that was sent.
const (
	ByRequestID  = "request_id"    // the gateway linked them
	AfterMessage = "after_message" // they follow it, with nobody else's in between
	NotClaimed   = "not_claimed"
)

// Why a wait ended, beside StateIdle and StateAwaitingUser.
const (
	StopSettled     = "settled"
	StopQuestion    = "question"
	StopApproval    = "awaiting_approval"
	StopOvertaken   = "overtaken" // a later message began another turn
	StopNoReply     = "no_reply"  // the Bot worked, and came to rest without a word
	StopTimeout     = "timeout"
	StopInterrupted = "interrupted" // the companion is stopping
	StopNoWait      = "no_wait"
)

// Fate is what became of one message.
type Fate struct {
	RequestID   string `json:"request_id"`
	Status      string `json:"status" enum:"not_delivered,outcome_unknown,accepted,observed,replied"`
	Correlation string `json:"correlation" enum:"request_id,after_message,not_claimed"`
	StopReason  string `json:"stop_reason" enum:"settled,question,awaiting_approval,overtaken,no_reply,timeout,interrupted,no_wait"`
	// OtherMessages counts what the Bot has said since that is not in the reply.
	OtherMessages int `json:"other_message_count"`
	// Since is set for an id that the companion never saw: it vouches for
	// nothing earlier.
	Since time.Time `json:"since,omitzero"`
	// Warning says why the gateway could not be consulted.
	Warning string `json:"warning,omitzero"`
}

// Outcome is the result of OpAsk and OpCheck. Its messages are the reply.
type Outcome struct {
	Fate
	Snapshot
}

func (o *Outcome) check() bool {
	return o.Snapshot.check() && plain.ValidUUID(o.RequestID) && ValidTime(o.Since) &&
		slices.Contains([]string{NotDelivered, OutcomeUnknown, Accepted, Observed, Replied}, o.Status)
}

// Waited is the result of OpWait.
type Waited struct {
	Snapshot
	ObservedWorking bool `json:"observed_working"`
	Observations    int  `json:"observations"`
}

// EndOfWait is why a wait that ends with this snapshot does so.
func (s Snapshot) EndOfWait() string {
	if s.Needs != (Needs{}) && s.AwaitingUser != nil && *s.AwaitingUser {
		return StateAwaitingUser // even if it is running meanwhile
	} else if state := s.State(); state == StateIdle || state == StateAwaitingUser {
		return state
	}
	return StopTimeout
}

// A Receipt is the companion's own record of a send.
type Receipt struct {
	RequestID string    `json:"request_id"`
	At        time.Time `json:"at"`
	Status    string    `json:"status" enum:"not_delivered,outcome_unknown,accepted"`
}

// Receipts is the result of OpReceipts: the newest, newest first.
type Receipts struct {
	Receipts []Receipt `json:"receipts"`
	Since    time.Time `json:"since"`
}

func (r *Receipts) check() bool {
	return r.Receipts != nil && ValidTime(r.Since) && !slices.ContainsFunc(r.Receipts, func(r Receipt) bool { return !ValidTime(r.At) })
}

// A Question is a choice that a Bot has put to its user. One without an ID can
// be answered only by a message.
type Question struct {
	ID      string   `json:"question_id,omitzero"`
	Prompt  string   `json:"prompt"`
	Options []string `json:"options"`
}

// Controlled is the result of OpAnswer and OpInterrupt.
type Controlled struct {
	BotName      string `json:"bot_name"`
	HadActiveRun *bool  `json:"had_active_run,omitzero"`
}

func (*Controlled) check() bool { return true }

package wire

import (
	"slices"
	"time"
)

// Roster is the result of OpList.
type Roster struct {
	Bots []Bot `json:"bots"`
}

// A Bot is a persistent agent that is not a group room.
type Bot struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	IsRunning *bool  `json:"is_running"`
	// Via is "routine" for a Bot that is reached by mail. No companion sets it.
	Via string `json:"via,omitzero" enum:"routine"`
}

// Sent is the result of OpSend.
type Sent struct {
	Accepted  bool   `json:"accepted"`
	RequestID string `json:"request_id"`
	BotName   string `json:"bot_name,omitzero"` // on a session only, like the next
	Repeated  bool   `json:"repeated,omitzero"`
}

// Activity is what a Bot is doing. Nil means that the gateway did not say.
type Activity struct {
	IsRunning    *bool  `json:"is_running"`
	IsComposing  *bool  `json:"is_composing"`
	AwaitingUser *bool  `json:"awaiting_user"`
	AsyncTasks   *int64 `json:"async_task_count"`
	Subagents    *int64 `json:"running_subagent_count"`
}

// The values of Activity.State.
const (
	StateWorking      = "working"
	StateAwaitingUser = "awaiting_user"
	StateIdle         = "idle"
	StateUnknown      = "unknown"
)

// State sums the activity up. A Bot is idle only if every sign says so.
func (a Activity) State() string {
	yes := func(flag *bool) bool { return flag != nil && *flag }
	some := func(count *int64) bool { return count != nil && *count > 0 }
	switch {
	case yes(a.IsRunning) || yes(a.IsComposing) || some(a.AsyncTasks) || some(a.Subagents):
		return StateWorking
	case yes(a.AwaitingUser):
		return StateAwaitingUser
	case a.IsRunning != nil && a.IsComposing != nil && a.AwaitingUser != nil &&
		a.AsyncTasks != nil && a.Subagents != nil:
		return StateIdle
	}
	return StateUnknown
}

// Snapshot is the result of OpRead.
type Snapshot struct {
	BotID   string `json:"bot_id"`
	BotName string `json:"bot_name,omitzero"`
	Activity
	Needs
	NonText
	Messages           []Message `json:"messages"` // oldest first
	NextBeforeSequence *int64    `json:"next_before_sequence"`
	Truncated          bool      `json:"truncated"`
}

// Classic returns the snapshot with only upstream's fields.
func (s Snapshot) Classic() Snapshot {
	s.BotName, s.Needs, s.NonText = "", Needs{}, NonText{}
	s.Messages = slices.Clone(s.Messages)
	for i := range s.Messages {
		s.Messages[i].RestCursor = ""
	}
	return s
}

// Needs is what a Bot is waiting to get from a person.
type Needs struct {
	Question *Question `json:"question,omitzero"`
	// Approval is the kind of prompt, which the bridge can never answer.
	Approval string `json:"awaiting_approval,omitzero"`
}

// NonText names the entries of a Bot's that no Message can show.
type NonText struct {
	// Attachments are the names of files, which stay in the Bot's app.
	Attachments []string `json:"attachments,omitzero"`
	// UnknownKinds are the kinds of entry or card that this version cannot read.
	UnknownKinds []string `json:"unknown_kinds,omitzero"`
}

// A Message is the text of one transcript entry.
type Message struct {
	Speaker     string `json:"speaker"` // user, bot or peer
	Text        string `json:"text"`
	TimestampMS *int64 `json:"timestamp_ms"`
	// RestCursor reads on from the ellipsis that ends a cut text.
	RestCursor string `json:"rest_cursor,omitzero"`
}

// SendsRefused is among a companion's capabilities while its latest send was refused
// with CodeSendsRefused. Upstream's status has no other place for that.
const SendsRefused = "sends_refused"

// Status is the result of OpStatus.
type Status struct {
	CompanionVersion string   `json:"companion_version"`
	ProtocolVersions []int    `json:"supported_protocol_versions"`
	Capabilities     []string `json:"capabilities"`
	GatewayHealthy   bool     `json:"gateway_healthy"`
	GatewayBusy      bool     `json:"gateway_busy"`
	BotCount         int      `json:"non_group_bot_count"`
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
	// Warning is the error of a gateway that could not be consulted, with its code in
	// brackets, or else says that the turn has entries of an unknown kind.
	Warning string `json:"warning,omitzero"`
}

// Outcome is the result of OpAsk and OpCheck. Its messages are the reply.
type Outcome struct {
	Fate
	Snapshot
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

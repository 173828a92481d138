// Package wire defines what the workstation and the companion say to each
// other, and checks everything that arrives. docs/protocol.md is the same in
// prose.
//
// The workstation sends a Request and the companion answers with one Response.
// In a classic frame each operation has a version of its own, and exact keys
// throughout. On a session all have SessionVersion, and results may grow.
package wire

import (
	"encoding/json"
	"slices"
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

// Operations.
const (
	OpList   = "list_bots"
	OpSend   = "send_message"
	OpRead   = "read_bot"
	OpStatus = "status"
)

// ClassicVersion returns the "v" that op has in a classic frame, or 0.
func ClassicVersion(op string) int {
	switch op {
	case OpList, OpSend:
		return 1
	case OpRead:
		return 2
	case OpStatus:
		return 3
	}
	return 0
}

// Changes reports whether op does something to a Bot, and so must never be
// repeated unasked.
func Changes(op string) bool {
	return op == OpSend || op == OpAsk || op == OpAnswer || op == OpInterrupt
}

// A Request asks for one operation.
type Request struct {
	V          int             `json:"v"`
	ID         string          `json:"id"`
	IssuedAtMS int64           `json:"issued_at_ms"`
	Op         string          `json:"op"`
	Args       json.RawMessage `json:"args"`
}

// A Response has Op and Result, or Error.
type Response struct {
	V      int             `json:"v"`
	ID     string          `json:"id"`
	Op     string          `json:"op,omitzero"`
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitzero"`
	Error  *Error          `json:"error,omitzero"`
}

// NoArgs is the arguments of OpList and OpStatus.
type NoArgs struct{}

// SendArgs is the arguments of OpSend.
type SendArgs struct {
	Target
	Message string `json:"message"`
	// RequestID names the receipt, on a session only. By default the request's id does.
	RequestID string `json:"request_id,omitzero"`
}

// ReadArgs is the arguments of OpRead.
type ReadArgs struct {
	Target
	Limit          int    `json:"limit"`
	BeforeSequence *int64 `json:"before_sequence,omitzero"`
	RestCursor     string `json:"rest_cursor,omitzero"` // on a session only
}

// RestPrefix starts every rest cursor, and no other kind.
const RestPrefix = "rest."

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
	case a.IsRunning != nil && a.IsComposing != nil && a.AwaitingUser != nil && a.AsyncTasks != nil && a.Subagents != nil:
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

// Status is the result of OpStatus.
type Status struct {
	CompanionVersion string   `json:"companion_version"`
	ProtocolVersions []int    `json:"supported_protocol_versions"`
	Capabilities     []string `json:"capabilities"`
	GatewayHealthy   bool     `json:"gateway_healthy"`
	GatewayBusy      bool     `json:"gateway_busy"`
	BotCount         int      `json:"non_group_bot_count"`
}

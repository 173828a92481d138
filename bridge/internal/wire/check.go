package wire

import (
	"regexp"
	"slices"

	"codex-grok-mcp/bridge/internal/plain"
)

// A Value is the arguments or the result of an operation.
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

// ParseClassicRequest reads the plaintext of a classic frame. The arguments
// come back as a pointer to their type.
func ParseClassicRequest(data []byte) (Request, Value, error) {
	var req Request
	if Decode(data, &req) != nil || req.V != ClassicVersion(req.Op) {
		return req, nil, plain.ErrMalformed
	}
	args := newArgs(req.Op)
	err := Decode(req.Args, args)
	if send, ok := args.(*SendArgs); ok && send.RequestID != "" {
		err = plain.ErrMalformed
	} else if read, ok := args.(*ReadArgs); ok && read.RestCursor != "" {
		err = plain.ErrMalformed
	}
	return req, args, err
}

// newArgs returns nil for an unknown operation.
func newArgs(op string) Value {
	switch op {
	case OpList, OpStatus:
		return new(NoArgs)
	case OpSend:
		return new(SendArgs)
	case OpRead:
		return new(ReadArgs)
	case OpAsk:
		return new(AskArgs)
	case OpCheck:
		return new(CheckArgs)
	case OpWait:
		return new(WaitArgs)
	case OpAnswer:
		return new(AnswerArgs)
	case OpReceipts, OpInterrupt:
		return new(Target)
	case OpCancel:
		return new(CancelArgs)
	}
	return nil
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
		if failure.Code == CodeBusy {
			failure.Code = CodeUnavailable
		} else if !isClassicCode(failure.Code) {
			failure.Code = CodeConfigInvalid
		}
	}
	return Response{V: req.V, ID: req.ID, Error: failure}
}

func isUint(n *int64) bool { return n == nil || 0 <= *n && *n <= MaxUint }

func trimID(id *string) bool {
	*id = plain.Trim(*id)
	return ValidID(*id)
}

func (r *Request) check() bool { return r.V > 0 && plain.ValidUUID(r.ID) && isUint(&r.IssuedAtMS) }

func (r *Response) check() bool {
	if r.OK {
		return r.Op != "" && r.Result != nil && r.Error == nil
	}
	if r.Op != "" || r.Result != nil || r.Error == nil || r.Error.RequestID != "" && !ValidID(r.Error.RequestID) {
		return false
	}
	if r.V < SessionVersion {
		return isClassicCode(r.Error.Code) && r.Error.Detail == ""
	}
	return regexp.MustCompile(`^[A-Z_]{1,64}$`).MatchString(r.Error.Code) && len(r.Error.Detail) <= 1024
}

func (*NoArgs) check() bool { return true }

func (a *SendArgs) check() bool {
	return a.Target.check() && plain.ValidMessage(a.Message) && (a.RequestID == "" || receiptID(&a.RequestID))
}

func (a *ReadArgs) check() bool {
	return a.Target.check() && 1 <= a.Limit && a.Limit <= MaxEntries && isUint(a.BeforeSequence)
}

func (r *Roster) check() bool { return r.Bots != nil && len(r.Bots) <= MaxBots }

func (s *Sent) check() bool { return s.Accepted && ValidID(s.RequestID) }

func (s *Snapshot) check() bool {
	return trimID(&s.BotID) && isUint(s.AsyncTasks) && isUint(s.Subagents) && isUint(s.NextBeforeSequence) &&
		validMessages(s.Messages)
}

func validMessages(messages []Message) bool {
	return messages != nil && len(messages) <= MaxEntries && !slices.ContainsFunc(messages, func(m Message) bool {
		return m.Speaker != "user" && m.Speaker != "bot" && m.Speaker != "peer" ||
			plain.Trim(m.Text) == "" || len(m.Text) > MaxTextBytes || m.Text != plain.CleanText(m.Text) || !isUint(m.TimestampMS)
	})
}

func (s *Status) check() bool {
	version, name := regexp.MustCompile(`^[0-9A-Za-z.+-]{1,64}$`), regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)
	return version.MatchString(s.CompanionVersion) && 0 <= s.BotCount && s.BotCount <= MaxBots &&
		1 <= len(s.ProtocolVersions) && len(s.ProtocolVersions) <= 16 && slices.IsSorted(s.ProtocolVersions) &&
		1 <= len(s.Capabilities) && len(s.Capabilities) <= 16 &&
		!slices.ContainsFunc(s.Capabilities, func(c string) bool { return !name.MatchString(c) })
}

package wire

import (
	"encoding/json"

	"codex-grok-mcp/bridge/internal/plain"
)

// SessionVersion is the "v" of everything on a session.
const SessionVersion = 5

// OpCancel asks the companion to stop work on a request. It has no response.
const OpCancel = "cancel"

// CancelArgs is the arguments of OpCancel.
type CancelArgs struct {
	ID string `json:"id"`
}

func (a *CancelArgs) check() bool { return plain.ValidUUID(a.ID) }

// Greeting is the payload of the companion's half of the handshake.
type Greeting struct {
	NowMS int64 `json:"now_ms"`
}

func (g *Greeting) check() bool { return g.NowMS > 0 && isUint(&g.NowMS) }

// SessionArgs returns a pointer to the arguments of a request from a session.
// Their keys are exact, since ignoring one could do what was not asked for.
func (req Request) SessionArgs() (Value, error) {
	args := newArgs(req.Op)
	if req.V != SessionVersion || args == nil || plain.UnmarshalExact(req.Args, args) != nil {
		return nil, Fail(CodeUpgradeRequired, "The companion does not know this operation or one of its arguments. Update the companion.")
	} else if !args.check() {
		return nil, Fail(CodeInvalidInput, "An argument is blank or out of range. Correct it.")
	}
	return args, nil
}

// DecodeLenient is Decode for what a companion says on a session, where a newer
// one may add keys.
func DecodeLenient(data []byte, v Value) error {
	if json.Unmarshal(data, v) != nil || !v.check() {
		return plain.ErrMalformed
	}
	return nil
}

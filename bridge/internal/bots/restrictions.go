package bots

import (
	"errors"
	"slices"

	"codex-grok-mcp/bridge/internal/wire"
)

// Restrictions are the limits that the VM's operator sets on the bridge. They
// do not limit the Bots: one that can be messaged can be asked to lift them.
type Restrictions struct {
	ReadOnly bool `json:"read_only"`
	// Bots are the only ones that exist for the bridge. Nil means all.
	Bots []string `json:"bots"`
	// SessionsOnly refuses classic frames, which lack forward secrecy.
	SessionsOnly bool `json:"sessions_only,omitzero"`
	// AllowControl lifts the one restriction that holds by default.
	AllowControl bool `json:"allow_control,omitzero"`
}

// permit is asked before every operation. botID is empty if it is about none.
func (r Restrictions) permit(op, botID string) error {
	switch {
	case r.ReadOnly && wire.Changes(op):
		return wire.Fail(wire.CodeNotPermitted, "The VM's operator made the companion read-only.")
	case !r.AllowControl && (op == wire.OpAnswer || op == wire.OpInterrupt):
		return wire.Fail(wire.CodeNotPermitted, "The VM's operator has not allowed control. They can, with `codex-grok-bridge restart --allow-control`.")
	case botID != "" && !r.shows(botID):
		return wire.NoSuchBot()
	}
	return nil
}

func (r Restrictions) shows(botID string) bool {
	return r.Bots == nil || slices.Contains(r.Bots, botID)
}

// Narrow adds the flags given on a command line to saved ones. AllowControl is
// the only one that can widen them.
func (r Restrictions) Narrow(given Restrictions) (Restrictions, error) {
	if slices.ContainsFunc(given.Bots, func(id string) bool { return !r.shows(id) }) {
		return r, errors.New("--bot names a Bot outside the saved list. To widen it, add --reset and give every restriction that should hold.")
	}
	if given.Bots != nil {
		r.Bots = given.Bots
	}
	r.ReadOnly = r.ReadOnly || given.ReadOnly
	r.AllowControl = r.AllowControl || given.AllowControl
	r.SessionsOnly = r.SessionsOnly || given.SessionsOnly
	return r, nil
}

package bots

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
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
func (r Restrictions) permit(needs access, botID string) error {
	switch {
	case r.ReadOnly && needs <= writeAccess:
		return wire.Fail(wire.CodeNotPermitted, "The VM's operator made the companion read-only.")
	case !r.AllowControl && needs == controlAccess:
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

const restrictionsVersion = 1

func restrictionsPath(dir string) string { return filepath.Join(dir, "restrictions.json") }

// LoadRestrictions fails on a file that it does not wholly understand, since
// ignoring a key could drop a restriction.
func LoadRestrictions(dir string) (r Restrictions, err error) {
	data, err := private.Read(restrictionsPath(dir), 1<<20)
	if err == nil {
		err = r.decode(bytes.TrimPrefix(data, []byte("\uFEFF")))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Restrictions{}, errors.New(restrictionsPath(dir) + " cannot be used (" + private.Cause(err) + "). Add --reset and give every restriction that should hold.")
	}
	return r, nil
}

// decode reads the file key by key. json.Unmarshal would let a key pass that is
// missing, repeated, null or in another case, and each could turn a restriction off.
func (r *Restrictions) decode(data []byte) error {
	if err := json.Unmarshal(data, new(map[string]any)); err != nil {
		return errors.New("it is not a JSON object: " + err.Error())
	}
	var version int
	unread := map[json.Token]any{
		"version": &version, "read_only": &r.ReadOnly, "bots": &r.Bots,
		"sessions_only": &r.SessionsOnly, "allow_control": &r.AllowControl,
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for decoder.Token(); decoder.More(); { // the syntax is known to be sound
		var value json.RawMessage
		key, _ := decoder.Token()
		decoder.Decode(&value)
		if json.Unmarshal(value, unread[key]) != nil || string(value) == "null" && key != "bots" {
			return fmt.Errorf("the key %q is unknown, repeated, null or of the wrong type", key)
		}
		delete(unread, key)
	}
	if unread["read_only"] != nil || unread["bots"] != nil || version != restrictionsVersion {
		return errors.New("it lacks read_only or bots, or is from another version")
	}
	return nil
}

// Save keeps the restrictions beside the pairing, and past its removal.
func (r Restrictions) Save(dir string) error {
	data := plain.Marshal(struct {
		Version int `json:"version"`
		Restrictions
	}{restrictionsVersion, r})
	if err := private.Replace(restrictionsPath(dir), append(data, '\n')); err != nil {
		return errors.New("The restrictions could not be saved (" + private.Cause(err) + "). Check the configuration directory.")
	}
	return nil
}

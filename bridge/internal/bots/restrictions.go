package bots

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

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

// Narrow adds the restrictions given on a command line to saved ones.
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

type restrictionsFile struct {
	Version int `json:"version"`
	Restrictions
}

func restrictionsPath(dir string) string { return filepath.Join(dir, "restrictions.json") }

// LoadRestrictions fails on a file that it does not wholly understand, since
// ignoring a key could drop a restriction.
func LoadRestrictions(dir string) (Restrictions, error) {
	data, err := private.Read(restrictionsPath(dir), 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return Restrictions{}, nil
	}
	var file restrictionsFile
	if err == nil {
		err = file.decode(bytes.TrimPrefix(data, []byte("\uFEFF")))
	}
	if err != nil {
		return Restrictions{}, errors.New(restrictionsPath(dir) + " cannot be used (" + private.Cause(err) + "). Add --reset and give every restriction that should hold.")
	}
	return file.Restrictions, nil
}

func (file *restrictionsFile) decode(data []byte) error {
	var keys map[string]any
	if err := json.Unmarshal(data, &keys); err != nil {
		return errors.New("it is not a JSON object: " + err.Error())
	}
	for _, key := range []string{"version", "read_only", "bots"} {
		if _, ok := keys[key]; !ok {
			return errors.New("it lacks " + key)
		}
	}
	for key, value := range keys {
		if bytes.Count(bytes.ToLower(data), []byte(`"`+key+`"`)) != 1 || value == nil && key != "bots" {
			return errors.New("a key is repeated, null or not in lower case")
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(file); err != nil || file.Version == 1 {
		return err
	}
	return errors.New("it is from another version")
}

// Save keeps the restrictions beside the pairing, and past its removal.
func (r Restrictions) Save(dir string) error {
	if err := private.Replace(restrictionsPath(dir), append(wire.Marshal(restrictionsFile{1, r}), '\n')); err != nil {
		return errors.New("The restrictions could not be saved (" + private.Cause(err) + "). Check the configuration directory.")
	}
	return nil
}

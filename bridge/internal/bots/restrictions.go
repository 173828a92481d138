package bots

import (
	"bytes"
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
	if err == nil && (wire.UnmarshalExact(bytes.TrimPrefix(data, []byte("\uFEFF")), &file) != nil || file.Version != 1) {
		err = errors.New("it is damaged, or from a newer version")
	}
	if err != nil {
		return Restrictions{}, errors.New(restrictionsPath(dir) + " cannot be used (" + private.Cause(err) + "). Add --reset and give every restriction that should hold.")
	}
	return file.Restrictions, nil
}

// Save keeps the restrictions beside the pairing, and past its removal.
func (r Restrictions) Save(dir string) error {
	if err := private.Replace(restrictionsPath(dir), append(wire.Marshal(restrictionsFile{1, r}), '\n')); err != nil {
		return errors.New("The restrictions could not be saved (" + private.Cause(err) + "). Check the configuration directory.")
	}
	return nil
}

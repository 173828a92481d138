package pairing

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
)

const maxFileBytes = 8192

// ErrUnpaired is Load's error when there is no pairing file.
var ErrUnpaired = errors.New("not paired")

type fileForm struct {
	Version    int    `json:"version"`
	RelayURL   string `json:"relayUrl"`
	RelayToken string `json:"relayToken"`
	Channel    string `json:"channel"`
	Key        string `json:"key"`
}

// Path is the pairing file in a configuration directory.
func Path(dir string) string { return filepath.Join(dir, "bridge.json") }

// Load reads the pairing. Unlike upstream, it takes a file that an editor has
// re-indented.
func Load(dir string) (Pairing, error) {
	data, err := private.Read(Path(dir), maxFileBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Pairing{}, ErrUnpaired
	case errors.Is(err, private.ErrUnsafe):
		return Pairing{}, &Error{"invalid_config_file", "The pairing file " + Path(dir) + " is " + err.Error() + ". Correct that, or pair again with --force."}
	case err != nil:
		return Pairing{}, &Error{"config_load_failed", "The pairing file " + Path(dir) + " cannot be read: " + private.Cause(err) + ". Pair again with --force."}
	}
	damaged := func(cause string) (Pairing, error) {
		return Pairing{}, &Error{"invalid_config_file", "The pairing file " + Path(dir) + " is damaged: " + cause + ". Correct that, or pair again with --force."}
	}
	var form fileForm
	switch data = bytes.TrimPrefix(data, []byte("\uFEFF")); {
	case !json.Valid(data):
		return damaged("it is empty, cut short, or not plain UTF-8 JSON (no comments or trailing commas)")
	case plain.UnmarshalExact(data, &form) != nil || form.Version != format:
		return damaged("its fields must be exactly version (the number 2), relayUrl, relayToken, channel and key")
	}
	p, ok := assemble(form.RelayURL, form.RelayToken, form.Channel, form.Key)
	if !ok {
		return damaged("the relay's URL, its token, the channel or the key is malformed")
	}
	return p, nil
}

// ErrPaired is Save's error when it may not replace a pairing.
var ErrPaired = &Error{"config_exists", "There is a pairing already. Add --force to replace it."}

// Save writes the pairing file, replacing one only if force is set.
func (p Pairing) Save(dir string, force bool) error {
	if err := private.MakeDir(dir); err != nil {
		return &Error{"insecure_config_directory", "The directory " + dir + " cannot be used (" + private.Cause(err) + "). Make it a real directory of your own."}
	}
	write := private.Create
	if force {
		write = private.Replace
	}
	err := write(Path(dir), append(plain.Marshal(fileForm{format, p.relay, p.bearer.Reveal(), p.Channel(), p.key.Reveal()}), '\n'))
	if errors.Is(err, fs.ErrExist) {
		return ErrPaired
	} else if err != nil {
		return &Error{"config_save_failed", "The pairing could not be saved: " + private.Cause(err) + "."}
	}
	return nil
}

// Remove deletes the pairing file, and reports whether there was one.
func Remove(dir string) (bool, error) {
	removed, err := private.Remove(Path(dir))
	if err != nil {
		return false, &Error{"config_remove_failed", "The pairing file could not be removed: " + private.Cause(err) + "."}
	}
	return removed, nil
}

package bots

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
)

const restrictionsVersion = 1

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
	if err := checkKeys(data); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(file); err != nil {
		return err
	}
	if file.Version != restrictionsVersion {
		return errors.New("it is from another version")
	}
	return nil
}

// checkKeys refuses the slips that encoding/json would let pass, each of which
// could turn a restriction off.
func checkKeys(data []byte) error {
	var keys map[string]any
	if err := json.Unmarshal(data, &keys); err != nil {
		return errors.New("it is not a JSON object: " + err.Error())
	}
	for _, key := range []string{"version", "read_only", "bots"} {
		if _, ok := keys[key]; !ok {
			return errors.New("it lacks " + key)
		}
	}
	lowered := bytes.ToLower(data)
	for key, value := range keys {
		onceInLowerCase := bytes.Count(lowered, []byte(`"`+key+`"`)) == 1
		nullable := key == "bots"
		if !onceInLowerCase || value == nil && !nullable {
			return errors.New("a key is repeated, null or not in lower case")
		}
	}
	return nil
}

// Save keeps the restrictions beside the pairing, and past its removal.
func (r Restrictions) Save(dir string) error {
	if err := private.Replace(restrictionsPath(dir), append(plain.Marshal(restrictionsFile{restrictionsVersion, r}), '\n')); err != nil {
		return errors.New("The restrictions could not be saved (" + private.Cause(err) + "). Check the configuration directory.")
	}
	return nil
}

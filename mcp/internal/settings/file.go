package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// FileName is the name of the settings file, in Dirs.Config. The file is JSON:
//
//	{"version": 1, "settings": {"GROK_MCP_MODEL": "grok-4.6"}}
//
// People edit it by hand, so the reader also accepts a byte order mark, a setting's
// short name, a number or a boolean for a string, and null for no value. It refuses
// whatever would silently lose a value: a repeated name, or a setting outside
// "settings". Unknown names are kept, since a newer version may have written them.
const FileName = "settings.json"

const (
	fileVersion  = 1
	maxFileBytes = 64 << 10
)

// Stored holds the values in the settings file, by Setting.Variable.
type Stored map[string]string

// Warnings returns a warning for each stored name that is not a setting.
func (stored Stored) Warnings() (warnings []string) {
	const unknown = "The settings file holds %.40q, which is not a setting and is ignored."
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if _, ok := Find(name); !ok {
			warnings = append(warnings, fmt.Sprintf(unknown, RedactURL(name)))
		}
	}
	return warnings
}

// ReadFile reads the settings file in dir. A missing file holds no settings.
func ReadFile(dir string) (Stored, error) {
	path := filepath.Join(dir, FileName)
	invalid := func(problem string) error {
		return fmt.Errorf("[CONFIG_INVALID] The settings file %s %s", path, problem)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a FIFO must not hang us
	if errors.Is(err, fs.ErrNotExist) {
		return Stored{}, nil
	} else if err != nil {
		return nil, invalid("cannot be opened: " + errors.Unwrap(err).Error())
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, invalid("is not a regular file of at most 64 KiB. Delete it.")
	}
	// The bin setting names a program that we run, so no other user may write the file.
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return nil, invalid("can be changed by another user. " +
			"Check it, make it yours, and run `chmod 600` on it.")
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, invalid("cannot be read: " + errors.Unwrap(err).Error())
	}

	stored, problem := parseFile(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if problem != "" {
		return nil, invalid(problem)
	}
	return stored, nil
}

// UpdateFile lets change edit the values in dir's settings file, and saves them.
// It locks dir against other writers, and replaces the file by renaming, so that
// readers need no lock.
func UpdateFile(dir string, change func(stored Stored)) error {
	failed := func(err error) error {
		return fmt.Errorf(
			"[CONFIG_INVALID] The settings could not be saved, and are unchanged: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return failed(err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return failed(err)
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return failed(err)
	}

	stored, err := ReadFile(dir)
	if err != nil {
		return err
	}
	change(stored)
	file := struct {
		Version  int    `json:"version"`
		Settings Stored `json:"settings"`
	}{fileVersion, stored}
	path := filepath.Join(dir, FileName)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a link into someone's dotfiles stays a link
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".settings-*.tmp")
	if err != nil {
		return failed(err)
	}
	defer os.Remove(temp.Name())
	encoder := json.NewEncoder(temp)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(file), temp.Sync(), temp.Close()); err != nil {
		return failed(err)
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return failed(err)
	}
	return nil
}

// parseFile parses the text of a settings file. If the text is invalid, problem
// completes the sentence "The settings file ...".
func parseFile(data []byte) (stored Stored, problem string) {
	stored = Stored{}
	if len(bytes.TrimSpace(data)) == 0 {
		return stored, ""
	}
	var file struct {
		Version  int
		Settings json.RawMessage
	}
	err := json.Unmarshal(data, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, fmt.Sprintf("is not valid UTF-8 JSON, at line %d. Correct it or delete it.", line)
	}
	switch {
	case file.Version > fileVersion:
		return nil, "was written by a newer version. Upgrade this program."
	case err != nil || file.Version < 1 || !bytes.HasPrefix(file.Settings, []byte("{")):
		return nil, `must have the form {"version":1,"settings":{"NAME":"value"}}, ` +
			`with version a plain 1. Correct it or delete it.`
	}
	seen := map[string]bool{}
	for name := range members(data) {
		if s, misplaced := Find(name); misplaced {
			return nil, "has " + s.Variable + ` outside "settings". Move it in there.`
		} else if seen[name] {
			return nil, fmt.Sprintf("has %.40q twice. Merge the two.", RedactURL(name))
		}
		seen[name] = true
	}
	for name, value := range members(file.Settings) {
		if s, ok := Find(name); ok {
			name = s.Variable
		}
		if _, twice := stored[name]; twice {
			return nil, "sets " + RedactURL(name) + " twice. Remove one."
		}
		if value != nil {
			stored[name] = fmt.Sprint(value)
		}
	}
	return stored, ""
}

// members iterates over a valid JSON object. Decoding into a map would hide a repeated name.
func members(object []byte) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		decoder := json.NewDecoder(bytes.NewReader(object))
		decoder.UseNumber()
		decoder.Token() // the opening brace
		for decoder.More() {
			var value any
			name, err := decoder.Token()
			if err != nil || decoder.Decode(&value) != nil || !yield(name.(string), value) {
				return
			}
		}
	}
}

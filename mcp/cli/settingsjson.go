package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
)

// parseSettings reads the text of a settings file, which a person may have
// edited. A problem completes the sentence "The settings file ...".
func parseSettings(data []byte) (stored map[string]string, problem string) {
	stored = map[string]string{}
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
	case file.Version > settingsFileVersion:
		return nil, "was written by a newer version. Upgrade this program."
	case err != nil || file.Version < 1 || !bytes.HasPrefix(file.Settings, []byte("{")):
		return nil, `must have the form {"version":1,"settings":{"NAME":"value"}}, with version a plain 1. Correct it or delete it.`
	}
	seen := map[string]bool{}
	for name := range members(data) {
		if s, misplaced := findSetting(name); misplaced {
			return nil, "has " + s.name + ` outside "settings". Move it in there.`
		} else if seen[name] {
			return nil, fmt.Sprintf("has %.40q twice. Merge the two.", name)
		}
		seen[name] = true
	}
	for name, value := range members(file.Settings) {
		if s, ok := findSetting(name); ok {
			name = s.name
		}
		if _, twice := stored[name]; twice {
			return nil, "sets " + name + " twice. Remove one."
		}
		if value != nil {
			stored[name] = fmt.Sprint(value)
		}
	}
	return stored, ""
}

// members walks a valid JSON object. A map would hide a name that is repeated.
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

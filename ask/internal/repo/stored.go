package repo

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Digest returns the SHA-256, in hex, of parts joined by NUL bytes. Finding ids,
// baselines, patches and jobs are stored with it, so its result must never change.
func Digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// A Name is a path that can be stored as JSON and come back the same. A path is
// bytes, and encoding/json would replace those that are not UTF-8.
type Name string

type nameInBytes struct {
	Bytes []byte `json:"base64"`
}

// MarshalJSON writes a string, or {"base64": ...} for a name that is not UTF-8.
func (n Name) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return json.Marshal(string(n))
	}
	return json.Marshal(nameInBytes{[]byte(n)})
}

// UnmarshalJSON reads both of the forms that MarshalJSON writes.
func (n *Name) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(n)) == nil {
		return nil
	}
	var raw nameInBytes
	err := json.Unmarshal(data, &raw)
	*n = Name(raw.Bytes)
	return err
}

package repo

import (
	"encoding/json"
	"unicode/utf8"
)

// A Name is a path that can be stored as JSON and come back the same. A path is
// bytes, and encoding/json would replace those that are not UTF-8.
type Name string

type nameInBytes struct {
	Bytes []byte `json:"base64"`
}

// MarshalJSON writes a string, unless the name is not UTF-8.
func (n Name) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return json.Marshal(string(n))
	}
	return json.Marshal(nameInBytes{[]byte(n)})
}

// UnmarshalJSON reads either form.
func (n *Name) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(n)) == nil {
		return nil
	}
	var raw nameInBytes
	err := json.Unmarshal(data, &raw)
	*n = Name(raw.Bytes)
	return err
}

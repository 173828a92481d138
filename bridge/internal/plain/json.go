package plain

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"unicode/utf8"
)

// ErrMalformed is a message that breaks the protocol.
var ErrMalformed = errors.New("malformed message")

// Marshal writes v as JavaScript's JSON.stringify would, since hashes and size
// limits are defined on that spelling.
func Marshal(v any) []byte {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // only our own plain types come here
	}
	// An escaped backslash is matched first, so that it never starts an escape.
	unescape := strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")
	return []byte(unescape.Replace(strings.TrimSuffix(out.String(), "\n")))
}

// UnmarshalExact decodes data into v only if encoding v again gives the same
// JSON value. That refuses what encoding/json lets through: unknown and
// missing keys, keys in another case, and null for a plain value.
func UnmarshalExact(data []byte, v any) error {
	var given, kept any
	if !utf8.Valid(data) || json.Unmarshal(data, &given) != nil {
		return ErrMalformed
	}
	// Going through given also turns 1e3 and 1000.0 into 1000.
	if json.Unmarshal(Marshal(given), v) != nil || json.Unmarshal(Marshal(v), &kept) != nil || !reflect.DeepEqual(given, kept) {
		return ErrMalformed
	}
	return nil
}

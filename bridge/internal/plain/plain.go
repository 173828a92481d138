// Package plain holds the small values that every route to a Bot uses: text, ids, base64,
// exact JSON and secrets. It knows no protocol, so the inbox can link it without linking
// the companion's.
//
// Upstream is written in JavaScript, and the protocol's hashes and limits are defined on
// what JavaScript does. So Trim and Marshal follow JavaScript where Go differs from it.
// A credential is held in a Secret, which cannot be printed by accident.
package plain

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// MaxMessageBytes bounds the text of a message, in either direction.
const MaxMessageBytes = 65536

// Trim strips white space as JavaScript does, which differs from Go at U+0085
// and U+FEFF.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) })
}

// CleanText gives text LF line ends, and removes the characters that could
// steer a terminal or reorder what it shows.
func CleanText(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r != '\n' && r != '\t' && unicode.IsControl(r),
			'\u202A' <= r && r <= '\u202E', '\u2066' <= r && r <= '\u2069':
			return -1
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// CleanName is CleanText for something shown on one line.
func CleanName(s string) string {
	return Trim(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return -1
		}
		return r
	}, s))
}

// ValidMessage reports whether s can be sent to a Bot.
func ValidMessage(s string) bool {
	return Trim(s) != "" && len(s) <= MaxMessageBytes && utf8.ValidString(s) && !strings.ContainsRune(s, 0)
}

var uuidForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?i:[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12})|0{8}(-0{4}){3}-0{12}|f{8}(-f{4}){3}-f{12})$`)
})

// ValidUUID reports whether s is a hyphenated UUID, and so a safe file name.
func ValidUUID(s string) bool { return uuidForm().MatchString(s) }

// Base64 is the protocol's encoding of bytes: URL-safe and unpadded.
func Base64(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

// FromBase64 accepts only what Base64 would have written.
func FromBase64(s string) ([]byte, bool) {
	b, err := base64.RawURLEncoding.Strict().DecodeString(s)
	return b, err == nil && !strings.ContainsAny(s, "\r\n") // which the decoder skips
}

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
	if json.Unmarshal(Marshal(given), v) != nil || json.Unmarshal(Marshal(v), &kept) != nil ||
		!reflect.DeepEqual(given, kept) {
		return ErrMalformed
	}
	return nil
}

// A Secret is a credential. It prints and marshals as a placeholder, so a
// search for Reveal finds every use of one. The value is behind a function,
// where not even the printing of an unexported field reaches it.
type Secret struct{ value func() string }

// NewSecret wraps value.
func NewSecret(value string) Secret { return Secret{func() string { return value }} }

// Reveal returns the credential; it is empty for the zero Secret.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return s.value()
}

// Redacted stands in for a secret.
const Redacted = "[redacted]"

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { io.WriteString(f, Redacted) }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(Redacted), nil }

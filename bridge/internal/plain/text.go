// Package plain holds the small values that every route to a Bot uses: text,
// ids, base64, exact JSON and secrets. It knows no protocol, so the inbox can
// link it without the companion's.
package plain

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Version is the release that each program reports.
const Version = "1.0.0"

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
		case r != '\n' && r != '\t' && unicode.IsControl(r), '\u202A' <= r && r <= '\u202E', '\u2066' <= r && r <= '\u2069':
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

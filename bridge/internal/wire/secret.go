package wire

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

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

var (
	// pairCode also takes in the further lines of a code that a terminal wrapped.
	pairCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`CGM2_[\w-]{8,}(\s+[\w-]{20,})*`) })
	longWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w-]{10,}`) })
)

// Mask hides pair codes and the given secrets, whole or wrapped over lines.
// Clean the text first, since removing a control character can join a secret
// up, and cut it after, or half of one could stay.
func Mask(text string, secrets []Secret) string {
	// Invisible characters stay in ordinary text, but must not shield a secret.
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
	masked := pairCode().ReplaceAllLiteralString(visible, Redacted)
	for _, secret := range secrets {
		if value := secret.Reveal(); value != "" {
			masked = strings.ReplaceAll(masked, value, Redacted)
		}
	}
	masked = longWord().ReplaceAllStringFunc(masked, func(word string) string {
		if slices.ContainsFunc(secrets, func(s Secret) bool { return strings.Contains(s.Reveal(), word) }) {
			return Redacted
		}
		return word
	})
	if masked == visible {
		return text
	}
	return masked
}

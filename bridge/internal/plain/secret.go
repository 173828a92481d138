package plain

import (
	"fmt"
	"io"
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

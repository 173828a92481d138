package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/plain"
)

// IsUint reports whether n is absent, or a count that JavaScript can hold exactly.
func IsUint(n *int64) bool { return n == nil || 0 <= *n && *n <= MaxUint }

// ValidID reports whether s can be the id of a Bot, request or entry.
func ValidID(s string) bool {
	return s != "" && utf8.RuneCountInString(s) <= MaxIDChars && !strings.ContainsRune(s, 0)
}

// ValidTime reports whether t can be written as JSON. Go reads some that cannot.
func ValidTime(t time.Time) bool {
	_, err := t.MarshalJSON()
	return err == nil
}

// NewUUID returns a random UUID in lower case.
func NewUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// CompareIDs orders ids as JavaScript does: by UTF-16 code unit.
func CompareIDs(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

// Fingerprint hashes the JSON of v.
func Fingerprint(v any) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(plain.Marshal(v))) }

var (
	// pairCode also takes in the further lines of a code that a terminal wrapped.
	pairCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`CGM2_[\w-]{8,}(\s+[\w-]{20,})*`) })
	longWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w-]{10,}`) })
)

// Mask hides pair codes and the given secrets, whole or wrapped over lines.
// Clean the text first, since removing a control character can join a secret
// up, and cut it after, or half of one could stay.
func Mask(text string, secrets []plain.Secret) string {
	// Invisible characters stay in ordinary text, but must not shield a secret.
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
	masked := pairCode().ReplaceAllLiteralString(visible, plain.Redacted)
	for _, secret := range secrets {
		if value := secret.Reveal(); value != "" {
			masked = strings.ReplaceAll(masked, value, plain.Redacted)
		}
	}
	// A secret that was wrapped over lines is caught piece by piece.
	masked = longWord().ReplaceAllStringFunc(masked, func(word string) string {
		hasWord := func(s plain.Secret) bool { return strings.Contains(s.Reveal(), word) }
		if slices.ContainsFunc(secrets, hasWord) {
			return plain.Redacted
		}
		return word
	})
	if masked == visible {
		return text
	}
	return masked
}

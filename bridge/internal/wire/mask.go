package wire

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"codex-grok-mcp/bridge/internal/plain"
)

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
	masked = longWord().ReplaceAllStringFunc(masked, func(word string) string {
		if slices.ContainsFunc(secrets, func(s plain.Secret) bool { return strings.Contains(s.Reveal(), word) }) {
			return plain.Redacted
		}
		return word
	})
	if masked == visible {
		return text
	}
	return masked
}

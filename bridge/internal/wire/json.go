package wire

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode/utf16"

	"codex-grok-mcp/bridge/internal/plain"
)

// CompareIDs orders ids as JavaScript does: by UTF-16 code unit.
func CompareIDs(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

// Fingerprint hashes the JSON of v.
func Fingerprint(v any) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(plain.Marshal(v))) }

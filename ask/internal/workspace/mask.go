package workspace

import (
	"strings"

	"codex-grok-mcp/ask/internal/secrets"
)

const maskText = secrets.Masked

func looksLikeCredential(path string) bool { return secrets.IsCredential(path) }

func withoutKeys(text string) []string { return splitLines(secrets.MaskBlocks(text)) }

func maskTokens(line string) string { return strings.ToValidUTF8(secrets.MaskLine(line), "\uFFFD") }

func maskedLines(text string) []string {
	lines := withoutKeys(text)
	for i, line := range lines {
		lines[i] = maskTokens(line)
	}
	return lines
}

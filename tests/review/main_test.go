// Package review tests what a review sends, and what it makes of the answer: scopes
// and bases, files left out, masking, context, parts, and findings remembered between
// reviews.
//
// Tests build real git repositories. Most read `review --preview`, which needs no
// model; random repositories check that its account agrees with git's.
package review

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

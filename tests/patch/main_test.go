// Package patch tests proposed patches, and `apply` with its undo: which files an edit
// may touch, and what is left after a conflict or a kill.
//
// The model stand-in proposes the edits, and tests compare the working tree before and
// after. Random files check the result against `git apply` too.
package patch

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

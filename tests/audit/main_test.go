// Package audit keeps true what an auditor is told about the source: which part may
// import which, which modules are used, and which packages the companion links.
//
// It runs `go list` for each released platform, and compares the result with
// docs/architecture.md and the companion's packages.txt.
package audit

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package compat tests that what earlier releases stored or offered still works:
// pairings, settings, jobs, patches, and the fields of the MCP tools.
//
// The fixtures in tests/testdata stand for those releases. If a test here fails, change
// the program and not the fixture.
package compat

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

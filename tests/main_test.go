// Package tests checks the built binaries from outside, as a user runs them.
package tests

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package soak looks for leaks. It works the server, relay and companion for many
// rounds, and compares their goroutines, descriptors and memory with those of twins
// that worked briefly.
//
// By default it runs a few rounds; `make soak` runs for minutes. Its programs are
// built without the race detector, which would distort their memory. It needs Linux.
package soak

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

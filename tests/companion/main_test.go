// Package companion tests codex-grok-bridge as a process in the VM: pairing, starting
// and stopping, its lease, its restrictions, its hardening, and a disk that fails.
//
// Tests run the real companion against the real relay and a stand-in gateway, and ask
// the kernel, through /proc, what state it is in. They need Linux.
package companion

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

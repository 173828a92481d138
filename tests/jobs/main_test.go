// Package jobs tests the life of a job: its detached worker, waiting and cancelling,
// rounds, batches, paging, stored records, and a disk that fails.
//
// Most tests use a grokrig.Desk. The model stand-in holds a reply back, so that the
// test can kill or restart a process at a known moment.
package jobs

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package docs holds the manual to the programs. Every command, flag, tool and error
// code must be documented, every link must resolve, and every cited test must exist.
//
// The manual's sample sessions are run against stand-ins, and must print what the pages
// show. After an intended change of output, rewrite them with -update-manual.
package docs

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

package botrig

import (
	"codex-grok-mcp/tests/internal/harness"
)

const StoredReceipts = ".local/state/codex-grok-mcp/receipts/v1"

// Numbered is a send whose text goes with its request id.
func Numbered(n int) harness.Object {
	return ForAda("message", NthRequestID(n), "request_id", NthRequestID(n))
}

func (b *Bridge) WantNumbersDelivered(numbers ...int) {
	b.T.Helper()
	var want []string
	for _, n := range numbers {
		want = append(want, "ada: "+NthRequestID(n))
	}
	b.WantDelivered(want...)
}

package gateway

import (
	"bufio"
	"bytes"
	"context"
	"net/http"

	"codex-grok-mcp/bridge/internal/wire"
)

// An Event is one line of the gateway's event stream. It is never parsed or
// believed, only taken as a hint to look again, so a garbled one does no harm.
type Event []byte

// MayConcern is false only for an event that is plainly about another Bot.
func (e Event) MayConcern(botID string) bool {
	return !bytes.Contains(e, []byte(`"agentId"`)) || bytes.Contains(e, []byte(botID))
}

// Listen calls hint for each event until the stream or ctx ends. It begins with
// an empty one, for whatever happened before the stream was open.
func (g *Gateway) Listen(ctx context.Context, hint func(Event)) {
	resp, err := g.begin(ctx, wire.NewUUID(), "/events?channels=transcript,agents", nil)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return
	}
	hint(nil)
	for stream := bufio.NewReaderSize(resp.Body, 16<<10); err == nil || err == bufio.ErrBufferFull; {
		var line []byte // or as much of it as fits
		if line, err = stream.ReadSlice('\n'); bytes.HasPrefix(line, []byte("data:")) {
			hint(line)
		}
	}
}

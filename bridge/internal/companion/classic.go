package companion

import (
	"context"
	"maps"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

// acceptClassic starts on one classic frame, and reports false if it is not a
// valid request from the paired workstation.
func (c *companion) acceptClassic(ctx context.Context, frame []byte, reply func([]byte)) bool {
	plaintext, err := link.OpenFrame(c.Pairing, channel.Codex, frame)
	if err != nil {
		return false
	}
	req, args, err := bots.ParseClassic(plaintext)
	if err != nil {
		return false
	}
	respond := func(response []byte) { reply(link.SealFrame(c.Pairing, channel.Bridge, response)) }
	isSend := req.Op == wire.OpSend

	if response, first := c.seen.admit(req); !first {
		if response == nil { // an earlier copy of a send may have been delivered
			refusal := &wire.Error{Code: wire.CodeInvalidResponse, MayHaveDelivered: isSend}
			response = plain.Marshal(req.Answer(nil, refusal))
		}
		respond(response)
		return true
	}
	finish := func(result any, err error) {
		c.state.noteError(err)
		response := encodeResponse(req, result, err, link.MaxClassicBytes)
		if isSend {
			c.seen.keep(req.ID, response)
		}
		respond(response)
	}
	if isSend {
		err = c.replay.Claim(req.ID)
	}
	switch {
	case err != nil:
		c.Log.Print("send refused: ", wire.Describe(err))
		finish(nil, err)
	case c.Restrictions.SessionsOnly:
		// This refusal says that nothing was delivered, which only the claim proves.
		finish(nil, wire.Fail(wire.CodeUpgradeRequired, ""))
	default:
		c.start(ctx, req, args, finish)
	}
	return true
}

const maxSeen = 8192

// seenRequests remembers classic requests for as long as a copy could be fresh.
type seenRequests struct {
	mu   sync.Mutex
	byID map[string]seenRequest
}

type seenRequest struct {
	at       time.Time // wall time only, like the stamps
	response []byte    // of a finished send
}

// admit reports whether req is fresh and new. For a copy of a finished send it
// returns the response that the first got.
func (s *seenRequests) admit(req wire.Request) (response []byte, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byID, func(_ string, r seenRequest) bool {
		return time.Since(r.at) > receipts.ReplayWindow
	})
	if earlier, ok := s.byID[req.ID]; ok || !isFresh(req) || len(s.byID) >= maxSeen {
		return earlier.response, false
	}
	s.byID[req.ID] = seenRequest{at: time.Now().Round(0)}
	return nil, true
}

// keep records the response to a finished send.
func (s *seenRequests) keep(id string, response []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id] = seenRequest{time.Now().Round(0), response}
}

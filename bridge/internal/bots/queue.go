package bots

import (
	"context"
	"sync"

	"codex-grok-mcp/bridge/internal/wire"
)

// joinLine puts a request at the back of a Bot's line. wait returns once everyone
// ahead has left, or fails after startLimit. leave may be called at any time, and again.
func (s *Service) joinLine(botID string) (wait func(context.Context) error, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ahead, mine := s.lastInLine[botID], make(chan struct{})
	if ahead == nil {
		ahead = make(chan struct{})
		close(ahead)
	}
	s.lastInLine[botID] = mine
	wait = func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, startLimit)
		defer cancel()
		select {
		case <-ahead:
			return nil
		case <-ctx.Done():
			return gaveUp(ctx)
		}
	}
	return wait, sync.OnceFunc(func() {
		go func() {
			<-ahead // giving up must not let those behind overtake
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.lastInLine[botID] == mine {
				delete(s.lastInLine, botID)
			}
			close(mine)
		}()
	})
}

// markBusy makes other asks refuse a Bot until free is called. A Bot may not show
// as running until some time after it has taken a message.
func (s *Service) markBusy(botID string) (free func()) {
	s.countAsks(botID, 1)
	return sync.OnceFunc(func() { s.countAsks(botID, -1) })
}

// countAsks changes the number of asks that await a Bot's reply, and returns it.
func (s *Service) countAsks(botID string, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.openAsks[botID] += change; s.openAsks[botID] == 0 {
		delete(s.openAsks, botID)
	}
	return s.openAsks[botID]
}

// gaveUp is the error of a request whose context ended while it was waiting.
func gaveUp(ctx context.Context) error {
	if ctx.Err() == context.DeadlineExceeded {
		return wire.Fail(wire.CodeTimeout, "Other requests kept the gateway busy until the time limit. Wait a moment.")
	}
	return wire.Fail(wire.CodeCancelled, "The request was cancelled, or the companion is stopping.")
}

package bots

import (
	"context"
	"sync"

	"codex-grok-mcp/bridge/internal/wire"
)

// maxAtGateway bounds the operations that use the gateway at once.
const maxAtGateway = 16

// lines keeps what is done to each Bot in the order of arrival.
type lines struct {
	mu   sync.Mutex
	last map[string]chan struct{} // by Bot; closed when its newest place is left
	asks map[string]int           // by Bot; how many asks await its reply
}

// A place is one request's position in a Bot's line.
type place struct {
	turn  <-chan struct{} // closed once everyone ahead has left
	leave func()          // may be called at any time, and again
}

func (l *lines) join(botID string) place {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last, l.asks = map[string]chan struct{}{}, map[string]int{}
	}
	ahead, mine := l.last[botID], make(chan struct{})
	if ahead == nil {
		ahead = make(chan struct{})
		close(ahead)
	}
	l.last[botID] = mine
	return place{ahead, sync.OnceFunc(func() {
		go func() {
			<-ahead // giving up must not let those behind overtake
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.last[botID] == mine {
				delete(l.last, botID)
			}
			close(mine)
		}()
	})}
}

// openAsk marks a Bot as busy until end is called.
func (l *lines) openAsk(botID string) (end func()) {
	count := func(change int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.asks[botID] += change; l.asks[botID] == 0 {
			delete(l.asks, botID)
		}
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

func (l *lines) asked(botID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.asks[botID] > 0
}

func (p place) wait(ctx context.Context) error {
	select {
	case <-p.turn:
		return nil
	case <-ctx.Done():
		return gaveUp(ctx)
	}
}

// enter waits until the gateway has room for one more operation.
func (s *Service) enter(ctx context.Context) (leave func(), err error) {
	s.setUp.Do(func() { s.atGateway = make(chan struct{}, maxAtGateway) })
	select {
	case s.atGateway <- struct{}{}:
		return func() { <-s.atGateway }, nil
	case <-ctx.Done():
		return nil, gaveUp(ctx)
	}
}

func gaveUp(ctx context.Context) error {
	if ctx.Err() == context.DeadlineExceeded {
		return wire.Fail(wire.CodeTimeout, "Other requests kept the gateway busy until the time limit. Wait a moment.")
	}
	return wire.Fail(wire.CodeCancelled, "The request was cancelled, or the companion is stopping.")
}

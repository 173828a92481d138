package bots

import (
	"context"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
)

const (
	pollInterval = time.Second
	// However many events come, a waiter looks at most once in lookSpacing, after a
	// burst of lookBurst.
	lookSpacing, lookBurst = 100 * time.Millisecond, 10
	// maxListenDelay bounds the pause before the event stream is opened again.
	maxListenDelay = 15 * time.Second
)

// A watch says when it is worth looking at one Bot again. All watches share one event
// stream, which is open only while there are any.
type watch struct {
	service  *Service
	botID    string
	deadline time.Time
	hinted   chan struct{}
	// nextLook is the earliest time for the next look. Each look adds lookSpacing to it, and
	// it lags behind the clock by at most lookBurst of those.
	nextLook time.Time
}

// watch starts a watch, which must be stopped. With no limit it opens no stream.
func (s *Service) watch(botID string, limit time.Duration) *watch {
	w := &watch{service: s, botID: botID, deadline: time.Now().Add(limit)}
	w.hinted = make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if limit > 0 {
		if s.watches[w] = true; len(s.watches) == 1 {
			ctx, cancel := context.WithCancel(context.Background())
			s.stopEvents = cancel
			go s.listen(ctx)
		}
	}
	return w
}

func (w *watch) stop() {
	s := w.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.watches, w); len(s.watches) == 0 && s.stopEvents != nil {
		s.stopEvents()
	}
}

// listen reads the gateway's event stream until ctx ends. It reconnects after ever longer
// pauses, since a gateway may have no stream.
func (s *Service) listen(ctx context.Context) {
	for delay := time.Second; ctx.Err() == nil; delay = min(2*delay, maxListenDelay) {
		if g, err := s.Open(); err == nil {
			g.Listen(ctx, s.hint)
		}
		pause(ctx, delay)
	}
}

func (s *Service) hint(event gateway.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watches {
		if len(w.hinted) == 0 && event.MayConcern(w.botID) {
			w.hinted <- struct{}{}
		}
	}
}

func (w *watch) expired() bool { return !time.Now().Before(w.deadline) }

// next waits for an event, the next poll or the deadline. It reports false if ctx ended.
func (w *watch) next(ctx context.Context) bool {
	if earliest := time.Now().Add(-lookBurst * lookSpacing); w.nextLook.Before(earliest) {
		w.nextLook = earliest
	}
	w.nextLook = w.nextLook.Add(lookSpacing)
	pause(ctx, time.Until(w.nextLook))
	select {
	case <-w.hinted:
	case <-time.After(min(pollInterval, time.Until(w.deadline))):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

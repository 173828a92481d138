package bots

import (
	"context"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
)

const (
	pollInterval = time.Second
	// However many events come, a waiter looks at most once in lookSpacing,
	// after a burst of lookBurst.
	lookSpacing = 100 * time.Millisecond
	lookBurst   = 10

	maxRelisten = 15 * time.Second
)

// watchers share one event stream, which is open only while there are any.
type watchers struct {
	mu      sync.Mutex
	waiting map[*watch]bool
	hangUp  context.CancelFunc
}

// A watch says when it is worth looking at one Bot again.
type watch struct {
	botID    string
	deadline time.Time
	hinted   chan struct{}
	allowed  time.Time // when the next look may be, or could have been
	stop     func()
}

// watch must be stopped. Without patience it opens no stream.
func (s *Service) watch(botID string, patience time.Duration) *watch {
	w := &watch{botID: botID, deadline: time.Now().Add(patience), hinted: make(chan struct{}, 1), stop: func() {}}
	if patience == 0 {
		return w
	}
	all := &s.watchers
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.waiting) == 0 {
		ctx, hangUp := context.WithCancel(context.Background())
		all.waiting, all.hangUp = map[*watch]bool{}, hangUp
		go s.listen(ctx)
	}
	all.waiting[w] = true
	w.stop = func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if delete(all.waiting, w); len(all.waiting) == 0 {
			all.hangUp()
		}
	}
	return w
}

// listen keeps trying, ever less often, since a gateway may have no stream.
func (s *Service) listen(ctx context.Context) {
	for delay := time.Second; ctx.Err() == nil; delay = min(2*delay, maxRelisten) {
		if g, err := s.Open(); err == nil {
			g.Listen(ctx, s.watchers.hint)
		}
		pause(ctx, delay)
	}
}

func (all *watchers) hint(event gateway.Event) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for w := range all.waiting {
		if len(w.hinted) == 0 && event.MayConcern(w.botID) {
			w.hinted <- struct{}{}
		}
	}
}

func (w *watch) expired() bool { return !time.Now().Before(w.deadline) }

// next waits for an event, the next poll or the deadline.
func (w *watch) next(ctx context.Context) error {
	if earliest := time.Now().Add(-lookBurst * lookSpacing); w.allowed.Before(earliest) {
		w.allowed = earliest
	}
	w.allowed = w.allowed.Add(lookSpacing)
	pause(ctx, time.Until(w.allowed))
	select {
	case <-w.hinted:
	case <-time.After(min(pollInterval, time.Until(w.deadline))):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return gaveUp(ctx)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

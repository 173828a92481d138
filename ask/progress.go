package ask

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// reportProgress turns a run's activity into one status line a second. No line
// is reported after stop has returned.
func reportProgress(progress func(string)) (observe func(model.Activity), stop func()) {
	if progress == nil {
		return func(model.Activity) {}, func() {}
	}
	var phase atomic.Value
	phase.Store(model.Starting)
	var ticking sync.WaitGroup
	done, started := make(chan struct{}), time.Now()
	ticking.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				progress(fmt.Sprintf("%s, %d s", phase.Load(), time.Since(started)/time.Second))
			case <-done:
				return
			}
		}
	})
	return func(a model.Activity) { phase.Store(a.Phase) }, func() { close(done); ticking.Wait() }
}

package cli

import (
	"fmt"
	"sync"
	"time"
)

// statusLine returns functions that redraw and erase one line on stderr. Away
// from a terminal they do nothing.
func (c *console) statusLine() (show func(string), erase func()) {
	if !isTerminal(c.stderr) {
		return func(string) {}, func() {}
	}
	show = func(text string) { fmt.Fprint(c.stderr, "\r\x1b[K", printable(text)) }
	return show, func() { show("") }
}

// showPhase times work that reports no progress of its own, until erase is
// called. Work that takes under a second shows nothing.
func (c *console) showPhase(phase string) (erase func()) {
	show, eraseLine := c.statusLine()
	var ticking sync.WaitGroup
	done, started := make(chan struct{}), time.Now()
	ticking.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				show(fmt.Sprintf("%s, %d s", phase, time.Since(started)/time.Second))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
		eraseLine()
	}
}

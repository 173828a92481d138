package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// statusLine returns functions that redraw and erase one line on stderr. Away
// from a terminal they do nothing. They must not be called at the same time.
func (c *console) statusLine() (show func(string), erase func()) {
	if !isTerminal(c.stderr) {
		return func(string) {}, func() {}
	}
	shown := ""
	show = func(text string) {
		// The last column stays free: a line that wraps cannot be erased.
		text = fitStatus(strings.Join(strings.Fields(printable(text)), " "), terminalWidth(c.stderr)-1)
		if text == shown {
			return
		}
		wipe := "\r\x1b[K"
		if os.Getenv("TERM") == "dumb" {
			wipe = "\r" + strings.Repeat(" ", columns(shown)) + "\r"
		}
		fmt.Fprint(c.stderr, wipe, text)
		shown = text
	}
	return show, func() { show("") }
}

// fitStatus cuts from the front, since a status ends with its phase and its time.
func fitStatus(text string, width int) string {
	for columns(text) > width {
		_, rest, found := strings.Cut(text, " ")
		if !found {
			text, _ = cutAt(text, width)
			break
		}
		text = rest
	}
	return text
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

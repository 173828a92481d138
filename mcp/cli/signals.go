package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

var errCtrlC = errors.New("interrupted")

// untilSignal returns a context that ends at the first signal to stop. Its cause
// is errCtrlC if that was SIGINT. Ask the cause, and never a second channel,
// which may not have the signal yet when the context ends.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		if <-signals == os.Interrupt {
			cancel(errCtrlC)
		} else {
			cancel(nil)
		}
	}()
	// A closed stdout must be an error, not a death that leaves children behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx
}

package bridge

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

const turnTimeout = 2 * time.Minute

// takeTurn waits until no other local call holds the channel. A classic relay
// has room for one workstation socket, and a second would evict the first.
func takeTurn(ctx context.Context, configDir string) (end func(), err error) {
	failed := func(err error) error {
		return wire.Fail(wire.CodeConfigInvalid, "The lock file bridge.turn beside the pairing cannot be used ("+private.Cause(err)+"). Correct or remove it.")
	}
	lock, err := private.Open(filepath.Join(configDir, "bridge.turn"), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, failed(err)
	}
	end = func() { lock.Close() }
	locked := make(chan error, 1)
	go func() { locked <- unix.Flock(int(lock.Fd()), unix.LOCK_EX) }()
	select {
	case err := <-locked:
		if err != nil {
			end()
			return nil, failed(err)
		}
		return end, nil
	case <-ctx.Done():
		err = interrupted(ctx)
	case <-time.After(turnTimeout):
		err = wire.Fail(wire.CodeTimeout, "Other calls on this machine held the channel for the limit of 2 minutes. Check for a stopped codex-grok-mcp process.")
	}
	go func() { <-locked; end() }() // flock cannot be interrupted
	return nil, err
}

package bridge

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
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

// A heldSocket is a socket to the relay, and the local turn to have one.
type heldSocket struct {
	*websocket.Conn
	endTurn func()
}

func (c *Client) dialInTurn(ctx context.Context, p pairing.Pairing, offer string) (*heldSocket, error) {
	transport, err := c.newTransport()
	if err != nil {
		return nil, err
	}
	endTurn, err := takeTurn(ctx, c.ConfigDir)
	if err != nil {
		return nil, err
	}
	conn, err := link.Dial(ctx, transport, p, channel.Codex, offer)
	if err != nil {
		endTurn()
		return nil, cmp.Or(interrupted(ctx), err)
	}
	return &heldSocket{conn, endTurn}, nil
}

func (s *heldSocket) release() {
	s.Close(websocket.CloseNormal, "")
	s.endTurn()
}

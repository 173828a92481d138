package bridge

import (
	"context"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/relay/channel"
)

// A dialer keeps a Client's session.
type dialer struct {
	mu      sync.Mutex
	session *session
	dialing *sharedDial // nil unless a call is dialling
}

// A sharedDial lets calls that arrive together share one dial, and its failure.
type sharedDial struct {
	done chan struct{}
	err  error
}

// reach returns the best way to the companion: the session that is open, a new
// one, or else classic frames. It has written no request.
func (c *Client) reach(ctx context.Context, p pairing.Pairing) (route, error) {
	d := &c.dialer
	for {
		d.mu.Lock()
		s, other := d.session, d.dialing
		if s != nil && s.usableFor(p) {
			d.mu.Unlock()
			return sessionRoute{c, s}, nil
		}
		if other == nil {
			break
		}
		d.mu.Unlock()
		select {
		case <-other.done:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, interrupted(ctx)
		} else if other.err != nil {
			return nil, other.err
		}
	}
	mine := &sharedDial{done: make(chan struct{})}
	d.dialing = mine
	d.mu.Unlock()

	r, err := c.dial(ctx, p)
	if err == errOffline { // it may be between two connections
		time.Sleep(reconnectPause)
		r, err = c.dial(ctx, p)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if opened, ok := r.(sessionRoute); ok {
		d.session = opened.session
	}
	if ctx.Err() == nil { // one caller's cancellation is not the others' failure
		mine.err = err
	}
	d.dialing = nil
	close(mine.done)
	return r, err
}

func (c *Client) dial(ctx context.Context, p pairing.Pairing) (route, error) {
	socket, err := c.dialInTurn(ctx, p, channel.Session)
	if err != nil {
		return nil, err
	}
	if socket.Subprotocol() != channel.Session {
		return &classicRoute{pairing: p, client: c, first: socket}, nil
	}
	socket.endTurn()
	s, err := openSession(ctx, socket.Conn, p)
	if err != nil {
		return nil, err
	}
	go s.watch(c.ConfigDir)
	return sessionRoute{c, s}, nil
}

package bridge

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// A dialer keeps a Client's session.
type dialer struct {
	mu      sync.Mutex
	session *session
	dialing *attempt // nil unless a call is dialling
}

// An attempt lets calls that arrive together share one dial, and its failure.
type attempt struct {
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
	mine := &attempt{done: make(chan struct{})}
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
	socket, err := dialInTurn(ctx, p, c.ConfigDir, channel.Session)
	if err != nil {
		return nil, err
	}
	if socket.Subprotocol() != channel.Session {
		return &classicRoute{pairing: p, configDir: c.ConfigDir, first: socket}, nil
	}
	socket.endTurn()
	s, err := openSession(ctx, socket.Conn, p)
	if err != nil {
		return nil, err
	}
	go s.watch(c.ConfigDir)
	return sessionRoute{c, s}, nil
}

// A heldSocket is a socket to the relay, and the local turn to have one.
type heldSocket struct {
	*websocket.Conn
	endTurn func()
}

func dialInTurn(ctx context.Context, p pairing.Pairing, configDir, offer string) (*heldSocket, error) {
	endTurn, err := takeTurn(ctx, configDir)
	if err != nil {
		return nil, err
	}
	conn, err := link.Dial(ctx, p, channel.Codex, offer)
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

// sessionRoute is a session, and the means to replace it. It never falls back
// to classic frames, so nothing written on a session can be repeated there.
type sessionRoute struct {
	client  *Client
	session *session
}

func (r sessionRoute) call(ctx context.Context, op string, args, result wire.Value) error {
	started := time.Now()
	err := r.attempt(ctx, op, args, result)
	if _, broke := errors.AsType[brokenLink](err); broke && !wire.Changes(op) && !errors.Is(err, errNoAnswer) {
		left := wire.PatienceOf(args)
		*left = patience(left.Wait() - time.Since(started))
		return r.attempt(ctx, op, args, result) // a look-up is safe to repeat
	}
	return err
}

func (r sessionRoute) attempt(ctx context.Context, op string, args, result wire.Value) error {
	if r.session.usableFor(r.session.pairing) {
		return r.session.call(ctx, op, args, result)
	}
	if set, err := r.client.load(); err != nil || !set.pairing.Equal(r.session.pairing) {
		return errPairingChanged
	}
	next, err := r.client.reach(ctx, r.session.pairing)
	if err != nil {
		return err
	}
	defer next.release()
	renewed, ok := next.(sessionRoute)
	if !ok {
		return errSessionsGone
	}
	return renewed.session.call(ctx, op, args, result)
}

func (sessionRoute) release() {}

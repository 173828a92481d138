package bridge

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// A dialer holds a Client's session, and makes sure that only one call dials at a time.
type dialer struct {
	mu      sync.Mutex
	session *session
	dialing *sharedDial // nil unless a call is dialling
}

// A sharedDial is a dial in progress. Calls that arrive meanwhile wait for it, and
// share its failure.
type sharedDial struct {
	done chan struct{} // closed when the dial has ended
	err  error         // set before done is closed
}

// connectToCompanion returns the best route to the companion: the open session, a new
// session, or else the classic route. It writes no request.
func (c *Client) connectToCompanion(ctx context.Context, p pairing.Pairing) (route, error) {
	d := &c.dialer
	for {
		d.mu.Lock()
		s, other := d.session, d.dialing
		if s != nil && s.usableFor(p) {
			d.mu.Unlock()
			return sessionRoute{c, s}, nil
		}
		if other == nil {
			break // with d.mu held
		}
		d.mu.Unlock()
		select {
		case <-other.done:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, contextError(ctx)
		} else if other.err != nil {
			return nil, other.err
		}
	}
	mine := &sharedDial{done: make(chan struct{})}
	d.dialing = mine
	d.mu.Unlock()

	r, err := c.dial(ctx, p)
	if err == errOffline { // the companion may be reconnecting
		time.Sleep(reconnectPause)
		r, err = c.dial(ctx, p)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if opened, ok := r.(sessionRoute); ok {
		d.session = opened.session
	}
	if ctx.Err() == nil { // if this caller cancelled, the waiting ones dial for themselves
		mine.err = err
	}
	d.dialing = nil
	close(mine.done)
	return r, err
}

// dial opens a socket that offers a session, and returns the route that the relay's
// choice allows. A session shares the channel, so it gives up the channel lock.
func (c *Client) dial(ctx context.Context, p pairing.Pairing) (route, error) {
	socket, err := c.lockAndDial(ctx, p, channel.Session)
	if err != nil {
		return nil, err
	}
	if socket.Subprotocol() != channel.Session {
		return &classicRoute{pairing: p, client: c, spare: socket}, nil
	}
	socket.unlock()
	s, err := openSession(ctx, socket.Conn, p)
	if err != nil {
		return nil, err
	}
	go s.watch(c.ConfigDir)
	return sessionRoute{c, s}, nil
}

// lockTimeout bounds the wait for the channel lock.
const lockTimeout = 2 * time.Minute

// lockChannel takes the channel lock, a file lock that all of the user's processes
// share. A classic channel has room for one workstation socket, and a second would
// evict the first. Every dial needs the lock, since only the relay's answer shows
// whether the channel is classic.
func lockChannel(ctx context.Context, configDir string) (unlock func(), err error) {
	failed := func(err error) error {
		return wire.Fail(wire.CodeConfigInvalid,
			"The lock file bridge.turn beside the pairing cannot be used ("+private.Cause(err)+
				"). Correct or remove it.")
	}
	lock, err := private.Open(filepath.Join(configDir, "bridge.turn"), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, failed(err)
	}
	unlock = func() { lock.Close() }
	locked := make(chan error, 1)
	go func() { locked <- unix.Flock(int(lock.Fd()), unix.LOCK_EX) }()
	select {
	case err := <-locked:
		if err != nil {
			unlock()
			return nil, failed(err)
		}
		return unlock, nil
	case <-ctx.Done():
		err = contextError(ctx)
	case <-time.After(lockTimeout):
		err = wire.Fail(wire.CodeTimeout,
			"Other calls on this machine held the channel for the limit of 2 minutes. "+
				"Check for a stopped codex-grok-mcp process.")
	}
	// flock cannot be interrupted, so release the lock whenever it is granted.
	go func() { <-locked; unlock() }()
	return nil, err
}

// A lockedSocket is a socket to the relay, together with the channel lock.
type lockedSocket struct {
	*websocket.Conn
	unlock func()
}

// lockAndDial takes the channel lock and dials the relay, offering a subprotocol unless
// offer is empty. The caller must release the socket, or at least unlock it.
func (c *Client) lockAndDial(
	ctx context.Context, p pairing.Pairing, offer string,
) (*lockedSocket, error) {
	transport, err := c.newTransport()
	if err != nil {
		return nil, err
	}
	unlock, err := lockChannel(ctx, c.ConfigDir)
	if err != nil {
		return nil, err
	}
	conn, err := link.Dial(ctx, transport, p, channel.Codex, offer)
	if err != nil {
		unlock()
		return nil, cmp.Or(contextError(ctx), err)
	}
	return &lockedSocket{conn, unlock}, nil
}

func (s *lockedSocket) release() {
	s.Close(websocket.CloseNormal, "")
	s.unlock()
}

// newTransport calls NewTransport, if it is set. A nil transport means the defaults.
func (c *Client) newTransport() (*http.Transport, error) {
	if c.NewTransport == nil {
		return nil, nil
	}
	transport, err := c.NewTransport()
	if err != nil {
		detail := strings.TrimPrefix(err.Error(), "["+wire.CodeConfigInvalid+"] ")
		return nil, wire.Fail(wire.CodeConfigInvalid, detail)
	}
	return transport, nil
}

package relay

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// The deadline outlasts a blocked write, during which the sender's pongs go unread.
const (
	pingInterval = 30 * time.Second
	pingDeadline = 20 * time.Second
)

const unavailable = "peer unavailable"

// room is one channel: at most one socket for each role.
type room struct {
	admitted int // sockets that refer to this room; guarded by Relay.mu

	mu            sync.Mutex
	codex, bridge *websocket.Conn
	closed        bool
}

// seats returns the places of a role and of its peer. The caller holds mu.
func (room *room) seats(role channel.Role) (own, peer **websocket.Conn) {
	if role == channel.Bridge {
		return &room.bridge, &room.codex
	}
	return &room.codex, &room.bridge
}

// join upgrades the request and seats it. The lock covers both steps, so a
// client that has seen its 101 can already be reached.
func (room *room) join(w http.ResponseWriter, r *http.Request, role channel.Role) (*websocket.Conn, error) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.closed {
		w.WriteHeader(http.StatusServiceUnavailable)
		return nil, http.ErrServerClosed
	}
	conn, err := websocket.Accept(w, r, websocket.AcceptOptions{
		MaxMessage: channel.MaxMessage,
		TooLarge:   func() (int, string) { return room.refuseTooLarge(role) },
	})
	if err != nil {
		return nil, err
	}
	own, _ := room.seats(role)
	if older := *own; older != nil {
		go older.Close(channel.CloseReplaced, "replaced")
	}
	*own = conn
	return conn, nil
}

// refuseTooLarge reports an absent peer ahead of the size, as the protocol asks.
func (room *room) refuseTooLarge(role channel.Role) (code int, reason string) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if _, peer := room.seats(role); *peer == nil {
		return channel.ClosePeerUnavailable, unavailable
	}
	return websocket.CloseTooLarge, "frame too large"
}

// serve forwards a socket's messages until it ends. Nothing is queued: the
// next message is read only once the peer has taken this one, so a slow peer
// pauses its own channel alone, until the write limit drops it.
func (room *room) serve(conn *websocket.Conn, role channel.Role) {
	conn.KeepAlive(pingInterval, pingDeadline)
	for {
		message, err := conn.Read()
		if err != nil {
			room.leave(conn, role, err)
			return
		}
		peer, seated := room.peerOf(conn, role)
		if !seated {
			continue // whoever unseated this socket is closing it
		}
		if peer == nil || peer.Write(message) != nil {
			if room.leave(conn, role, nil) {
				conn.Close(channel.ClosePeerUnavailable, unavailable)
			}
		}
	}
}

func (room *room) peerOf(conn *websocket.Conn, role channel.Role) (peer *websocket.Conn, seated bool) {
	room.mu.Lock()
	defer room.mu.Unlock()
	own, other := room.seats(role)
	return *other, *own == conn
}

// leave frees a socket's seat and reports whether it still had one. When the
// companion leaves, the workstation is closed too, rather than left waiting.
func (room *room) leave(conn *websocket.Conn, role channel.Role, cause error) bool {
	room.mu.Lock()
	defer room.mu.Unlock()
	own, _ := room.seats(role)
	if *own != conn {
		return false
	}
	*own = nil
	if role == channel.Bridge && room.codex != nil {
		code, reason := channel.ClosePeerUnavailable, unavailable
		if closed, ok := errors.AsType[*websocket.CloseError](cause); ok && closed.Code == channel.ClosePeerRejected {
			code, reason = channel.ClosePeerRejected, "peer rejected frame"
		}
		go room.codex.Close(code, reason)
		room.codex = nil
	}
	return true
}

func (room *room) close() {
	room.mu.Lock()
	defer room.mu.Unlock()
	for _, conn := range []*websocket.Conn{room.codex, room.bridge} {
		if conn != nil {
			go conn.Close(websocket.CloseGoingAway, "relay stopping")
		}
	}
	room.codex, room.bridge, room.closed = nil, nil, true
}

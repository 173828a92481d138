package relay

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// pingDeadline is longer than a write can block. A sender's pongs go unread while its
// message is being written, and it must not be dropped for that.
const (
	pingInterval = 30 * time.Second
	pingDeadline = 20 * time.Second
)

const unavailableReason = "peer unavailable"

// A room holds the sockets of one channel. It has one seat for each role, and is in one
// of two modes, which the companion's subprotocol decides:
//
//   - Classic: each seated socket's messages are written straight to the other seat.
//     A new socket takes its role's seat, and the old one is closed.
//   - Shared: the companion is seated and has a hub. Workstations take no seat; they
//     are the hub's peers.
//
// A workstation that is seated when a shared companion arrives becomes its first peer.
// Each socket has one goroutine, running serve. Close waits for the other end, so code
// that holds mu closes sockets with a go statement.
type room struct {
	admitted int // sockets that refer to this room; guarded by Relay.mu

	mu            sync.Mutex
	codex, bridge *websocket.Conn
	hub           *hub // set while bridge is a shared companion
	// peers keeps each peer until its socket ends, which may be after its hub has closed.
	peers  map[*websocket.Conn]*peer
	closed bool
}

// seats returns the seat of role and the seat of the other role. The caller holds mu.
func (room *room) seats(role channel.Role) (own, other **websocket.Conn) {
	if role == channel.Bridge {
		return &room.bridge, &room.codex
	}
	return &room.codex, &room.bridge
}

// join upgrades the request, and seats the socket or makes it a peer. The lock covers
// both steps, so a client that has seen the 101 response can already be reached.
func (room *room) join(
	w http.ResponseWriter, r *http.Request, role channel.Role,
) (*websocket.Conn, error) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if room.closed {
		w.WriteHeader(http.StatusServiceUnavailable)
		return nil, http.ErrServerClosed
	}
	conn, err := websocket.Accept(w, r, room.acceptOptions(r, role))
	if err != nil {
		return nil, err
	}
	switch {
	case role == channel.Codex && room.hub != nil:
		room.addPeer(conn)
	case conn.Subprotocol() == channel.Session:
		// The workstation wants a session, and there is no companion to have one with.
		go conn.Close(channel.ClosePeerUnavailable, unavailableReason)
	default:
		room.seat(conn, role)
	}
	return conn, nil
}

// acceptOptions picks a socket's subprotocol and size limit. The caller holds mu.
func (room *room) acceptOptions(r *http.Request, role channel.Role) websocket.AcceptOptions {
	if role == channel.Bridge && websocket.Offers(r, channel.Shared) {
		return websocket.AcceptOptions{Subprotocol: channel.Shared, MaxMessage: channel.MaxEnvelope}
	}
	options := websocket.AcceptOptions{
		MaxMessage: channel.MaxMessage,
		TooLarge:   func() (int, string) { return room.refuseTooLarge(role) },
	}
	if classic := room.bridge != nil && room.hub == nil; role == channel.Codex && !classic {
		options.Subprotocol = channel.Session
	}
	return options
}

// seat puts conn in its role's seat, and closes any socket that was there. The caller
// holds mu.
func (room *room) seat(conn *websocket.Conn, role channel.Role) {
	own, _ := room.seats(role)
	if older := *own; older != nil {
		go older.Close(channel.CloseReplaced, "replaced")
	}
	*own = conn
	room.closeHub()
	if conn.Subprotocol() == channel.Shared {
		room.hub = newHub(conn)
		if waiting := room.codex; waiting != nil {
			room.codex = nil
			room.addPeer(waiting)
		}
	}
}

// addPeer puts a workstation on the hub, or refuses it. The caller holds mu.
func (room *room) addPeer(conn *websocket.Conn) {
	p := room.hub.add(conn)
	if p == nil {
		go conn.Close(channel.CloseFull, "channel full")
		return
	}
	if room.peers == nil {
		room.peers = map[*websocket.Conn]*peer{}
	}
	room.peers[conn] = p
}

// closeHub ends the shared channel, if there is one. The caller holds mu.
func (room *room) closeHub() {
	if room.hub != nil {
		room.hub.close()
		room.hub = nil
	}
}

// refuseTooLarge picks the close code for a message that is too large. If the other
// seat is empty, the protocol requires reporting that instead of the size.
func (room *room) refuseTooLarge(role channel.Role) (code int, reason string) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if _, other := room.seats(role); *other == nil {
		return channel.ClosePeerUnavailable, unavailableReason
	}
	return websocket.CloseTooLarge, "frame too large"
}

// serve forwards a socket's messages until the socket ends. Only messages to a hub's
// peers are queued. Any other message is written before the next is read, so a slow
// reader holds up only its own channel, until the write times out and drops it.
func (room *room) serve(conn *websocket.Conn, role channel.Role) {
	conn.KeepAlive(pingInterval, pingDeadline)
	for {
		message, err := conn.Read()
		if err != nil {
			room.leave(conn, role, err)
			return
		}
		switch at := room.positionOf(conn, role); {
		case at.peer != nil:
			// Waiting behind other peers for the companion's socket can take longer than
			// pingDeadline, and this socket's pongs go unread meanwhile.
			conn.Pause()
			at.peer.forward(message)
			conn.Resume()
		case !at.seated: // whoever unseated this socket is closing it
		case at.hub != nil:
			if !at.hub.deliver(message) && room.leave(conn, role, nil) {
				conn.Close(channel.ClosePolicy, "invalid envelope")
			}
		case at.other == nil || at.other.Write(message) != nil:
			if room.leave(conn, role, nil) {
				conn.Close(channel.ClosePeerUnavailable, unavailableReason)
			}
		}
	}
}

// A position is a socket's place in its room at one moment. It is looked up for each
// message, since a seated workstation becomes a peer if a shared companion arrives.
type position struct {
	peer   *peer // set if the socket is a peer
	seated bool
	hub    *hub
	other  *websocket.Conn // in the other seat
}

func (room *room) positionOf(conn *websocket.Conn, role channel.Role) position {
	room.mu.Lock()
	defer room.mu.Unlock()
	own, other := room.seats(role)
	return position{peer: room.peers[conn], seated: *own == conn, hub: room.hub, other: *other}
}

// leave removes a socket from the room, and reports whether it was still there. When
// the companion leaves, the workstations are closed too, so that none is left waiting.
func (room *room) leave(conn *websocket.Conn, role channel.Role, cause error) bool {
	room.mu.Lock()
	if p := room.peers[conn]; p != nil {
		delete(room.peers, conn)
		room.mu.Unlock() // the companion may be slow to take the notice
		p.leave()
		return true
	}
	defer room.mu.Unlock()
	own, _ := room.seats(role)
	if *own != conn {
		return false
	}
	*own = nil
	room.closeHub()
	if role == channel.Bridge && room.codex != nil {
		code, reason := channel.ClosePeerUnavailable, unavailableReason
		closed, ok := errors.AsType[*websocket.CloseError](cause)
		if ok && closed.Code == channel.ClosePeerRejected {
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
	for _, conn := range append(slices.Collect(maps.Keys(room.peers)), room.codex, room.bridge) {
		if conn != nil {
			go conn.Close(websocket.CloseGoingAway, "relay stopping")
		}
	}
	room.codex, room.bridge, room.hub, room.peers = nil, nil, nil, nil
	room.closed = true
}

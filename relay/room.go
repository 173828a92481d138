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

// The deadline outlasts a blocked write, during which the sender's pongs go unread.
const (
	pingInterval = 30 * time.Second
	pingDeadline = 20 * time.Second
)

const unavailable = "peer unavailable"

// room is one channel. It seats at most one socket for each role, but while the
// companion is a shared one, workstations are its peers and take no seat.
type room struct {
	admitted int // sockets that refer to this room; guarded by Relay.mu

	mu            sync.Mutex
	codex, bridge *websocket.Conn
	hub           *hub                      // set while bridge is a shared companion
	peers         map[*websocket.Conn]*peer // until their sockets end, which may be after their hub does
	closed        bool
}

// seats returns the places of a role and of the other. The caller holds mu.
func (room *room) seats(role channel.Role) (own, other **websocket.Conn) {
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
	conn, err := websocket.Accept(w, r, room.terms(r, role))
	if err != nil {
		return nil, err
	}
	switch {
	case role == channel.Codex && room.hub != nil:
		room.addPeer(conn)
	case conn.Subprotocol() == channel.Session:
		go conn.Close(channel.ClosePeerUnavailable, unavailable)
	default:
		room.seat(conn, role)
	}
	return conn, nil
}

// terms picks a socket's subprotocol and size limit. The caller holds mu.
func (room *room) terms(r *http.Request, role channel.Role) websocket.AcceptOptions {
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

// seat gives a socket its role's seat, whoever has it. The caller holds mu.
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

// refuseTooLarge reports an absent peer ahead of the size, as the protocol asks.
func (room *room) refuseTooLarge(role channel.Role) (code int, reason string) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if _, other := room.seats(role); *other == nil {
		return channel.ClosePeerUnavailable, unavailable
	}
	return websocket.CloseTooLarge, "frame too large"
}

// serve forwards a socket's messages until it ends. Only a hub's peers have
// queues. Otherwise the next message is read once the other end has taken this
// one, so a slow reader pauses its own channel alone, until the write limit
// drops it.
func (room *room) serve(conn *websocket.Conn, role channel.Role) {
	conn.KeepAlive(pingInterval, pingDeadline)
	for {
		message, err := conn.Read()
		if err != nil {
			room.leave(conn, role, err)
			return
		}
		switch route := room.routeOf(conn, role); {
		case route.peer != nil:
			conn.Pause() // behind other peers, the wait can outlast a ping's deadline
			route.peer.forward(message)
			conn.Resume()
		case !route.seated: // whoever unseated this socket is closing it
		case route.hub != nil:
			if !route.hub.deliver(message) && room.leave(conn, role, nil) {
				conn.Close(channel.ClosePolicy, "invalid envelope")
			}
		case route.other == nil || route.other.Write(message) != nil:
			if room.leave(conn, role, nil) {
				conn.Close(channel.ClosePeerUnavailable, unavailable)
			}
		}
	}
}

// route is a socket's place in its room at one moment. It is looked up for each
// message, since a seated workstation becomes a peer if a shared companion comes.
type route struct {
	peer   *peer // the socket itself, if it is one
	seated bool
	hub    *hub
	other  *websocket.Conn // in the other seat
}

func (room *room) routeOf(conn *websocket.Conn, role channel.Role) route {
	room.mu.Lock()
	defer room.mu.Unlock()
	own, other := room.seats(role)
	return route{peer: room.peers[conn], seated: *own == conn, hub: room.hub, other: *other}
}

// leave frees a socket's place and reports whether it still had one. When the
// companion leaves, the workstations are closed too, rather than left waiting.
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
	for _, conn := range append(slices.Collect(maps.Keys(room.peers)), room.codex, room.bridge) {
		if conn != nil {
			go conn.Close(websocket.CloseGoingAway, "relay stopping")
		}
	}
	room.codex, room.bridge, room.hub, room.peers = nil, nil, nil, nil
	room.closed = true
}

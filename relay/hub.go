package relay

import (
	"math"
	"sync"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// The close codes that a companion may choose for a peer.
const firstPrivateCode, lastPrivateCode = 4000, 4999

// A hub lets many workstations, its peers, share one companion socket.
//
// Each peer gets a number that the hub never reuses. A peer's message is wrapped in an
// envelope with that number, and written to the companion by the peer's own goroutine,
// so a slow companion slows the senders. An envelope from the companion is unwrapped
// and put in that peer's outbox, so a slow peer holds up nobody else.
//
// A hub lives as long as its companion's socket. The next socket gets a new hub, so a
// message meant for one companion can never reach the next.
type hub struct {
	companion *websocket.Conn

	mu    sync.Mutex // never held while waiting for a socket
	peers map[uint32]*peer
	last  uint32 // the newest peer's number
}

// A peer is a workstation's socket on a shared channel.
type peer struct {
	hub    *hub
	number uint32
	out    outbox
}

func newHub(companion *websocket.Conn) *hub {
	return &hub{companion: companion, peers: map[uint32]*peer{}}
}

// add makes a socket a peer. It returns nil if the hub is full or out of numbers.
func (hub *hub) add(conn *websocket.Conn) *peer {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	if len(hub.peers) >= channel.MaxPeers {
		return nil
	}
	if hub.last == math.MaxUint32 {
		// The companion's next socket starts counting again.
		go hub.companion.Close(websocket.CloseGoingAway, "out of peer numbers")
		return nil
	}
	hub.last++
	p := &peer{hub: hub, number: hub.last, out: outbox{conn: conn}}
	hub.peers[p.number] = p
	return p
}

func (hub *hub) find(number uint32) *peer {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	return hub.peers[number]
}

// remove takes a peer out of the hub, and reports whether it was still there.
func (hub *hub) remove(p *peer) bool {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	present := hub.peers[p.number] != nil
	delete(hub.peers, p.number)
	return present
}

// deliver acts on a message from the companion without waiting for any peer.
// It reports whether the message was an envelope.
func (hub *hub) deliver(message websocket.Message) bool {
	envelope, ok := channel.ParseEnvelope(message.Data)
	if !ok || !message.Binary {
		return false
	}
	switch p := hub.find(envelope.Peer); {
	case p == nil: // a late reply to a peer that has left
	case envelope.Kind == channel.Close:
		code := envelope.Code()
		if code < firstPrivateCode || code > lastPrivateCode {
			code = websocket.CloseNormal
		}
		hub.remove(p)
		p.out.close(code, "")
	default:
		isBinary := envelope.Kind == channel.Binary
		p.out.send(websocket.Message{Binary: isBinary, Data: envelope.Payload})
	}
	return true
}

// close closes every peer, once it has been sent the messages in its outbox.
func (hub *hub) close() {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, p := range hub.peers {
		p.out.close(channel.ClosePeerUnavailable, unavailableReason)
	}
	clear(hub.peers)
}

// send writes an envelope to the companion, and blocks until that is done. If the write
// fails, the companion's read fails too, and its goroutine closes the hub.
func (hub *hub) send(envelope channel.Envelope) {
	hub.companion.Write(websocket.Message{Binary: true, Data: envelope.Bytes()})
}

// forward passes a peer's message on, unless the peer is being closed.
func (p *peer) forward(message websocket.Message) {
	kind := channel.Text
	if message.Binary {
		kind = channel.Binary
	}
	if p.hub.find(p.number) != nil {
		p.hub.send(channel.Envelope{Kind: kind, Peer: p.number, Payload: message.Data})
	}
}

// leave tells the companion that a peer is gone, unless the companion closed it. Only
// the goroutine that calls forward calls leave, so the notice follows the last message.
func (p *peer) leave() {
	if p.hub.remove(p) {
		p.hub.send(channel.Closing(p.number, websocket.CloseNormal))
	}
}

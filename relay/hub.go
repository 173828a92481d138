package relay

import (
	"math"
	"sync"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// The close codes that a companion may choose for a peer.
const firstPrivateCode, lastPrivateCode = 4000, 4999

// hub is the shared channel of one companion socket. A peer's number means
// nothing outside its hub, so nothing can cross to the companion's successor.
type hub struct {
	companion *websocket.Conn

	mu    sync.Mutex // never held while waiting for a socket
	peers map[uint32]*peer
	last  uint32 // the newest peer's number
}

// peer is a workstation's socket on a shared channel.
type peer struct {
	hub    *hub
	number uint32
	out    outbox
}

func newHub(companion *websocket.Conn) *hub {
	return &hub{companion: companion, peers: map[uint32]*peer{}}
}

// add makes a socket a peer. It returns nil if there is no place for it.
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

// remove frees a peer's place and reports whether it still had one.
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
		p.out.send(websocket.Message{Binary: envelope.Kind == channel.Binary, Data: envelope.Payload})
	}
	return true
}

// close ends every peer, after whatever the companion had already sent it.
func (hub *hub) close() {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, p := range hub.peers {
		p.out.close(channel.ClosePeerUnavailable, unavailable)
	}
	clear(hub.peers)
}

// tell waits until the companion has taken an envelope, which is what pauses a
// sender. If the write fails, the companion's reader ends and closes the hub.
func (hub *hub) tell(envelope channel.Envelope) {
	hub.companion.Write(websocket.Message{Binary: true, Data: envelope.Bytes()})
}

// forward passes a peer's message on, unless the peer is being closed.
func (p *peer) forward(message websocket.Message) {
	kind := channel.Text
	if message.Binary {
		kind = channel.Binary
	}
	if p.hub.find(p.number) != nil {
		p.hub.tell(channel.Envelope{Kind: kind, Peer: p.number, Payload: message.Data})
	}
}

// leave tells the companion that a peer is gone, unless that was its own doing.
// Only the goroutine that calls forward calls it, so the notice comes last.
func (p *peer) leave() {
	if p.hub.remove(p) {
		p.hub.tell(channel.Closing(p.number, websocket.CloseNormal))
	}
}

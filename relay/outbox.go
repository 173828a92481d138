package relay

import (
	"sync"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

const (
	// maxQueued is how many bytes may wait for one peer: two of a session's largest
	// responses, with room to spare.
	maxQueued = 9 << 20
	// messageCost is added to each message's size, so that empty messages cannot fill
	// memory without reaching maxQueued.
	messageCost = 64
)

// An outbox writes to a peer in order, and never makes its caller wait. It has a
// goroutine and a buffer only while there is something to write.
type outbox struct {
	conn *websocket.Conn

	mu       sync.Mutex
	queue    []websocket.Message
	queued   int  // the total cost of the messages in queue
	draining bool // drain is running
	code     int  // if not 0, the socket closes with this code once queue is empty
	reason   string
}

// send queues a message, or closes the peer if it has fallen too far behind.
func (o *outbox) send(message websocket.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.code != 0: // the peer is being closed
	case o.queued+cost(message) > maxQueued:
		o.queue, o.queued = nil, 0
		o.code, o.reason = channel.ClosePolicy, "reading too slowly"
		go o.conn.Close(o.code, o.reason) // drain is stuck in a write, which this ends
	default:
		o.queue, o.queued = append(o.queue, message), o.queued+cost(message)
		o.wake()
	}
}

// close closes the peer once it has taken the messages that are queued.
func (o *outbox) close(code int, reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.code == 0 {
		o.code, o.reason = code, reason
		o.wake()
	}
}

// wake makes sure that drain runs. The caller holds mu.
func (o *outbox) wake() {
	if !o.draining {
		o.draining = true
		go o.drain()
	}
}

// drain writes the queued messages, and then closes the socket if that was asked for.
func (o *outbox) drain() {
	o.mu.Lock()
	for len(o.queue) > 0 {
		message := o.queue[0]
		o.queue[0] = websocket.Message{}
		o.queue, o.queued = o.queue[1:], o.queued-cost(message)
		o.mu.Unlock()
		o.conn.Write(message) // if this fails, the socket's read fails too
		o.mu.Lock()
	}
	o.queue, o.draining = nil, false
	code, reason := o.code, o.reason
	o.mu.Unlock()
	if code != 0 {
		o.conn.Close(code, reason)
	}
}

func cost(message websocket.Message) int { return len(message.Data) + messageCost }

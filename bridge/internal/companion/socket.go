package companion

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// A socket is one connection to the relay. Only serve's goroutine touches peers.
type socket struct {
	*companion
	conn  *websocket.Conn
	peers map[uint32]*peer // those with a session
}

var (
	errRefusedFrame = wire.Fail(wire.CodeInvalidResponse, "A frame was refused: its sender has another key, or a newer protocol.")
	errBadEnvelope  = wire.Fail(wire.CodeInvalidResponse, "The relay sent a malformed envelope. Update it.")
	errStaleRequest = wire.Fail(wire.CodeStaleRequest, "The request was over 60 s old when it arrived: it was held up, or the VM was paused. The next call starts a new session.")
	errLateAnswer   = wire.Fail(wire.CodeUnavailable, "The relay closed the socket, because a caller had left before its answer.")
)

// serve answers requests until the socket fails or ctx ends, and returns any failure.
func (s *socket) serve(ctx context.Context) error {
	defer s.conn.Abort()
	defer s.dropPeers(func(*peer) bool { return true })
	messages, failed := make(chan websocket.Message), make(chan error, 1)
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			m, err := s.conn.Read()
			if err != nil {
				failed <- err
				return
			}
			select {
			case messages <- m:
			case <-done:
			}
		}
	}()

	sweep := time.Tick(5 * time.Second)
	for {
		select {
		case m := <-messages:
			if err := s.receive(ctx, m); err != nil {
				s.conn.Close(channel.ClosePeerRejected, "invalid frame")
				return err
			}
		case <-sweep:
			s.dropPeers((*peer).overdue)
		case err := <-failed:
			return explainLoss(err)
		case <-ctx.Done():
			s.running.Wait() // so that a send in flight can still report its outcome
			s.conn.Close(websocket.CloseGoingAway, "stopping")
			return nil
		}
	}
}

// receive handles one message from the relay. It returns an error only if the socket must
// be closed. On a shared channel, a peer's bad message closes that peer alone.
func (s *socket) receive(ctx context.Context, m websocket.Message) error {
	if s.conn.Subprotocol() != channel.Shared {
		reply := func(frame []byte) { s.conn.Write(websocket.Message{Data: frame}) }
		if m.Binary || !s.acceptClassic(ctx, m.Data, reply) {
			return errRefusedFrame
		}
		return nil
	}
	e, ok := channel.ParseEnvelope(m.Data)
	if !m.Binary || !ok {
		return errBadEnvelope
	}
	p := s.peers[e.Peer]
	switch {
	case e.Kind == channel.Close:
		s.forget(e.Peer)
	case e.Kind == channel.Text:
		ok = p == nil && s.acceptClassic(ctx, e.Payload, func(frame []byte) {
			s.write(channel.Envelope{Kind: channel.Text, Peer: e.Peer, Payload: frame})
		})
	case p != nil:
		ok = s.acceptPart(p, e.Payload)
	case len(s.peers) >= channel.MaxPeers: // the relay's own count is not trusted
		s.write(channel.Closing(e.Peer, channel.CloseFull))
	default:
		ok = s.acceptHello(ctx, e.Peer, e.Payload)
	}
	if !ok {
		s.refuse(e.Peer)
	}
	return nil
}

func (s *socket) write(e channel.Envelope) error {
	return s.conn.Write(websocket.Message{Binary: true, Data: e.Bytes()})
}

// refuse ends a peer's session, and has the relay close its socket.
func (s *socket) refuse(number uint32) {
	s.forget(number)
	s.write(channel.Closing(number, channel.ClosePeerRejected))
}

func (s *socket) dropPeers(should func(*peer) bool) {
	for number, p := range s.peers {
		if should(p) {
			s.refuse(number)
		}
	}
}

// forget ends a peer's session, which cancels its requests.
func (s *socket) forget(number uint32) {
	if p := s.peers[number]; p != nil {
		p.end()
		delete(s.peers, number)
		s.state.setPeers(len(s.peers))
	}
}

// explainLoss names the cause of a failed read.
func explainLoss(err error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	switch {
	case ok && closed.Code == channel.CloseReplaced:
		return wire.Fail(wire.CodeUnavailable, "Another companion took over this pairing. Stop one of them.")
	case ok && closed.Code == channel.ClosePeerUnavailable:
		return errLateAnswer
	}
	return wire.Fail(wire.CodeUnavailable, "The connection to the relay was lost.")
}

const (
	// unfinishedLimit is how long a peer may leave a handshake or a request unfinished.
	unfinishedLimit = 15 * time.Second
	// silentLimit frees the place of a peer that vanished without the relay noticing.
	silentLimit = wire.MaxWait + 10*time.Minute
)

// A peer is one workstation's session.
type peer struct {
	session *link.Session
	ctx     context.Context // the parent of its requests' contexts
	end     context.CancelFunc
	due     time.Time // when it is dropped, unless a whole request has arrived
	cancels sync.Map  // request id → context.CancelFunc
}

func (p *peer) overdue() bool { return time.Now().After(p.due) }

// acceptHello answers the first message of a handshake, and reports whether the
// peer now has a session.
func (s *socket) acceptHello(ctx context.Context, number uint32, hello []byte) bool {
	greeting := plain.Marshal(wire.Greeting{NowMS: time.Now().UnixMilli()})
	session, err := link.NewHandshake(s.Pairing).Respond(hello, greeting, func(data []byte) error {
		return s.write(channel.Envelope{Kind: channel.Binary, Peer: number, Payload: data})
	})
	if err != nil {
		if len(hello) == link.HelloSize { // and not the rest of a session that has ended
			s.state.noteError(errRefusedFrame)
		}
		return false
	}
	p := &peer{session: session, due: time.Now().Add(unfinishedLimit)}
	p.ctx, p.end = context.WithCancel(ctx)
	s.peers[number] = p
	s.state.setPeers(len(s.peers))
	return true
}

// acceptPart takes the next part of a request, and reports whether the session
// may go on.
func (s *socket) acceptPart(p *peer, part []byte) bool {
	message, err := p.session.Receive(part)
	if err != nil {
		return false
	}
	if message == nil { // more parts are to come
		if soon := time.Now().Add(unfinishedLimit); soon.Before(p.due) {
			p.due = soon
		}
		return true
	}
	p.due = time.Now().Add(silentLimit)
	var req wire.Request
	if wire.Decode(message, &req) != nil {
		return false
	}
	if !isFresh(req) {
		s.respond(p, req, nil, errStaleRequest)
		return false
	}
	s.acceptRequest(p, req)
	return true
}

// acceptRequest starts on a request that is authentic and fresh.
func (s *socket) acceptRequest(p *peer, req wire.Request) {
	args, err := bots.ParseSession(req)
	if err != nil {
		s.respond(p, req, nil, err)
		return
	}
	if target, ok := args.(*wire.CancelArgs); ok {
		if cancel, ok := p.cancels.Load(target.ID); ok {
			cancel.(context.CancelFunc)()
		}
		return
	}
	ctx, cancel := context.WithCancel(p.ctx)
	p.cancels.Store(req.ID, cancel)
	s.start(ctx, req, args, func(result any, err error) {
		p.cancels.Delete(req.ID)
		cancel()
		s.respond(p, req, result, err)
	})
}

func (s *socket) respond(p *peer, req wire.Request, result any, err error) {
	s.state.noteError(err)
	p.session.Send(encodeResponse(req, result, err, link.MaxResponse))
}

// acceptClassic starts on one classic frame, and reports false if it is not a
// valid request from the paired workstation.
func (c *companion) acceptClassic(ctx context.Context, frame []byte, reply func([]byte)) bool {
	plaintext, err := link.OpenFrame(c.Pairing, channel.Codex, frame)
	if err != nil {
		return false
	}
	req, args, err := bots.ParseClassic(plaintext)
	if err != nil {
		return false
	}
	respond := func(response []byte) { reply(link.SealFrame(c.Pairing, channel.Bridge, response)) }
	isSend := req.Op == wire.OpSend

	if response, first := c.seen.admit(req); !first {
		if response == nil { // an earlier copy of a send may have been delivered
			refusal := &wire.Error{Code: wire.CodeInvalidResponse, MayHaveDelivered: isSend}
			response = plain.Marshal(req.Answer(nil, refusal))
		}
		respond(response)
		return true
	}
	finish := func(result any, err error) {
		c.state.noteError(err)
		response := encodeResponse(req, result, err, link.MaxClassicBytes)
		if isSend {
			c.seen.keep(req.ID, response)
		}
		respond(response)
	}
	if isSend {
		err = c.replay.Claim(req.ID)
	}
	switch {
	case err != nil:
		c.Log.Print("send refused: ", wire.Describe(err))
		finish(nil, err)
	case c.Restrictions.SessionsOnly:
		// This refusal says that nothing was delivered. It comes after Claim, because only
		// that shows that no earlier copy of the request was sent.
		finish(nil, wire.Fail(wire.CodeUpgradeRequired, ""))
	default:
		c.start(ctx, req, args, finish)
	}
	return true
}

const maxSeen = 8192

// seenRequests remembers classic requests for as long as a copy could be fresh.
type seenRequests struct {
	mu   sync.Mutex
	byID map[string]seenRequest
}

type seenRequest struct {
	at       time.Time // wall time only, like the stamps
	response []byte    // of a finished send
}

// admit reports whether req is fresh and new. For a copy of a finished send it
// returns the response that the first got.
func (s *seenRequests) admit(req wire.Request) (response []byte, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byID, func(_ string, r seenRequest) bool {
		return time.Since(r.at) > receipts.ReplayWindow
	})
	if earlier, ok := s.byID[req.ID]; ok || !isFresh(req) || len(s.byID) >= maxSeen {
		return earlier.response, false
	}
	s.byID[req.ID] = seenRequest{at: time.Now().Round(0)}
	return nil, true
}

// keep records the response to a finished send.
func (s *seenRequests) keep(id string, response []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id] = seenRequest{time.Now().Round(0), response}
}

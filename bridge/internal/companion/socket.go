package companion

import (
	"context"
	"errors"
	"time"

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
	errLateAnswer   = wire.Fail(wire.CodeUnavailable, "The relay closed the socket, because a caller had left before its answer.")
)

// serve answers on the socket until it fails, and says why it did.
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

// receive fails only if the whole socket must go. On a shared channel a peer's
// fault costs that peer alone.
func (s *socket) receive(ctx context.Context, m websocket.Message) error {
	if s.conn.Subprotocol() != channel.Shared {
		if m.Binary || !s.acceptClassic(ctx, m.Data, func(frame []byte) { s.conn.Write(websocket.Message{Data: frame}) }) {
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
		ok = p == nil && s.acceptClassic(ctx, e.Payload, func(frame []byte) { s.write(channel.Envelope{Kind: channel.Text, Peer: e.Peer, Payload: frame}) })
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

func (s *socket) forget(number uint32) {
	if p := s.peers[number]; p != nil {
		p.end()
		delete(s.peers, number)
		s.state.setPeers(len(s.peers))
	}
}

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

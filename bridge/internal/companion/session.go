package companion

import (
	"context"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

const (
	// unfinishedLimit is how long a peer may leave a handshake or a request unfinished.
	unfinishedLimit = 15 * time.Second
	// silentLimit frees the place of a peer that vanished without the relay noticing.
	silentLimit = wire.MaxWait + 10*time.Minute
)

// A peer is one workstation's session.
type peer struct {
	session *link.Session
	ctx     context.Context // of its requests
	end     context.CancelFunc
	due     time.Time // of its next whole request
	cancels sync.Map  // request id → context.CancelFunc
}

func (p *peer) overdue() bool { return time.Now().After(p.due) }

func (s *socket) acceptHello(ctx context.Context, number uint32, hello []byte) bool {
	greeting := plain.Marshal(wire.Greeting{NowMS: time.Now().UnixMilli()})
	session, err := link.Respond(s.Pairing, hello, greeting, func(data []byte) error {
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

// acceptPart reports whether the session may go on.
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
		s.respond(p, req, nil, wire.Fail(wire.CodeStaleRequest, "The request was over 60 s old when it arrived: it was held up, or the VM was paused. The next call starts a new session."))
		return false
	}
	s.acceptRequest(p, req)
	return true
}

// acceptRequest starts on a request that is authentic and fresh.
func (s *socket) acceptRequest(p *peer, req wire.Request) {
	args, err := req.SessionArgs()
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
	response := plain.Marshal(req.Answer(result, err))
	if len(response) > link.MaxResponse {
		response = plain.Marshal(req.Answer(nil, wire.Fail(wire.CodeOutputLimit, "The answer is over the limit of 4 MiB. Ask for less.")))
	}
	p.session.Send(response)
}

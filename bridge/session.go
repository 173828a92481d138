package bridge

import (
	"context"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

const (
	handshakeTimeout = 15 * time.Second
	// The companion answers within 30 s, so a longer silence is a broken link.
	sessionTimeout = 35 * time.Second
	idleLimit      = 5 * time.Minute
	watchInterval  = 2 * time.Second
	// maxDrift is how far wall and monotonic time may part, as they do in sleep.
	maxDrift = 2 * time.Second
)

// A session is one encrypted connection that many calls share.
type session struct {
	pairing pairing.Pairing
	conn    *websocket.Conn
	link    *link.Session

	// The companion's clock, and ours when we learnt it.
	theirClock, learnt time.Time

	ended context.Context // its cause is the error for calls in progress
	end   context.CancelCauseFunc

	mu       sync.Mutex
	waiting  map[string]chan wire.Response // by request id
	lastUsed time.Time
}

// shakeHands is the workstation's side of the handshake. It also returns the
// payload of the companion's answer.
func (s *session) shakeHands() (*link.Session, []byte, error) {
	write := func(data []byte) error {
		return s.conn.Write(websocket.Message{Binary: true, Data: data})
	}
	handshake := link.NewHandshake(s.pairing)
	hello, _ := handshake.WriteMessage(false, nil) // the first message cannot fail
	write(hello)                                   // if it fails, the read says why
	answer, err := s.read()
	if err != nil {
		return nil, nil, err
	}
	payload, err := handshake.ReadMessage(true, answer)
	if err != nil {
		return nil, nil, err
	}
	return handshake.Split(channel.Codex, write), payload, nil
}

// openSession shakes hands on conn, and owns it from then on.
func openSession(ctx context.Context, conn *websocket.Conn, p pairing.Pairing) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s := &session{pairing: p, conn: conn, waiting: map[string]chan wire.Response{}}
	keep := context.AfterFunc(ctx, conn.Abort)
	noise, payload, err := s.shakeHands()
	var greeting wire.Greeting
	switch {
	case !keep():
		return nil, interrupted(ctx)
	case err == link.ErrSession, err == nil && verify.Lenient(payload, &greeting) != nil:
		err = errMalformed
	case err != nil:
		err = explainClose(err, errOtherKey)
	}
	if err != nil {
		conn.Abort()
		return nil, err
	}
	s.link, s.theirClock, s.learnt, s.lastUsed = noise, time.UnixMilli(greeting.NowMS), time.Now(), time.Now()
	s.ended, s.end = context.WithCancelCause(context.Background())
	context.AfterFunc(s.ended, func() { conn.Close(websocket.CloseNormal, "") })
	go func() { s.end(brokenLink{s.receive()}) }()
	return s, nil
}

func (s *session) read() ([]byte, error) {
	m, err := s.conn.Read()
	if err == nil && !m.Binary {
		return nil, link.ErrSession
	}
	return m.Data, err
}

// receive hands each response to its caller, until the session fails.
func (s *session) receive() error {
	for {
		part, err := s.read()
		if err != nil {
			return explainClose(err, errSessionRefused)
		}
		message, err := s.link.Receive(part)
		if err == nil && message == nil {
			continue
		}
		var response wire.Response
		if err != nil || verify.Lenient(message, &response) != nil || response.V != wire.SessionVersion {
			return errMalformed
		}
		s.mu.Lock()
		if caller := s.waiting[response.ID]; caller != nil {
			caller <- response
			delete(s.waiting, response.ID)
			s.lastUsed = time.Now()
		}
		s.mu.Unlock()
	}
}

// watch hangs up once the session is idle, or its pairing is no longer the
// one on disk.
func (s *session) watch(configDir string) {
	for tick := time.Tick(watchInterval); ; {
		select {
		case <-s.ended.Done():
			return
		case <-tick:
		}
		if p, err := pairing.Load(configDir); err != nil || !p.Equal(s.pairing) {
			s.end(errPairingChanged)
		}
		s.mu.Lock()
		if len(s.waiting) == 0 && time.Since(s.lastUsed) > idleLimit {
			s.end(brokenLink{errLinkBroke})
		}
		s.mu.Unlock()
	}
}

// usableFor reports whether a call under p can be written now. If not, the
// session is over.
func (s *session) usableFor(p pairing.Pairing) bool {
	now := time.Now()
	if !p.Equal(s.pairing) {
		s.end(errPairingChanged)
	} else if drift := now.Round(0).Sub(s.learnt.Round(0)) - now.Sub(s.learnt); drift.Abs() > maxDrift {
		s.end(brokenLink{errLinkBroke})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUsed = now
	return s.ended.Err() == nil
}

// now is the companion's clock, a little slow. Allowing for the round trip
// would let a relay that stretched it buy time to hold a send back.
func (s *session) now() time.Time { return s.theirClock.Add(time.Since(s.learnt)) }

func (s *session) write(id, op string, args wire.Value) {
	// If the write fails, receive says why.
	s.link.Send(plain.Marshal(wire.Request{V: wire.SessionVersion, ID: id, IssuedAtMS: s.now().UnixMilli(), Op: op, Args: plain.Marshal(args)}))
}

func (s *session) call(ctx context.Context, op string, args wire.Value, result any) error {
	if err := interrupted(ctx); err != nil {
		return err
	}
	id, answer := wire.NewUUID(), make(chan wire.Response, 1)
	s.mu.Lock()
	s.waiting[id] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
		s.lastUsed = time.Now()
	}()
	defer time.AfterFunc(wire.WaitLimitOf(args).Wait()+sessionTimeout, func() { s.end(brokenLink{errNoAnswer}) }).Stop()
	s.write(id, op, args)

	var response wire.Response
	select {
	case response = <-answer:
	case <-ctx.Done():
		s.write(wire.NewUUID(), wire.OpCancel, &wire.CancelArgs{ID: id})
		return afterWriting(op, id, interrupted(ctx))
	case <-s.ended.Done():
		if len(answer) == 0 {
			return afterWriting(op, id, context.Cause(s.ended))
		}
		response = <-answer
	}
	return s.unpack(response, op, id, result)
}

// unpack puts a response's result in result, or returns its failure.
func (s *session) unpack(response wire.Response, op, id string, result any) error {
	if failure := response.Error; failure != nil {
		failure.Detail, failure.RequestID = plain.CleanName(failure.Detail), plain.CleanName(failure.RequestID)
		if failure.Code == wire.CodeStaleRequest {
			s.end(brokenLink{errLinkBroke})
			return brokenLink{failure}
		}
		return refused(op, id, failure)
	}
	if response.Op != op || verify.Lenient(response.Result, result) != nil {
		return afterWriting(op, id, errMalformed)
	}
	return nil
}

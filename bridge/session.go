package bridge

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/gateway"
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
	// sessionTimeout is how long a response may take beyond the request's own wait. The
	// companion answers within 30 s, so a longer silence means a broken link.
	sessionTimeout = 35 * time.Second
	// idleLimit is how long an unused session stays open.
	idleLimit = 5 * time.Minute
	// watchInterval is how often a session checks its idle time and its pairing.
	watchInterval = 2 * time.Second
	// maxDrift is how far the wall clock may move against the monotonic clock. More
	// means that the machine slept or its clock was set, so session.now may be wrong.
	maxDrift = 2 * time.Second
)

// A session is one encrypted connection to the companion, which many calls share.
//
// Each call writes its own request and waits for the response with the same id. Two
// goroutines run until the session ends: receive hands responses to their callers, and
// watch closes an idle or outdated session. Anyone may end the session by calling end,
// which closes the socket and fails the calls in progress. An ended session is never
// revived; sessionRoute opens a new one.
type session struct {
	pairing pairing.Pairing
	conn    *websocket.Conn
	link    *link.Session

	// companionTime is the companion's clock as its greeting gave it, and greetedAt is
	// our clock when the greeting arrived.
	companionTime, greetedAt time.Time

	ended context.Context // its cause is the error for calls in progress
	end   context.CancelCauseFunc

	mu       sync.Mutex
	waiting  map[string]chan wire.Response // by request id
	lastUsed time.Time
}

// shakeHands runs the workstation's side of the handshake. It also returns the payload
// of the companion's message, which is its greeting.
func (s *session) shakeHands() (*link.Session, []byte, error) {
	write := func(data []byte) error {
		return s.conn.Write(websocket.Message{Binary: true, Data: data})
	}
	handshake := link.NewHandshake(s.pairing)
	hello, _ := handshake.WriteMessage(false, nil) // the first message cannot fail
	write(hello)                                   // if this fails, read reports the cause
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

// openSession starts a session on conn. It owns conn from then on, even if it fails.
func openSession(ctx context.Context, conn *websocket.Conn, p pairing.Pairing) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s := &session{pairing: p, conn: conn, waiting: map[string]chan wire.Response{}}
	stopAbort := context.AfterFunc(ctx, conn.Abort)
	noise, payload, err := s.shakeHands()
	var greeting wire.Greeting
	switch {
	case !stopAbort():
		return nil, contextError(ctx)
	case err == link.ErrSession, err == nil && verify.Lenient(payload, &greeting) != nil:
		err = errMalformed
	case err != nil:
		err = explainClose(err, errOtherKey)
	}
	if err != nil {
		conn.Abort()
		return nil, err
	}
	s.link, s.lastUsed = noise, time.Now()
	s.companionTime, s.greetedAt = time.UnixMilli(greeting.NowMS), time.Now()
	s.ended, s.end = context.WithCancelCause(context.Background())
	context.AfterFunc(s.ended, func() { conn.Close(websocket.CloseNormal, "") })
	go func() { s.end(brokenLinkError{s.receive()}) }()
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
			continue // more parts of this message follow
		}
		var response wire.Response
		if err != nil || verify.Lenient(message, &response) != nil ||
			response.V != wire.SessionVersion {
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

// watch ends the session once it is idle, or its pairing is no longer the one on disk.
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
			s.end(brokenLinkError{errLinkBroke})
		}
		s.mu.Unlock()
	}
}

// usableFor reports whether the session can carry a call for pairing p. It ends the
// session if the pairing differs or the clocks have drifted.
func (s *session) usableFor(p pairing.Pairing) bool {
	now := time.Now()
	// Round(0) drops the monotonic reading, which leaves the wall clock.
	drift := now.Round(0).Sub(s.greetedAt.Round(0)) - now.Sub(s.greetedAt)
	if !p.Equal(s.pairing) {
		s.end(errPairingChanged)
	} else if drift.Abs() > maxDrift {
		s.end(brokenLinkError{errLinkBroke})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUsed = now
	return s.ended.Err() == nil
}

// now estimates the companion's clock, for stamping requests. It runs behind by the
// greeting's travel time, on purpose. If we corrected for that, a relay could delay the
// greeting to make later requests look fresh, and so hold a send back for longer.
func (s *session) now() time.Time { return s.companionTime.Add(time.Since(s.greetedAt)) }

// write sends one request. If that fails, receive ends the session with the cause.
func (s *session) write(id, op string, args wire.Value) {
	s.link.Send(plain.Marshal(wire.Request{
		V: wire.SessionVersion, ID: id, IssuedAtMS: s.now().UnixMilli(),
		Op: op, Args: plain.Marshal(args),
	}))
}

// call makes one request and waits for its response. If ctx is cancelled first, it asks
// the companion to cancel the request.
func (s *session) call(ctx context.Context, op string, args wire.Value, result any) error {
	if err := contextError(ctx); err != nil {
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
	limit := wire.WaitLimitOf(args).Wait() + sessionTimeout
	timer := time.AfterFunc(limit, func() { s.end(brokenLinkError{errNoAnswer}) })
	defer timer.Stop()
	s.write(id, op, args)

	var response wire.Response
	select {
	case response = <-answer:
	case <-ctx.Done():
		s.write(wire.NewUUID(), wire.OpCancel, &wire.CancelArgs{ID: id})
		return markUncertain(op, id, contextError(ctx))
	case <-s.ended.Done():
		if len(answer) == 0 {
			return markUncertain(op, id, context.Cause(s.ended))
		}
		response = <-answer // it arrived just before the end
	}
	return s.unpack(response, op, id, result)
}

// unpack puts a response's result in result, or returns its failure.
func (s *session) unpack(response wire.Response, op, id string, result any) error {
	if failure := response.Error; failure != nil {
		failure.Detail = plain.CleanName(failure.Detail)
		failure.RequestID = plain.CleanName(failure.RequestID)
		if failure.Code == wire.CodeStaleRequest {
			s.end(brokenLinkError{errLinkBroke}) // a new session reads the companion's clock afresh
			return brokenLinkError{failure}
		}
		return fromCompanion(op, id, failure)
	}
	if response.Op != op || verify.Lenient(response.Result, result) != nil {
		return markUncertain(op, id, errMalformed)
	}
	return nil
}

// sessionRoute makes calls on a session, and opens a new one if that has ended. It
// never falls back to the classic route, where a request already written on a session
// could be carried out a second time.
type sessionRoute struct {
	client  *Client
	session *session
}

// call repeats a read once if the link breaks under it, with what is left of its wait.
func (r sessionRoute) call(ctx context.Context, op string, args wire.Value, result any) error {
	started := time.Now()
	err := r.attempt(ctx, op, args, result)
	_, broke := errors.AsType[brokenLinkError](err)
	if broke && !bots.IsWrite(op) && !errors.Is(err, errNoAnswer) {
		left := wire.WaitLimitOf(args)
		*left = waitLimit(left.Wait() - time.Since(started))
		return r.attempt(ctx, op, args, result)
	}
	return err
}

// attempt makes one request, on a new session if the route's own has ended.
func (r sessionRoute) attempt(ctx context.Context, op string, args wire.Value, result any) error {
	if r.session.usableFor(r.session.pairing) {
		return r.session.call(ctx, op, args, result)
	}
	config, err := r.client.loadConfig()
	if err != nil || !config.pairing.Equal(r.session.pairing) {
		return errPairingChanged
	}
	next, err := r.client.connectToCompanion(ctx, r.session.pairing)
	if err != nil {
		return err
	}
	defer next.release()
	renewed, ok := next.(sessionRoute)
	if !ok {
		return errSessionsGone
	}
	return renewed.session.call(ctx, op, args, result)
}

func (sessionRoute) release() {}

// recoveryLimit is how long a call waits for a broken link to come back.
const recoveryLimit = 10 * time.Second

// deliver makes a send or an ask. message points to the SendArgs inside args.
//
// If the companion responds, deliver fills in result and returns a nil outcome. If the
// link breaks after the request was written, deliver never sends again. It checks the
// message's receipt on a new session, and then:
//
//   - if the message arrived, returns its outcome in place of a result, after
//     waiting out the rest of an ask's time;
//   - if it certainly did not arrive, returns an error that says so;
//   - otherwise returns the first failure, with MayHaveDelivered set.
func (r sessionRoute) deliver(
	ctx context.Context, op string, message *wire.SendArgs, args wire.Value, result any,
) (*wire.Outcome, error) {
	message.RequestID = cmp.Or(message.RequestID, wire.NewUUID())
	deadline, sentAt := time.Now().Add(wire.WaitLimitOf(args).Wait()), r.session.now()
	err := r.call(ctx, op, args, result)
	if err == nil {
		return nil, nil
	}
	failure := wire.AsError(err)
	if !failure.MayHaveDelivered {
		failure.RequestID = "" // it is the gateway's id, which has no receipt to check
		return nil, failure
	}
	failure.RequestID = message.RequestID
	if isCompanionError(err) {
		return nil, failure
	}

	check := wire.CheckArgs{
		Target: message.Target, RequestID: message.RequestID,
		TextHash: gateway.TextHash(message.Message),
	}
	found, err := r.check(ctx, check, time.Now())
	switch {
	case wire.HasCode(err, wire.CodeIDConflict):
		return nil, err
	// If the companion's records begin after the send, they prove nothing about it.
	case err != nil, found.Status == wire.OutcomeUnknown, found.Since.After(sentAt):
		return nil, failure
	case found.Status == wire.NotDelivered:
		return nil, wire.Fail(failure.Code, failure.Detail+
			" The companion confirms that the message was not delivered, "+
			"and never will be under this request_id.")
	case found.StopReason != wire.StopNoWait || !time.Now().Before(deadline):
		return &found, nil
	}
	// The message has arrived, so a failure in the rest of the wait is not an error.
	if later, err := r.check(ctx, check, deadline); err == nil {
		return &later, nil
	}
	found.StopReason = wire.StopInterrupted
	return &found, nil
}

// check asks the companion about a message, and waits for the reply until deadline. If
// the link breaks, it keeps reconnecting for up to recoveryLimit.
func (r sessionRoute) check(
	ctx context.Context, args wire.CheckArgs, deadline time.Time,
) (wire.Outcome, error) {
	for giveUp := time.Now().Add(recoveryLimit); ; time.Sleep(reconnectPause) {
		var found wire.Outcome
		args.WaitLimit = waitLimit(time.Until(deadline))
		err := r.attempt(ctx, wire.OpCheck, &args, &found)
		if _, wasUp := errors.AsType[brokenLinkError](err); wasUp && time.Now().Before(deadline) {
			giveUp = time.Now().Add(recoveryLimit)
		}
		final := err == nil || isCompanionError(err) ||
			err == errSessionsGone || errors.Is(err, errPairingChanged)
		if final || ctx.Err() != nil || time.Now().After(giveUp) {
			return found, err
		}
	}
}

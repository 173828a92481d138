package bridge

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/link/linktest"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

// A farEnd is a session's relay and companion, played by the test.
type farEnd struct {
	t         *testing.T
	session   *session
	relay     linktest.Relay
	companion *link.Session
	dropLast  bool // pass on only the parts that are full
}

// openFarEnd holds the companion's greeting back for delay.
func openFarEnd(t *testing.T, delay time.Duration) *farEnd {
	conn, relay := linktest.Socket(t, channel.Session)
	dir, p, f := t.TempDir()+"/config", linktest.Pairing(t), &farEnd{t: t, relay: relay}
	if err := p.Save(dir, false); err != nil {
		t.Fatal(err)
	}
	go func() {
		hello, greeting := <-relay.Received, plain.Marshal(wire.Greeting{NowMS: time.Now().UnixMilli()})
		time.Sleep(delay)
		f.companion, _ = link.NewHandshake(p).Respond(hello, greeting, func(part []byte) error {
			if f.dropLast && len(part) < 65535 {
				return nil
			}
			return relay.Send(part)
		})
	}()
	var err error
	if f.session, err = openSession(t.Context(), conn, p); err != nil {
		t.Fatal(err)
	}
	go f.session.watch(dir)
	synctest.Wait()
	return f
}

// send starts a send, and returns it as the companion gets it.
func (f *farEnd) send() (request wire.Request, done chan error) {
	done = make(chan error, 1)
	go func() {
		done <- f.session.call(f.t.Context(), wire.OpSend, &wire.SendArgs{Target: wire.Target{BotID: "ada"}, Message: "hello"}, &wire.Sent{})
	}()
	message, err := f.companion.Receive(<-f.relay.Received)
	if err != nil || wire.Decode(message, &request) != nil {
		f.t.Fatalf("the companion got %q, %v", message, err)
	}
	return request, done
}

func (f *farEnd) accept(request wire.Request, padding int) {
	response := plain.Marshal(request.Answer(wire.Sent{Accepted: true, RequestID: request.ID}, nil))
	f.companion.Send(append(response, bytes.Repeat([]byte(" "), padding)...))
}

// wantHangUp waits for the socket to close, which must take from least to most.
func wantHangUp(t *testing.T, relay linktest.Relay, since time.Time, least, most time.Duration) {
	t.Helper()
	for {
		select {
		case _, open := <-relay.Received:
			if open {
				continue
			}
		case <-time.After(time.Hour):
		}
		if took := time.Since(since); took < least || took > most {
			t.Errorf("the socket stayed open for %v, want %v to %v", took, least, most)
		}
		return
	}
}

func TestSessionHangsUpFiveMinutesAfterItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFarEnd(t, 0)
		for range 3 {
			time.Sleep(4*time.Minute + 50*time.Second)
			request, done := f.send()
			// The limit passes during the call, which ends between two of watch's looks.
			time.Sleep(30*time.Second + time.Millisecond)
			f.accept(request, 0)
			if err := <-done; err != nil {
				t.Fatal(err)
			}
		}
		wantHangUp(t, f.relay, time.Now(), 5*time.Minute, 5*time.Minute+watchInterval)
		if f.session.usableFor(f.session.pairing) {
			t.Error("the next call would not redial")
		}
	})
}

func TestSlowHandshakeBuysTheRelayNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFarEnd(t, 14*time.Second)
		time.Sleep(time.Minute)
		request, _ := f.send()
		if age := time.Since(time.UnixMilli(request.IssuedAtMS)); age != 14*time.Second {
			t.Errorf("a new request is %v old, want the 14 s for which the greeting was held", age)
		}
	})
}

func TestUnansweredHandshakeIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, relay := linktest.Socket(t, channel.Session)
		began := time.Now()
		if _, err := openSession(t.Context(), conn, linktest.Pairing(t)); err == nil || wire.AsError(err).Code != wire.CodeTimeout {
			t.Errorf("got %v, want a timeout", err)
		}
		wantHangUp(t, relay, began, 15*time.Second, 15*time.Second)
	})
}

func TestHalfAnsweredSendEndsAsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := openFarEnd(t, 0), time.Now()
		request, done := f.send()
		f.dropLast = true
		f.accept(request, 100_000)
		err := <-done
		if failure, ok := errors.AsType[*Error](err); !ok || !failure.MayHaveDelivered || failure.RequestID != request.ID {
			t.Errorf("got %v, want an unknown outcome for %s", err, request.ID)
		}
		wantHangUp(t, f.relay, began, 35*time.Second, 35*time.Second)
	})
}

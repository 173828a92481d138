package companion

import (
	"bytes"
	"context"
	"io"
	"log"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/link/linktest"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

// reachedGateway is the answer to every request that gets that far.
const reachedGateway = "REACHED_GATEWAY"

// A stage is a companion on a shared channel whose relay is the test.
type stage struct {
	*companion
	t       *testing.T
	relay   linktest.Relay
	reached atomic.Int32
}

func onStage(t *testing.T, test func(*testing.T, *stage)) {
	synctest.Test(t, func(t *testing.T) {
		conn, relay := linktest.Socket(t, channel.Shared)
		dir, p, s := t.TempDir(), linktest.Pairing(t), &stage{t: t, relay: relay}
		s.companion = &companion{
			Config: Config{Pairing: p, StateDir: dir},
			replay: receipts.NewReplay(dir, p.Channel()),
			state:  newState(dir, log.New(io.Discard, "", 0), Status{}),
			slots:  make(chan struct{}, maxRunning),
			service: &bots.Service{Receipts: receipts.Open(dir), Open: func() (*gateway.Gateway, error) {
				s.reached.Add(1)
				return nil, wire.Fail(reachedGateway, "")
			}},
		}
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error)
		go func() { served <- (&socket{companion: s.companion, conn: conn, peers: map[uint32]*peer{}}).serve(ctx) }()
		defer func() {
			stop()
			if err := <-served; err != nil {
				t.Errorf("the companion lost its whole socket: %v", err)
			}
			s.state.close()
		}()
		test(t, s)
	})
}

func (s *stage) pass(peer uint32, parts ...[]byte) {
	for _, part := range parts {
		s.relay.Send(channel.Envelope{Kind: channel.Binary, Peer: peer, Payload: part}.Bytes())
	}
}

// next returns what the companion has written by now, without letting time pass.
func (s *stage) next(peer uint32, kind channel.Kind) channel.Envelope {
	s.t.Helper()
	if synctest.Wait(); len(s.relay.Received) == 0 {
		s.t.Fatalf("nothing for peer %d, want kind %d", peer, kind)
	}
	e, _ := channel.ParseEnvelope(<-s.relay.Received)
	if e.Peer != peer || e.Kind != kind {
		s.t.Fatalf("got kind %d for peer %d, want kind %d for %d", e.Kind, e.Peer, kind, peer)
	}
	return e
}

func (s *stage) wantClosed(peer uint32, code int) {
	s.t.Helper()
	if got := s.next(peer, channel.Close).Code(); got != code {
		s.t.Errorf("peer %d was closed with %d, want %d", peer, got, code)
	}
}

func (s *stage) wantSilence() {
	s.t.Helper()
	if synctest.Wait(); len(s.relay.Received) > 0 {
		s.t.Fatalf("the companion wrote %.20x", <-s.relay.Received)
	}
}

// A workstation's parts wait in held until the test passes them on.
type workstation struct {
	*stage
	number  uint32
	session *link.Session
	hello   []byte
	held    [][]byte
}

func (s *stage) join(number uint32) *workstation {
	s.t.Helper()
	w := &workstation{stage: s, number: number}
	handshake := link.NewHandshake(s.Pairing)
	w.hello, _ = handshake.WriteMessage(false, nil)
	s.pass(number, w.hello)
	if _, err := handshake.ReadMessage(true, s.next(number, channel.Binary).Payload); err != nil {
		s.t.Fatal(err)
	}
	w.session = handshake.Split(channel.Codex, func(data []byte) error {
		w.held = append(w.held, data)
		return nil
	})
	return w
}

// send returns the parts of a send that is stamped now and padded with spaces.
func (w *workstation) send(padding int) [][]byte {
	request := wire.Request{
		V: wire.SessionVersion, ID: wire.NewUUID(), IssuedAtMS: time.Now().UnixMilli(),
		Op: wire.OpSend, Args: plain.Marshal(wire.SendArgs{Target: wire.Target{BotID: "ada"}, Message: "hello"}),
	}
	w.held = nil
	w.session.Send(append(plain.Marshal(request), bytes.Repeat([]byte(" "), padding)...))
	return w.held
}

func (w *workstation) wantAnswer(parts [][]byte, code string) {
	w.t.Helper()
	w.pass(w.number, parts...)
	message, err := w.session.Receive(w.next(w.number, channel.Binary).Payload)
	var response wire.Response
	if err != nil || verify.Lenient(message, &response) != nil || response.OK || response.Error.Code != code || response.Error.MayHaveDelivered {
		w.t.Fatalf("got %s, %v; want %s and no delivery", message, err, code)
	}
}

func TestSendHeldForOverAMinuteIsRefused(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		w := s.join(1)
		w.wantAnswer(w.send(0), reachedGateway)
		held := w.send(0)
		time.Sleep(60 * time.Second)
		w.wantAnswer(held, reachedGateway)

		held = w.send(0)
		time.Sleep(61 * time.Second)
		w.wantAnswer(held, wire.CodeStaleRequest)
		s.wantClosed(1, channel.ClosePeerRejected)
		s.pass(1, w.send(0)...)
		s.wantClosed(1, channel.ClosePeerRejected)
		if got := s.reached.Load(); got != 2 {
			t.Errorf("%d sends reached the gateway, want the 2 fresh ones", got)
		}
	})
}

func TestReplayedHandshakesAreBoundedInNumberAndTime(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		w := s.join(0)
		w.wantAnswer(w.send(0), reachedGateway)
		for peer := uint32(1); peer < 64; peer++ {
			s.pass(peer, w.hello)
			s.next(peer, channel.Binary)
		}
		s.pass(64, w.hello)
		s.wantClosed(64, channel.CloseFull)

		time.Sleep(15 * time.Second)
		s.wantSilence()
		time.Sleep(5 * time.Second)
		synctest.Wait()
		if got := len(s.relay.Received); got != 63 {
			t.Fatalf("%d peers were closed after 20 s, want 63", got)
		}
		for range 63 {
			if e, _ := channel.ParseEnvelope(<-s.relay.Received); e.Kind != channel.Close || e.Peer == 0 {
				t.Errorf("got kind %d for peer %d", e.Kind, e.Peer)
			}
		}
		s.join(65)
		w.wantAnswer(w.send(0), reachedGateway)
	})
}

func TestMorePartsBuyARequestNoMoreTime(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		w := s.join(1)
		w.wantAnswer(w.send(0), reachedGateway)
		time.Sleep(wire.MaxWait) // between requests the limit is far longer
		for _, part := range w.send(400 << 10)[:4] {
			s.wantSilence()
			s.pass(1, part)
			time.Sleep(5 * time.Second)
		}
		s.wantClosed(1, channel.ClosePeerRejected)
	})
}

func TestRequestIsRefusedAtThePartThatPassesTheLimit(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		parts := s.join(1).send(1 << 20)
		s.pass(1, parts[:8]...)
		s.wantSilence()
		s.pass(1, parts[8])
		s.wantClosed(1, channel.ClosePeerRejected)
	})
}

func TestSilentPeerLosesItsPlace(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		w := s.join(1)
		w.wantAnswer(w.send(0), reachedGateway)
		time.Sleep(41 * time.Minute)
		s.wantClosed(1, channel.ClosePeerRejected)
	})
}

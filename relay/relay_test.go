package relay

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/relay/channel"
)

// These tests cover limits and time, on pipes and a fake clock. The protocol's
// tables are in tests/internal/conformance.

var master = make([]byte, MasterSize)

const (
	one, two = "AAAAAAAAAAAAAAAAAAAAAA", "BBBBBBBBBBBBBBBBBBBBBA"
	// The text "hi", to the relay (with a zero mask) and from it.
	sent, forwarded = "\x81\x82\x00\x00\x00\x00hi", "\x81\x02hi"
)

type pipeWriter struct {
	*httptest.ResponseRecorder
	socket net.Conn
}

func (w pipeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.socket, bufio.NewReadWriter(bufio.NewReader(w.socket), nil), nil
}

func request(id string, role channel.Role) *http.Request {
	r := httptest.NewRequest(http.MethodGet, fmt.Sprintf("/v1/connect/%s?role=%s", id, role), nil)
	r.Header.Set("Authorization", "Bearer "+channel.Bearer(master, id))
	r.Header.Set("Connection", "Upgrade")
	r.Header.Set("Upgrade", "websocket")
	r.Header.Set("Sec-WebSocket-Version", "13")
	r.Header.Set("Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==")
	return r
}

func connect(t *testing.T, relay *Relay, id string, role channel.Role, subprotocols ...string) net.Conn {
	t.Helper()
	ours, theirs := net.Pipe()
	r := request(id, role)
	r.Header.Set("Sec-WebSocket-Protocol", strings.Join(subprotocols, ", "))
	go relay.ServeHTTP(pipeWriter{httptest.NewRecorder(), theirs}, r)
	if response, err := http.ReadResponse(bufio.NewReader(ours), nil); err != nil || response.StatusCode != 101 {
		t.Fatalf("got %v, %v", response, err)
	}
	synctest.Wait()
	return ours
}

func wantStatus(t *testing.T, relay *Relay, r *http.Request, want int) {
	t.Helper()
	w := httptest.NewRecorder()
	if relay.ServeHTTP(w, r); w.Code != want {
		t.Errorf("status %d, want %d", w.Code, want)
	}
}

func wantBytes(t *testing.T, socket net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(socket, got); string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func wantEmpty(t *testing.T, relay *Relay) {
	t.Helper()
	synctest.Wait()
	if relay.sockets != 0 || len(relay.rooms) != 0 {
		t.Errorf("%d sockets and %d rooms remain", relay.sockets, len(relay.rooms))
	}
}

func TestRefusalsLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantStatus(t, New(nil), request(one, channel.Codex), 503)
		relay := New(master)
		for header, status := range map[string]int{"Authorization": 401, "Upgrade": 426, "Sec-WebSocket-Key": 400} {
			r := request(one, channel.Codex)
			r.Header.Del(header)
			wantStatus(t, relay, r, status)
		}
		wantEmpty(t, relay)
	})
}

func TestSocketLimitAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay := New(master)
		relay.maxSockets = 1
		first := connect(t, relay, one, channel.Codex)
		wantStatus(t, relay, request(two, channel.Codex), 503)
		first.Close()
		wantEmpty(t, relay)

		connect(t, relay, two, channel.Codex)
		start := time.Now()
		if relay.Close(); time.Since(start) > time.Second {
			t.Errorf("a peer that reads nothing held Close for %v", time.Since(start))
		}
		wantEmpty(t, relay)
		wantStatus(t, relay, request(two, channel.Codex), 503)
	})
}

func TestSlowReaderHoldsUpOnlyItsOwnChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay, start := New(master), time.Now()
		defer relay.Close()
		slow, sender := connect(t, relay, one, channel.Bridge), connect(t, relay, one, channel.Codex)
		io.WriteString(sender, sent)
		bridge, codex := connect(t, relay, two, channel.Bridge), connect(t, relay, two, channel.Codex)
		io.WriteString(codex, sent)
		if wantBytes(t, bridge, forwarded); time.Since(start) != 0 {
			t.Errorf("another channel waited %v", time.Since(start))
		}
		if wantBytes(t, sender, "\x88\x12\x11\x34peer unavailable"); time.Since(start) != 10*time.Second {
			t.Errorf("the sender was told after %v", time.Since(start))
		}
		if _, err := slow.Read(make([]byte, 1)); err != io.EOF {
			t.Errorf("the slow reader got %v", err)
		}
	})
}

func TestDeadPeerIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay, start := New(master), time.Now()
		got, _ := io.ReadAll(connect(t, relay, one, channel.Bridge))
		if string(got) != "\x89\x00" || time.Since(start) != pingInterval+pingDeadline {
			t.Errorf("read %q, then dropped after %v", got, time.Since(start))
		}
		wantEmpty(t, relay)
	})
}

func TestMalformedFrameIsNotForwarded(t *testing.T) {
	for frame, code := range map[string]string{forwarded: "\x03\xea", "\x81\x81\x00\x00\x00\x00\xff": "\x03\xef"} {
		synctest.Test(t, func(t *testing.T) {
			relay := New(master)
			defer relay.Close()
			bridge, codex := connect(t, relay, one, channel.Bridge), connect(t, relay, one, channel.Codex)
			io.WriteString(codex, frame)
			if got, _ := io.ReadAll(codex); len(got) < 4 || got[0] != 0x88 || !strings.HasPrefix(string(got[2:]), code) {
				t.Errorf("%q was answered by %q", frame, got)
			}
			io.WriteString(connect(t, relay, one, channel.Codex), sent)
			wantBytes(t, bridge, forwarded)
		})
	}
}

package companion

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// pairedWith starts a relay on loopback. Call it outside a synctest bubble.
func pairedWith(t *testing.T, relay http.HandlerFunc) pairing.Pairing {
	server := httptest.NewServer(relay)
	t.Cleanup(server.Close)
	key, id := plain.Base64(make([]byte, 32)), plain.Base64(make([]byte, 16))
	p, err := pairing.Assemble("ws"+strings.TrimPrefix(server.URL, "http")+"/v1/connect", key, id, key)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// A goroutine that reads a real socket stops the bubble's clock, so the silence
// passes before serve begins.
func TestSilentLinkIsGivenUpAfter40Seconds(t *testing.T) {
	p := pairedWith(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, websocket.AcceptOptions{MaxMessage: 16}); err == nil {
			<-t.Context().Done()
			conn.Abort()
		}
	})
	synctest.Test(t, func(t *testing.T) {
		conn, err := link.Dial(t.Context(), nil, p, channel.Bridge, channel.Shared)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(39 * time.Second)
		if err := conn.Write(websocket.Message{}); err != nil {
			t.Fatalf("given up early: %v", err)
		}
		time.Sleep(2 * time.Second)
		if conn.Write(websocket.Message{}) == nil {
			t.Fatal("the link is still trusted")
		}
		// Run dials again whenever serve returns.
		s := &socket{companion: &companion{}, conn: conn}
		if err := s.serve(t.Context()); err == nil || !strings.Contains(wire.Describe(err), "was lost") {
			t.Errorf("serve returned %v", err)
		}
	})
}

// Every operation finds the gateway anew, through the environment. The relay
// refuses, since an open socket would stop the bubble's clock.
func TestIdleCompanionNeverCallsTheGateway(t *testing.T) {
	var dials, lookups atomic.Int32
	p := pairedWith(t, func(w http.ResponseWriter, _ *http.Request) {
		dials.Add(1)
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	dir := t.TempDir()
	getenv := func(name string) string {
		lookups.Add(1)
		return map[string]string{"SAND_DATA_ROOT": dir}[name]
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var atStart atomic.Int32
		time.AfterFunc(time.Millisecond, func() { atStart.Store(lookups.Load()) })
		Run(ctx, Config{Pairing: p, StateDir: dir, Getenv: getenv, Log: log.New(io.Discard, "", 0)})
		if atStart.Load() == 0 || lookups.Load() != atStart.Load() {
			t.Errorf("%d look-ups at the start, and %d after an hour", atStart.Load(), lookups.Load())
		}
		if n := dials.Load(); n < 240 || n > 490 {
			t.Errorf("%d dials in an hour, want one every 7.5 to 15 s", n)
		}
	})
}

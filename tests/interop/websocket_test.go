package interop

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	coder "github.com/coder/websocket"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

var frameSizes = []int{0, 1, 125, 126, 65535, 65536, channel.MaxMessage}

// writeFragments sends each piece as a frame of its own.
func writeFragments(ctx context.Context, conn *coder.Conn, kind coder.MessageType, data []byte) error {
	w, err := conn.Writer(ctx, kind)
	if err != nil {
		return err
	}
	for _, piece := range [][]byte{data[:len(data)/3], data[len(data)/3:]} {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return w.Close()
}

func TestWebSocketClientAgainstCoder(t *testing.T) {
	pinged, ended := make(chan error, 1), make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := coder.Accept(w, r, &coder.AcceptOptions{Subprotocols: []string{"echo"}})
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.CloseNow()
		conn.SetReadLimit(channel.MaxMessage)
		go func() {
			pinged <- conn.Ping(t.Context())
			conn.Write(t.Context(), coder.MessageText, []byte("ready"))
		}()
		for {
			kind, data, err := conn.Read(t.Context())
			if err == nil {
				err = writeFragments(t.Context(), conn, kind, data)
			}
			if err != nil {
				ended <- err
				return
			}
		}
	}))
	defer server.Close()
	conn, err := websocket.Dial(t.Context(), "ws"+strings.TrimPrefix(server.URL, "http"),
		websocket.DialOptions{Subprotocol: "echo", MaxMessage: channel.MaxMessage})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Abort()
	if got, err := conn.Read(); string(got.Data) != "ready" || <-pinged != nil || conn.Subprotocol() != "echo" {
		t.Fatalf("got %q, %v with subprotocol %q", got.Data, err, conn.Subprotocol())
	}
	for _, size := range frameSizes {
		for _, binary := range []bool{false, true} {
			data := bytes.Repeat([]byte("abcdefg"), size)[:size]
			conn.Write(websocket.Message{Binary: binary, Data: data})
			if got, err := conn.Read(); err != nil || got.Binary != binary || !bytes.Equal(got.Data, data) {
				t.Fatalf("%d bytes came back as %d, %v", size, len(got.Data), err)
			}
		}
	}
	conn.Close(4400, "invalid frame")
	wantCoderClose(t, <-ended, 4400, "invalid frame")
}

func TestWebSocketRelayAgainstCoder(t *testing.T) {
	const id = "8PHy8_T19vf4-fr7_P3-_w"
	master, ctx := make([]byte, relay.MasterSize), t.Context()
	handler := relay.New(master)
	defer handler.Close()
	server := httptest.NewServer(handler)
	defer server.Close()
	dial := func(role string) *coder.Conn {
		conn, _, err := coder.Dial(ctx, server.URL+"/v1/connect/"+id+"?role="+role, &coder.DialOptions{
			HTTPHeader:      http.Header{"Authorization": {"Bearer " + channel.Bearer(master, id)}},
			CompressionMode: coder.CompressionContextTakeover, // offered, and declined
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.CloseNow() })
		conn.SetReadLimit(channel.MaxMessage)
		return conn
	}
	wantClosed := func(conn *coder.Conn, code coder.StatusCode, reason string) {
		t.Helper()
		_, _, err := conn.Read(ctx)
		wantCoderClose(t, err, code, reason)
	}

	older, codex, bridge := dial("codex"), dial("codex"), dial("bridge")
	wantClosed(older, 4000, "replaced")
	for _, size := range frameSizes {
		for kind, ends := range map[coder.MessageType][2]*coder.Conn{coder.MessageText: {codex, bridge}, coder.MessageBinary: {bridge, codex}} {
			data := bytes.Repeat([]byte("abcdefg"), size)[:size]
			if err := writeFragments(ctx, ends[0], kind, data); err != nil {
				t.Fatal(err)
			}
			if gotKind, got, err := ends[1].Read(ctx); err != nil || gotKind != kind || !bytes.Equal(got, data) {
				t.Fatalf("%d bytes arrived as %d, %v", size, len(got), err)
			}
		}
	}
	codex.Write(ctx, coder.MessageText, make([]byte, channel.MaxMessage+1))
	wantClosed(codex, 1009, "frame too large")

	codex = dial("codex")
	if err := bridge.Close(4400, "invalid frame"); err != nil {
		t.Errorf("close handshake: %v", err)
	}
	wantClosed(codex, 4400, "peer rejected frame")

	bridge = dial("bridge")
	if err := bridge.Ping(bridge.CloseRead(ctx)); err != nil {
		t.Errorf("ping: %v", err)
	}
}

func wantCoderClose(t *testing.T, err error, code coder.StatusCode, reason string) {
	t.Helper()
	if got, ok := errors.AsType[coder.CloseError](err); !ok || got.Code != code || got.Reason != reason {
		t.Errorf("got %v, want close %d %q", err, code, reason)
	}
}

package conformance

import (
	"bytes"
	"errors"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// peer is a workstation's socket, and the number that its companion knows it by.
type peer struct {
	*websocket.Conn
	number uint32
}

// introduce sends a socket's first message, which reveals its number.
func introduce(t testing.TB, conn, companion *websocket.Conn) peer {
	t.Helper()
	write(t, conn, text("hello"))
	got := readEnvelope(t, companion)
	if got.Kind != channel.Text || string(got.Payload) != "hello" {
		t.Fatalf("a first message arrived as kind %d, %.20q", got.Kind, got.Payload)
	}
	return peer{conn, got.Peer}
}

// envelope wraps a message from or for the peer.
func (p peer) envelope(message websocket.Message) channel.Envelope {
	kind := channel.Text
	if message.Binary {
		kind = channel.Binary
	}
	return channel.Envelope{Kind: kind, Peer: p.number, Payload: message.Data}
}

// echo passes a message to the companion and back.
func (p peer) echo(t testing.TB, companion *websocket.Conn, message websocket.Message) {
	t.Helper()
	write(t, p.Conn, message)
	wantMessage(t, companion, encoded(p.envelope(message)))
	write(t, companion, encoded(p.envelope(message)))
	wantMessage(t, p.Conn, message)
}

func binary(data []byte) websocket.Message { return websocket.Message{Binary: true, Data: data} }

func encoded(envelope channel.Envelope) websocket.Message { return binary(envelope.Bytes()) }

func write(t testing.TB, conn *websocket.Conn, message websocket.Message) {
	t.Helper()
	if err := conn.Write(message); err != nil {
		t.Fatal(err)
	}
}

func wantMessage(t testing.TB, conn *websocket.Conn, want websocket.Message) {
	t.Helper()
	got, err := conn.Read()
	if err != nil || got.Binary != want.Binary || !bytes.Equal(got.Data, want.Data) {
		t.Fatalf("want %.20q (%d bytes, binary %t), got %.20q (%d bytes, binary %t), %v",
			want.Data, len(want.Data), want.Binary, got.Data, len(got.Data), got.Binary, err)
	}
}

func readEnvelope(t testing.TB, companion *websocket.Conn) channel.Envelope {
	t.Helper()
	message, err := companion.Read()
	envelope, ok := channel.ParseEnvelope(message.Data)
	if err != nil || !ok || !message.Binary {
		t.Fatalf("want an envelope, got %.20q, %v", message.Data, err)
	}
	return envelope
}

func wantLeft(t testing.TB, companion *websocket.Conn, p peer) {
	t.Helper()
	if got := readEnvelope(t, companion); got.Kind != channel.Close || got.Peer != p.number {
		t.Fatalf("want the close of peer %d, got kind %d for peer %d", p.number, got.Kind, got.Peer)
	}
}

// wantCode leaves out the reason, which a shared channel does not specify.
func wantCode(t testing.TB, conn *websocket.Conn, code int) {
	t.Helper()
	message, err := conn.Read()
	if got, ok := errors.AsType[*websocket.CloseError](err); !ok || got.Code != code {
		t.Fatalf("got %.20q, %v; want close %d", message.Data, err, code)
	}
}

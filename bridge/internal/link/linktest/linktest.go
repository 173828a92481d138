// Package linktest gives tests a WebSocket in memory, on which
// testing/synctest can make time pass. No binary links it.
package linktest

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// Pairing returns a new pairing on a relay that does not exist.
func Pairing(t *testing.T) pairing.Pairing {
	key, id := plain.Base64(make([]byte, 32)), plain.Base64(make([]byte, 16))
	p, err := pairing.Assemble("wss://relay.invalid/v1/connect", key, id, key)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// A Relay is the test's end of a socket.
type Relay struct {
	*websocket.Conn
	// Received has each message, and is closed when the socket is.
	Received chan []byte
}

// Socket returns the two ends of a connection that lasts as long as the test.
func Socket(t *testing.T, subprotocol string) (*websocket.Conn, Relay) {
	near, nearWire := net.Pipe()
	far, farWire := net.Pipe()
	go mask(nearWire, farWire)
	go mask(farWire, nearWire)
	conn, relay := accept(t, near, subprotocol), Relay{accept(t, far, subprotocol), make(chan []byte, 4096)}
	go func() {
		defer close(relay.Received)
		for m, err := relay.Read(); err == nil; m, err = relay.Read() {
			relay.Received <- m.Data
		}
	}()
	return conn, relay
}

// Send writes a binary message.
func (r Relay) Send(data []byte) error { return r.Write(websocket.Message{Binary: true, Data: data}) }

type hijackable struct {
	http.ResponseWriter
	socket net.Conn
}

func (h hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.socket, bufio.NewReadWriter(bufio.NewReader(h.socket), nil), nil
}

func accept(t *testing.T, socket net.Conn, subprotocol string) *websocket.Conn {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header = http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"},
		"Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="}, "Sec-Websocket-Protocol": {subprotocol},
	}
	conn, err := websocket.Accept(hijackable{httptest.NewRecorder(), socket}, request, websocket.AcceptOptions{Subprotocol: subprotocol, MaxMessage: channel.MaxEnvelope})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Abort)
	return conn
}

// mask makes one server's frames look like a client's to the other, by adding
// a mask of zeros. Both ends are servers because Dial needs a real network.
func mask(from, to net.Conn) {
	defer to.Close()
	in := bufio.NewReader(from)
	if _, err := http.ReadResponse(in, nil); err != nil {
		return
	}
	for {
		header := make([]byte, 2)
		if _, err := io.ReadFull(in, header); err != nil {
			return
		}
		size, extended := uint64(header[1]), make([]byte, map[byte]int{126: 2, 127: 8}[header[1]])
		if len(extended) > 0 {
			io.ReadFull(in, extended) // if it fails, so does the next read
			size = binary.BigEndian.Uint64(append(make([]byte, 8-len(extended)), extended...))
		}
		payload := make([]byte, size)
		if _, err := io.ReadFull(in, payload); err != nil {
			return
		}
		header[1] |= 0x80
		to.Write(slices.Concat(header, extended, make([]byte, 4), payload))
	}
}

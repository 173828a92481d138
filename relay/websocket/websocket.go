// Package websocket is a small, strict implementation of RFC 6455 for both
// ends of a connection. It has no extensions, and holds whole messages in
// memory up to a size that the caller sets.
//
// Only the server's handshake is written here. The rest is in internal/websocket,
// so that the companion can dial without linking code that accepts.
package websocket

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	core "codex-grok-mcp/internal/websocket"
)

// Close codes from RFC 6455, section 7.4.1.
const (
	CloseNormal    = core.CloseNormal
	CloseGoingAway = core.CloseGoingAway
	CloseTooLarge  = core.CloseTooLarge
)

type (
	// Conn is an open WebSocket. Its methods may be called concurrently: Read,
	// Write, Close, Abort, Subprotocol, KeepAlive, Pause and Resume.
	Conn = core.Conn
	// Message is one whole message. Unless Binary is set, Data is UTF-8.
	Message = core.Message
	// DialOptions configures the client's end: Header, Subprotocol, MaxMessage and Via.
	DialOptions = core.DialOptions

	// CloseError is a Close frame from the peer, with its Code and Reason.
	CloseError = core.CloseError
	// ProxyError is a proxy's refusal to connect to the server, with its Status.
	ProxyError = core.ProxyError
	// StatusError is an answer to the handshake with a Status other than 101.
	StatusError = core.StatusError
)

// Dial connects to a ws or wss URL, by default through the environment's proxy.
// The context bounds only the handshake.
func Dial(ctx context.Context, address string, options DialOptions) (*Conn, error) {
	return core.Dial(ctx, address, options)
}

// AcceptOptions configures the server's end.
type AcceptOptions struct {
	Subprotocol string // chosen if the client offers it
	MaxMessage  int    // the largest message that Read accepts, in bytes
	// TooLarge, if set, picks the Close frame that answers a larger message.
	TooLarge func() (code int, reason string)
}

// Accept core.Upgrades a request, or refuses it with an HTTP status and returns an
// error. Checking Origin is up to the caller. The Conn keeps nothing of
// net/http's, so a handler that hands it on and returns frees those buffers.
func Accept(w http.ResponseWriter, r *http.Request, options AcceptOptions) (*Conn, error) {
	key := core.Field(r.Header, "Sec-WebSocket-Key")
	if !core.Upgrades(r.Header) || core.Field(r.Header, "Sec-WebSocket-Version") != core.Version {
		w.Header().Set("Upgrade", "websocket")
		w.Header().Set("Sec-WebSocket-Version", core.Version)
		w.WriteHeader(http.StatusUpgradeRequired)
		return nil, errors.New("websocket: not an upgrade to version 13")
	}
	nonce, err := base64.StdEncoding.DecodeString(key)
	if err != nil || len(nonce) != core.KeySize ||
		r.Method != http.MethodGet || !r.ProtoAtLeast(1, 1) || r.ContentLength != 0 {
		w.WriteHeader(http.StatusBadRequest)
		return nil, errors.New("websocket: malformed handshake")
	}
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return nil, fmt.Errorf("websocket: %w", err)
	}
	answer := "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Accept: " + core.AcceptValue(key) + "\r\n"
	chosen := ""
	if Offers(r, options.Subprotocol) {
		chosen = options.Subprotocol
		answer += "Sec-WebSocket-Protocol: " + chosen + "\r\n"
	}
	socket.SetWriteDeadline(time.Now().Add(core.WriteLimit))
	if _, err := io.WriteString(socket, answer+"\r\n"); err != nil {
		socket.Close()
		return nil, fmt.Errorf("websocket: %w", err)
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	in := io.MultiReader(strings.NewReader(string(early)), socket)
	return core.NewConn(socket, in, false, chosen, options.MaxMessage, options.TooLarge), nil
}

// Offers reports whether a request offers a subprotocol.
func Offers(r *http.Request, subprotocol string) bool {
	return slices.Contains(core.Tokens(r.Header, "Sec-WebSocket-Protocol"), subprotocol)
}

package websocket

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	version           = "13"
	keySize           = 16
	maxResponseHeader = 32 << 10
)

// DialOptions configures the client's end.
type DialOptions struct {
	Header      http.Header
	Subprotocol string // offered if not empty; the server may ignore it
	MaxMessage  int    // the largest message that Read accepts, in bytes
	// Via, if set, supplies Proxy and TLSClientConfig. Nothing else of it is used.
	Via *http.Transport
}

// ProxyError is a proxy's refusal to connect to the server.
type ProxyError struct{ Status int }

func (e *ProxyError) Error() string {
	return fmt.Sprintf("websocket: the proxy answered with HTTP status %d", e.Status)
}

func checkProxyResponse(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return &ProxyError{response.StatusCode}
	}
	return nil
}

// StatusError is an answer to the handshake other than 101, such as a redirect.
type StatusError struct{ Status int }

func (e *StatusError) Error() string {
	return fmt.Sprintf("websocket: the server answered with HTTP status %d", e.Status)
}

// Dial connects to a ws or wss URL, by default through the environment's proxy.
// The context bounds only the handshake.
func Dial(ctx context.Context, address string, options DialOptions) (*Conn, error) {
	// The upgraded body has no deadlines, so keep the socket beneath it too.
	var socket net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { socket = info.Conn },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.Scheme != "ws" && request.URL.Scheme != "wss" {
		return nil, errors.New("websocket: not a ws or wss URL")
	}
	request.URL.Scheme = strings.Replace(request.URL.Scheme, "ws", "http", 1)
	var nonce [keySize]byte
	rand.Read(nonce[:])
	key := base64.StdEncoding.EncodeToString(nonce[:])
	maps.Copy(request.Header, options.Header)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "websocket")
	request.Header.Set("Sec-WebSocket-Version", version)
	request.Header.Set("Sec-WebSocket-Key", key)
	if options.Subprotocol != "" {
		request.Header.Set("Sec-WebSocket-Protocol", options.Subprotocol)
	}

	// Unlike a Client, a Transport follows no redirect and quotes no URL in errors.
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkProxyResponse,
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeader,
	}
	if via := options.Via; via != nil {
		transport.Proxy, transport.TLSClientConfig = via.Proxy, via.TLSClientConfig.Clone()
	}
	transport.Protocols.SetHTTP1(true)
	defer transport.CloseIdleConnections() // also cancels a dial that ctx gave up on
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("websocket: %w", err)
	}
	if err := checkResponse(response, key, options.Subprotocol); err != nil {
		response.Body.Close()
		return nil, err
	}
	chosen := field(response.Header, "Sec-WebSocket-Protocol")
	return newConn(socket, response.Body, true, chosen, options.MaxMessage), nil
}

func checkResponse(response *http.Response, key, offered string) error {
	h := response.Header
	switch chosen := field(h, "Sec-WebSocket-Protocol"); {
	case response.StatusCode != http.StatusSwitchingProtocols:
		return &StatusError{response.StatusCode}
	case !upgrades(h), field(h, "Sec-WebSocket-Accept") != acceptValue(key):
		return errors.New("websocket: the server's answer is not a WebSocket handshake")
	case field(h, "Sec-WebSocket-Extensions") != "", chosen != "" && chosen != offered:
		return errors.New("websocket: the server chose an extension or subprotocol that was not offered")
	}
	return nil
}

// AcceptOptions configures the server's end.
type AcceptOptions struct {
	Subprotocol string // chosen if the client offers it
	MaxMessage  int    // the largest message that Read accepts, in bytes
	// TooLarge, if set, picks the Close frame that answers a larger message.
	TooLarge func() (code int, reason string)
}

// Accept upgrades a request, or refuses it with an HTTP status and returns an
// error. Checking Origin is up to the caller. The Conn keeps nothing of
// net/http's, so a handler that hands it on and returns frees those buffers.
func Accept(w http.ResponseWriter, r *http.Request, options AcceptOptions) (*Conn, error) {
	key := field(r.Header, "Sec-WebSocket-Key")
	if !upgrades(r.Header) || field(r.Header, "Sec-WebSocket-Version") != version {
		w.Header().Set("Upgrade", "websocket")
		w.Header().Set("Sec-WebSocket-Version", version)
		w.WriteHeader(http.StatusUpgradeRequired)
		return nil, errors.New("websocket: not an upgrade to version 13")
	}
	nonce, err := base64.StdEncoding.DecodeString(key)
	if err != nil || len(nonce) != keySize || r.Method != http.MethodGet ||
		!r.ProtoAtLeast(1, 1) || r.ContentLength != 0 {
		w.WriteHeader(http.StatusBadRequest)
		return nil, errors.New("websocket: malformed handshake")
	}
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return nil, fmt.Errorf("websocket: %w", err)
	}
	answer := "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Accept: " + acceptValue(key) + "\r\n"
	chosen := ""
	if Offers(r, options.Subprotocol) {
		chosen = options.Subprotocol
		answer += "Sec-WebSocket-Protocol: " + chosen + "\r\n"
	}
	socket.SetWriteDeadline(time.Now().Add(writeLimit))
	if _, err := io.WriteString(socket, answer+"\r\n"); err != nil {
		socket.Close()
		return nil, fmt.Errorf("websocket: %w", err)
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	in := io.MultiReader(strings.NewReader(string(early)), socket)
	conn := newConn(socket, in, false, chosen, options.MaxMessage)
	if options.TooLarge != nil {
		conn.tooLarge = options.TooLarge
	}
	return conn, nil
}

// Offers reports whether a request offers a subprotocol.
func Offers(r *http.Request, subprotocol string) bool {
	return slices.Contains(tokens(r.Header, "Sec-WebSocket-Protocol"), subprotocol)
}

func upgrades(h http.Header) bool {
	isUpgrade := func(token string) bool { return strings.EqualFold(token, "upgrade") }
	return strings.EqualFold(field(h, "Upgrade"), "websocket") &&
		slices.ContainsFunc(tokens(h, "Connection"), isUpgrade)
}

// field joins a repeated header, so that no copy of it escapes a check.
func field(h http.Header, name string) string { return strings.Join(h.Values(name), ",") }

func tokens(h http.Header, name string) []string {
	return strings.Fields(strings.ReplaceAll(field(h, name), ",", " "))
}

// acceptValue shows that the server speaks WebSocket. The RFC fixes SHA-1
// here; no secret depends on it.
func acceptValue(key string) string {
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return base64.StdEncoding.EncodeToString(sum[:])
}

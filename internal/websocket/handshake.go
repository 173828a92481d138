package websocket

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
)

const (
	// Version and KeySize are fixed by RFC 6455, section 4.1.
	Version = "13"
	KeySize = 16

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
	var nonce [KeySize]byte
	rand.Read(nonce[:])
	key := base64.StdEncoding.EncodeToString(nonce[:])
	maps.Copy(request.Header, options.Header)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "websocket")
	request.Header.Set("Sec-WebSocket-Version", Version)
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
	chosen := Field(response.Header, "Sec-WebSocket-Protocol")
	return NewConn(socket, response.Body, true, chosen, options.MaxMessage, nil), nil
}

func checkResponse(response *http.Response, key, offered string) error {
	h := response.Header
	switch chosen := Field(h, "Sec-WebSocket-Protocol"); {
	case response.StatusCode != http.StatusSwitchingProtocols:
		return &StatusError{response.StatusCode}
	case !Upgrades(h), Field(h, "Sec-WebSocket-Accept") != AcceptValue(key):
		return errors.New("websocket: the server's answer is not a WebSocket handshake")
	case Field(h, "Sec-WebSocket-Extensions") != "", chosen != "" && chosen != offered:
		return errors.New("websocket: the server chose an extension or subprotocol that was not offered")
	}
	return nil
}

// Upgrades reports whether the headers ask for, or grant, a WebSocket.
func Upgrades(h http.Header) bool {
	isUpgrade := func(token string) bool { return strings.EqualFold(token, "upgrade") }
	return strings.EqualFold(Field(h, "Upgrade"), "websocket") &&
		slices.ContainsFunc(Tokens(h, "Connection"), isUpgrade)
}

// Field joins a repeated header, so that no copy of it escapes a check.
func Field(h http.Header, name string) string { return strings.Join(h.Values(name), ",") }

// Tokens splits a header that holds a list.
func Tokens(h http.Header, name string) []string {
	return strings.Fields(strings.ReplaceAll(Field(h, name), ",", " "))
}

// AcceptValue shows that the server speaks WebSocket. The RFC fixes SHA-1
// here; no secret depends on it.
func AcceptValue(key string) string {
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return base64.StdEncoding.EncodeToString(sum[:])
}

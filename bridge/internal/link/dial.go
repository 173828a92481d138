// Package link carries messages between the workstation and the companion,
// through a relay that sees only ciphertext.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

const (
	dialTimeout = 15 * time.Second

	// Pings keep a hosted relay from closing a quiet socket, and find a link
	// that has died without closing.
	pingInterval = 30 * time.Second
	pongDeadline = 10 * time.Second
)

// Dial opens role's socket on the pairing's channel, offering a subprotocol if
// one is given. Its errors name the cause and never the address.
func Dial(ctx context.Context, p pairing.Pairing, role channel.Role, offer string) (*websocket.Conn, error) {
	return DialThrough(ctx, nil, p, role, offer)
}

// DialThrough is Dial with the proxy and the TLS settings of via, unless that is nil.
func DialThrough(ctx context.Context, via *http.Transport, p pairing.Pairing, role channel.Role, offer string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	url, bearer := p.Socket(string(role))
	conn, err := websocket.Dial(ctx, url, websocket.DialOptions{
		Header:      http.Header{"Authorization": {"Bearer " + bearer.Reveal()}},
		Subprotocol: offer,
		MaxMessage:  channel.MaxEnvelope,
		Via:         via,
	})
	if err != nil {
		return nil, explainDial(err)
	}
	conn.KeepAlive(pingInterval, pongDeadline)
	return conn, nil
}

func explainDial(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return wire.Fail(wire.CodeUnavailable, "The relay's TLS certificate is not trusted. Check the certificate and this machine's clock, or name its authority in SSL_CERT_FILE or the workstation's ca-file setting.")
	}
	if refusal, ok := errors.AsType[*websocket.ProxyError](err); ok {
		return wire.Fail(wire.CodeUnavailable, fmt.Sprintf("The proxy refused to connect to the relay (HTTP %d). "+
			"Check its rules, and the user name and password in HTTPS_PROXY or the workstation's proxy setting.", refusal.Status))
	}
	refusal, ok := errors.AsType[*websocket.StatusError](err)
	switch {
	case !ok:
		return wire.Fail(wire.CodeUnavailable, "The relay is unreachable. Check that it is running, and the network and any proxy.")
	case refusal.Status == http.StatusUnauthorized:
		return wire.Fail(wire.CodeAuthFailed, "The relay rejected the bearer: its master token is not the one this pairing was made with. Pair again.")
	case refusal.Status == http.StatusServiceUnavailable:
		return wire.Fail(wire.CodeUnavailable, "The relay is full, stopping, or has no master token (HTTP 503). Check the relay.")
	}
	return wire.Fail(wire.CodeUnavailable, fmt.Sprintf("The relay's address answered HTTP %d, not as a relay does. Check it; its path is usually /v1/connect.", refusal.Status))
}

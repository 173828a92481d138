// Package link carries messages between the workstation and the companion,
// through a relay that sees only ciphertext.
//
// Dial opens a socket on the pairing's channel. One of two protocols then runs
// over it:
//
//   - A session (session.go) begins with a Noise handshake (noise.go). It has
//     forward secrecy, and notices any message that is lost, repeated or moved.
//   - Classic frames (classic.go) are upstream's protocol. Each is sealed alone
//     with the pairing's key, so refusing a replay is up to the receiver.
//
// The package does not look inside a message; package wire does that.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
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
// one is given. It takes the proxy and the TLS settings from via, or from the
// environment if via is nil. Its errors name the cause and never the address.
func Dial(ctx context.Context, via *http.Transport, p pairing.Pairing, role channel.Role,
	offer string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	url, bearer := p.Socket(string(role))
	conn, err := websocket.Dial(ctx, url, websocket.DialOptions{
		Header:      http.Header{"Authorization": {"Bearer " + bearer.Reveal()}},
		Subprotocol: offer,
		MaxMessage:  channel.MaxEnvelope,
		Via:         via,
	})
	refusal, ok := errors.AsType[*websocket.StatusError](err)
	if ok && refusal.Status == http.StatusUnauthorized {
		return nil, wire.Fail(wire.CodeAuthFailed, "The relay rejected the bearer: its master token is not the one this pairing was made with. Pair again, unless a proxy in front of it drops or checks Authorization.")
	} else if err != nil {
		return nil, wire.Fail(wire.CodeUnavailable, explainDial(err))
	}
	conn.KeepAlive(pingInterval, pongDeadline)
	return conn, nil
}

const proxySettings = "HTTPS_PROXY or the workstation's proxy setting"

// explainDial names the cause of a failed dial. Two kinds of proxy can be at
// fault: this machine's, and a reverse proxy such as nginx in front of the relay.
func explainDial(err error) string {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "The relay's TLS certificate is not trusted. Check the certificate and this machine's clock, or name its authority in SSL_CERT_FILE or the workstation's ca-file setting."
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "proxyconnect" {
		return "The proxy is unreachable. Check " + proxySettings + "."
	}
	if refusal, ok := errors.AsType[*websocket.ProxyError](err); ok {
		cause := "Its rules forbid that, or it cannot reach the relay."
		if refusal.Status == http.StatusProxyAuthRequired {
			cause = "It wants a user name and password: check those in " + proxySettings + "."
		}
		return fmt.Sprintf("The proxy refused to connect to the relay (HTTP %d). %s", refusal.Status, cause)
	}
	if refusal, ok := errors.AsType[*websocket.StatusError](err); ok {
		return fmt.Sprintf("The relay's address answered HTTP %d. %s", refusal.Status, explainStatus(refusal.Status))
	}
	return "The relay is unreachable. Check that it is running, and the network and any proxy."
}

// explainStatus names the usual cause of an HTTP status in place of an upgrade.
func explainStatus(status int) string {
	switch {
	case status == http.StatusBadRequest, status == http.StatusUpgradeRequired:
		return "A proxy on the way does not pass WebSockets. It must use HTTP/1.1, and pass the Upgrade and Connection headers."
	case status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return "A proxy or firewall on the way wants a login, blocks this machine, or adds an Origin header. Check its rules."
	case status == http.StatusTooManyRequests:
		return "Its host is limiting requests. Wait, or raise the limit or quota there."
	case status == http.StatusServiceUnavailable:
		return "The relay is full, stopping, down behind its proxy, or has no master token. Check the relay."
	case status >= 500:
		return "The relay has failed, or the proxy in front of it cannot reach it. Check that it runs at the address that the proxy forwards to."
	case status/100 == 3:
		return "That is a redirect, which is never followed. Pair with the final address, and put no login page in front of it."
	}
	return "No relay answers there. Check the address; its path is usually /v1/connect."
}

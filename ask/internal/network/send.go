package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"syscall"

	"codex-grok-mcp/ask/internal/model"
)

// A Sender makes each request once, on a connection of its own. It is no
// http.Client, so it follows no redirect.
type Sender struct{ transport *http.Transport }

// NewSender returns a Sender that goes the configured way.
func (cfg Config) NewSender() (Sender, error) {
	transport, err := cfg.Transport()
	if err != nil {
		return Sender{}, err
	}
	// net/http may repeat a request on a connection that it has used before.
	transport.DisableKeepAlives = true
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		if resp.StatusCode != http.StatusOK {
			return proxyRefusal(resp.StatusCode)
		}
		return nil
	}
	return Sender{transport}, nil
}

// Close gives up any dial that is still going.
func (s Sender) Close() { s.transport.CloseIdleConnections() }

// Send returns a response of any status. Its failure is Unsent if no connection
// to the service was made, since net/http writes nothing before that.
func (s Sender) Send(req *http.Request) (*http.Response, *model.Error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.GetBody = nil // with it, HTTP/2 may send the request again
	resp, err := s.transport.RoundTrip(req)
	if err == nil {
		return resp, nil
	} else if connected.Load() || req.Context().Err() != nil {
		return nil, Broken(req.Context())
	}
	return nil, explainUnsent(err)
}

// Broken explains a connection that ended while it was in use.
func Broken(ctx context.Context) *model.Error {
	if ctx.Err() != nil {
		return model.Interrupted(ctx)
	}
	return model.FailSpent(model.CodeServiceError, "The connection to xAI broke off. Check the network and any proxy, then ask again.")
}

// A proxyRefusal is the HTTP status with which a proxy answered CONNECT.
type proxyRefusal int

func (proxyRefusal) Error() string { return "the proxy refused to connect" }

const proxyNames = "the proxy setting or HTTPS_PROXY"

// ProxyRefused explains a proxy's refusal to pass a request on. The status is
// not the service's, so it is left out of HTTPStatus and can make no outage.
func ProxyRefused(status int) *model.Error {
	if status == http.StatusProxyAuthRequired {
		return unsent("The proxy wants a user name and password, or rejects those given (HTTP 407), and nothing was sent. " +
			"Put them in " + proxyNames + ", as http://USER:PASSWORD@HOST:PORT.")
	}
	return unsent(fmt.Sprintf("The proxy refused to connect to xAI (HTTP %d), and nothing was sent. Check its rules, and %s.", status, proxyNames))
}

func explainUnsent(err error) *model.Error {
	if refusal, ok := errors.AsType[proxyRefusal](err); ok {
		return ProxyRefused(int(refusal))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unsent("The TLS certificate of the service or the proxy is not trusted, and nothing was sent. " +
			"If a proxy inspects TLS, name its authority's PEM file in the ca-file setting or SSL_CERT_FILE. " +
			"Otherwise check the address and the clock.")
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	if isNetwork && op.Op == "proxyconnect" {
		return unsent("The proxy is unreachable, and nothing was sent. Check " + proxyNames + ".")
	}
	failure := unsent("The API is unreachable, and nothing was sent. Check the network, any proxy and GROK_BASE_URL.")
	_, isUnknownHost := errors.AsType[*net.DNSError](err)
	failure.NoAnswer = isNetwork && op.Op == "dial" && !isUnknownHost && (op.Timeout() || errors.Is(err, syscall.ECONNREFUSED))
	return failure
}

func unsent(message string) *model.Error {
	return &model.Error{Code: model.CodeServiceError, Message: message, Unsent: true}
}

package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// A Sender makes each request exactly once, on a connection of its own. It uses the
// transport without an http.Client, so it never follows a redirect.
type Sender struct{ transport *http.Transport }

// NewSender returns a Sender that uses the configured proxy and certificates.
func (cfg Config) NewSender() (Sender, error) {
	transport, err := cfg.Transport()
	if err != nil {
		return Sender{}, err
	}
	// net/http may repeat a request on a connection that it has used before.
	transport.DisableKeepAlives = true
	transport.OnProxyConnectResponse = checkConnect
	return Sender{transport}, nil
}

// checkConnect keeps the status of a proxy's refusal, which net/http would drop.
func checkConnect(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode != http.StatusOK {
		return proxyRefusal(resp.StatusCode)
	}
	return nil
}

// Close abandons any dial that is still in progress.
func (s Sender) Close() { s.transport.CloseIdleConnections() }

// Send makes the request, and returns the response whatever its status. The error is
// Unsent if connecting to the service failed, since net/http writes nothing until then.
func (s Sender) Send(req *http.Request) (*http.Response, *model.Error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.GetBody = nil // HTTP/2 would use GetBody to send the request again
	resp, err := s.transport.RoundTrip(req)
	if err == nil {
		return resp, nil
	} else if connected.Load() || req.Context().Err() != nil {
		return nil, Broken(req.Context())
	}
	return nil, explainUnsent(err)
}

// Broken returns the error for a connection that ended while it was in use.
func Broken(ctx context.Context) *model.Error {
	if ctx.Err() != nil {
		return model.Interrupted(ctx)
	}
	return model.FailSpent(model.CodeServiceError,
		"The connection to xAI broke off. Check the network and any proxy, then ask again.")
}

// A proxyRefusal is the HTTP status with which a proxy answered CONNECT.
type proxyRefusal int

func (proxyRefusal) Error() string { return "the proxy refused to connect" }

const proxyNames = "the proxy setting or HTTPS_PROXY"

// ProxyRefused returns the error for a request that a proxy would not pass on. The
// status is left out of HTTPStatus, so that it is never taken for an outage of the
// service.
func ProxyRefused(status int) *model.Error {
	if status == http.StatusProxyAuthRequired {
		return unsent("The proxy wants a user name and password, or rejects those given (HTTP 407), and nothing was sent. " +
			"Put them in " + proxyNames + ", as http://USER:PASSWORD@HOST:PORT.")
	}
	return unsent(fmt.Sprintf("The proxy refused to connect to xAI (HTTP %d), "+
		"and nothing was sent. Check its rules, and %s.",
		status, proxyNames))
}

// explainUnsent names the cause of a failure to connect.
func explainUnsent(err error) *model.Error {
	if refusal, ok := errors.AsType[proxyRefusal](err); ok {
		return ProxyRefused(int(refusal))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unsent("The TLS certificate of the service or the proxy is not trusted, " +
			"and nothing was sent. " +
			"If a proxy inspects TLS, name its authority's PEM file in the ca-file setting or SSL_CERT_FILE. " +
			"Otherwise check the address and the clock.")
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	if isNetwork && op.Op == "proxyconnect" {
		return unsent("The proxy is unreachable, and nothing was sent. Check " + proxyNames + ".")
	}
	failure := unsent("The API is unreachable, and nothing was sent. " +
		"Check the network, any proxy and GROK_BASE_URL.")
	_, isUnknownHost := errors.AsType[*net.DNSError](err)
	if isNetwork && op.Op == "dial" && !isUnknownHost {
		failure.NoAnswer = op.Timeout() || errors.Is(err, syscall.ECONNREFUSED)
	}
	return failure
}

func unsent(message string) *model.Error {
	return &model.Error{Code: model.CodeServiceError, Message: message, Unsent: true}
}

const probeLimit = 5 * time.Second

// Probe sends a HEAD request without credentials to an https origin, to learn why an
// earlier request failed. It returns an error only for a cause that would stop every
// request: a proxy's refusal or an untrusted certificate. Other failures come and go,
// and prove nothing about the earlier request.
func (cfg Config) Probe(ctx context.Context, origin string) *model.Error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, origin, nil)
	if err != nil {
		return nil
	}
	// The Grok CLI obeys ALL_PROXY and net/http does not. The probe must take the CLI's route.
	if cfg.Proxy == "" && cfg.getenvAnyCase("HTTPS_PROXY") == "" {
		cfg.Proxy = cfg.getenvAnyCase("ALL_PROXY")
	}
	sender, err := cfg.NewSender()
	if err != nil {
		return nil
	}
	defer sender.Close()
	resp, err := sender.transport.RoundTrip(req)
	if err == nil {
		resp.Body.Close()
		return nil
	}
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	refusal, isRefused := errors.AsType[proxyRefusal](err)
	if isUntrusted && hasSystemRoots() || isRefused && refusal < 500 {
		return explainUnsent(err)
	}
	return nil
}

// hasSystemRoots reports whether the system has any certificate authorities. A bare
// container has none, so the probe trusts no certificate there, although the Grok CLI,
// which brings its own authorities, may have got through.
func hasSystemRoots() bool {
	pool, err := x509.SystemCertPool()
	return err == nil && !pool.Equal(x509.NewCertPool())
}

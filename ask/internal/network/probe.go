package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

const probeLimit = 5 * time.Second

// FindBarrier asks for the top page of an https origin, with no credentials. It
// returns the failure if a proxy refuses or the certificate is not trusted,
// which would stop any request. Other failures may come and go, so they prove
// nothing about an earlier one, and give nil.
func (cfg Config) FindBarrier(ctx context.Context, origin string) *model.Error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, origin, nil)
	if err != nil {
		return nil
	}
	// net/http does not read ALL_PROXY, and would go around the proxy that the Grok CLI used.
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
	if refusal, ok := errors.AsType[proxyRefusal](err); isUntrusted && hasSystemRoots() || ok && refusal < 500 {
		return explainUnsent(err)
	}
	return nil
}

// hasSystemRoots is false in a bare container. Every certificate is untrusted
// there, though a program with authorities of its own may have got through.
func hasSystemRoots() bool {
	pool, err := x509.SystemCertPool()
	return err == nil && !pool.Equal(x509.NewCertPool())
}

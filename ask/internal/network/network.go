// Package network is the way out of this machine: the proxy and the extra
// certificate authorities, and what to say when a request gets no further.
//
// A proxy's URL may hold a password, so no message here quotes it.
package network

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"

	"codex-grok-mcp/ask/internal/model"
)

const maxCAFileBytes = 4 << 20

// Config holds the two settings. Where one is empty, the usual variables apply.
type Config struct {
	Proxy   string
	CAFile  string
	Environ []string
}

// Getenv returns a variable of environ, trimmed.
func Getenv(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// IsDefault reports whether net/http, left to itself, would go the same way.
func (cfg Config) IsDefault() bool {
	return cfg.Proxy == "" && cfg.CAFile == "" && Getenv(cfg.Environ, "SSL_CERT_FILE") == ""
}

// Transport returns a new transport that uses the proxy and the authorities.
func (cfg Config) Transport() (*http.Transport, error) {
	proxy, err := cfg.proxyFunc()
	if err != nil {
		return nil, err
	}
	roots, err := cfg.roots()
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:                  proxy,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2:      true, // which a TLSClientConfig would turn off
		MaxResponseHeaderBytes: 64 << 10,
	}, nil
}

// Check fails if a setting cannot be used. It contacts nothing.
func (cfg Config) Check() error {
	_, err := cfg.proxyFunc()
	if err == nil && cfg.CAFile != "" {
		_, err = cfg.roots()
	}
	return err
}

// roots returns the system's authorities and ours, or nil for the system's
// alone. SSL_CERT_FILE is read here because Go ignores it on macOS.
func (cfg Config) roots() (*x509.CertPool, error) {
	inherited := Getenv(cfg.Environ, "SSL_CERT_FILE")
	if cfg.CAFile == "" && inherited == "" {
		return nil, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(readCAFile(inherited))
	if cfg.CAFile != "" && !pool.AppendCertsFromPEM(readCAFile(cfg.CAFile)) {
		return nil, model.Fail(model.CodeConfigInvalid, "The file in GROK_MCP_CA_FILE cannot be read, "+
			"or holds no PEM certificate; nothing was sent. Correct or unset it.")
	}
	return pool, nil
}

// readCAFile returns nothing for a file that cannot be read.
func readCAFile(path string) []byte {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(f, maxCAFileBytes))
	return data
}

// Package network applies the proxy and certificate settings to HTTP requests, and
// explains why a request failed to get through.
//
// [Config.Transport] returns an ordinary transport. [Config.NewSender] returns one for
// paid calls, which never repeats a request or follows a redirect, and whose errors say
// whether the request can have reached the service.
//
// A proxy is used only for https, where it cannot read the credentials. Its URL may
// hold a password, so no message quotes it.
package network

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"

	"codex-grok-mcp/ask/internal/model"
)

const maxCAFileBytes = 4 << 20

// Config holds the proxy and ca-file settings. Without Proxy, HTTPS_PROXY applies. The
// certificates in CAFile and SSL_CERT_FILE are trusted beside the system's.
type Config struct {
	Proxy   string
	CAFile  string
	Environ []string
}

// Getenv returns the value of a variable in environ, without surrounding white space.
func Getenv(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// IsDefault reports whether net/http's defaults would use the same proxy and certificates.
func (cfg Config) IsDefault() bool {
	return cfg.Proxy == "" && cfg.CAFile == "" && Getenv(cfg.Environ, "SSL_CERT_FILE") == ""
}

// Transport returns a new transport that uses the proxy and the authorities.
func (cfg Config) Transport() (*http.Transport, error) {
	proxy, err := cfg.proxyFunc()
	if err != nil {
		return nil, err
	}
	roots, err := cfg.rootCAs()
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:                  proxy,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2:      true, // setting TLSClientConfig turns HTTP/2 off otherwise
		MaxResponseHeaderBytes: 64 << 10,
	}, nil
}

// Check fails if a setting cannot be used. It contacts nothing.
func (cfg Config) Check() error {
	_, err := cfg.proxyFunc()
	if err == nil && cfg.CAFile != "" {
		_, err = cfg.rootCAs()
	}
	return err
}

// rootCAs returns the system's certificate authorities plus the configured ones, or nil
// if none are configured. SSL_CERT_FILE is read here because Go ignores it on macOS.
func (cfg Config) rootCAs() (*x509.CertPool, error) {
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
		return nil, model.Fail(model.CodeConfigInvalid,
			"The file in GROK_MCP_CA_FILE cannot be read, "+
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

// ParseProxy reads a proxy's address. As in HTTPS_PROXY, http:// may be left out.
func ParseProxy(text string) (_ *url.URL, ok bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return nil, false
	}
	// A path or a query means that a password held an unescaped "/", "?" or "#".
	if strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#") {
		return nil, false
	}
	return u, u.Scheme == "http" || u.Scheme == "https"
}

// getenvAnyCase reads one of the proxy variables, which also go by lower-case names.
func (cfg Config) getenvAnyCase(name string) string {
	return cmp.Or(Getenv(cfg.Environ, name), Getenv(cfg.Environ, strings.ToLower(name)))
}

// proxyFunc returns the value for http.Transport.Proxy. Plain HTTP never goes through a
// proxy, which could read the credentials.
func (cfg Config) proxyFunc() (func(*http.Request) (*url.URL, error), error) {
	proxy, ok := ParseProxy(cfg.Proxy)
	if cfg.Proxy != "" && !ok {
		return nil, model.Fail(model.CodeConfigInvalid,
			"GROK_MCP_PROXY is not an http or https URL; nothing was sent. Correct or unset it.")
	}
	exempt := cfg.getenvAnyCase("NO_PROXY")
	return func(req *http.Request) (*url.URL, error) {
		switch {
		case req.URL.Scheme != "https":
			return nil, nil
		case cfg.Proxy == "":
			return http.ProxyFromEnvironment(req)
		case isExempt(req.URL, exempt):
			return nil, nil
		}
		return proxy, nil
	}, nil
}

// isExempt reports whether a URL is on loopback or in a NO_PROXY list, whose
// entries are *, domains, addresses and CIDR ranges.
func isExempt(u *url.URL, list string) bool {
	host := strings.ToLower(u.Hostname())
	addr, _ := netip.ParseAddr(host)
	if host == "localhost" || addr.IsLoopback() {
		return true
	}
	for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
		entry = strings.TrimSpace(entry)
		name, port, err := net.SplitHostPort(entry)
		if err == nil && port == cmp.Or(u.Port(), "443") {
			entry = name
		}
		domain := strings.TrimLeft(entry, "*.")
		addresses, _ := netip.ParsePrefix(entry)
		inDomain := domain != "" && strings.HasSuffix("."+host, "."+domain)
		if entry == "*" || addresses.Contains(addr) || inDomain {
			return true
		}
	}
	return false
}

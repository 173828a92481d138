package network

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// ParseProxy reads a proxy's address. As in HTTPS_PROXY, http:// may be left out.
func ParseProxy(text string) (_ *url.URL, ok bool) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	// A path or a query is the rest of a password that was not escaped.
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#") {
		return nil, false
	}
	return u, u.Scheme == "http" || u.Scheme == "https"
}

// getenvAnyCase reads one of the proxy variables, which also go by lower-case names.
func (cfg Config) getenvAnyCase(name string) string {
	return cmp.Or(Getenv(cfg.Environ, name), Getenv(cfg.Environ, strings.ToLower(name)))
}

// proxyFunc gives no proxy to plain HTTP, where it could read the credentials.
func (cfg Config) proxyFunc() (func(*http.Request) (*url.URL, error), error) {
	proxy, ok := ParseProxy(cfg.Proxy)
	if cfg.Proxy != "" && !ok {
		return nil, model.Fail(model.CodeConfigInvalid, "GROK_MCP_PROXY is not an http or https URL; nothing was sent. Correct or unset it.")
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
		if name, port, err := net.SplitHostPort(entry); err == nil && port == cmp.Or(u.Port(), "443") {
			entry = name
		}
		domain := strings.TrimLeft(entry, "*.")
		addresses, _ := netip.ParsePrefix(entry)
		if entry == "*" || addresses.Contains(addr) || domain != "" && strings.HasSuffix("."+host, "."+domain) {
			return true
		}
	}
	return false
}

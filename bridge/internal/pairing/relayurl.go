package pairing

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"codex-grok-mcp/bridge/internal/plain"
)

// A pair code has room for this much, with its secrets and encoding.
const maxRelayURLBytes = 2048

// completeRelay turns the address that a relay's host shows into its socket's.
func completeRelay(typed string) string {
	scheme, rest, found := strings.Cut(plain.Trim(typed), "://")
	if !found {
		scheme, rest = "wss", scheme
	}
	if _, path, _ := strings.Cut(rest, "/"); path == "" {
		rest = strings.TrimSuffix(rest, "/") + "/v1/connect"
	}
	return strings.Replace(strings.ToLower(scheme), "http", "ws", 1) + "://" + rest
}

// normalizeRelay checks a relay URL and spells it as a browser would.
func normalizeRelay(raw string) (string, error) {
	invalid := func(problem string) (string, error) {
		return "", &Error{"invalid_relay_url", "The relay URL " + problem + ". Give one like https://relay.example."}
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" {
		return invalid("is not a URL with a host")
	}
	if u.User != nil || strings.ContainsAny(raw, "?#") {
		return invalid("cannot hold a user name, query or fragment")
	}
	host := strings.ToLower(u.Hostname())
	ip, _ := netip.ParseAddr(host)
	if u.Scheme != "wss" && (u.Scheme != "ws" || host != "localhost" && !ip.IsLoopback()) {
		return invalid("must use TLS (wss or https) unless its host is loopback")
	}
	defaultPort := map[string]uint64{"wss": 443, "ws": 80}[u.Scheme]
	port := defaultPort
	if u.Port() != "" {
		if port, err = strconv.ParseUint(u.Port(), 10, 16); err != nil {
			return invalid("has a port above 65535")
		}
	}
	u.Host = net.JoinHostPort(host, strconv.FormatUint(port, 10))
	u.Host = strings.TrimSuffix(u.Host, ":"+strconv.FormatUint(defaultPort, 10))
	if u.Path == "" {
		u.Path = "/"
	}
	relay := u.ResolveReference(&url.URL{}).String() // resolves dot segments
	if len(relay) > maxRelayURLBytes {
		return invalid("is over the limit of 2048 bytes, escapes included")
	}
	// Parse takes hosts, such as "a::", that it cannot read once they are spelled out.
	if _, err := url.Parse(relay); err != nil {
		return invalid("has a malformed host")
	}
	return relay, nil
}

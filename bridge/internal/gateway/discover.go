package gateway

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

func misconfigured(detail string) error { return wire.Fail(wire.CodeConfigInvalid, detail) }

var errNotListening = misconfigured("The process named in gateway.json does not own a listening socket on the gateway's address (GATEWAY_VERIFICATION_FAILED). Start or restart Grok Bot.")

// Discover finds the VM's gateway and runs the trust checks, with no network
// call. They are run again around every request, and must find the same
// gateway. The secrets in hide are masked wherever the gateway shows them.
func Discover(getenv func(string) string, hide ...plain.Secret) (*Gateway, error) {
	if runtime.GOOS != "linux" {
		return nil, misconfigured("The gateway can be verified only on Linux. Run the companion inside the Grok Bot VM.")
	}
	setting := func(name string) string { return plain.Trim(getenv(name)) }
	pinned, err := locate(setting)
	if err != nil {
		return nil, err
	}
	listening, found := listener(pinned.pid, pinned.addr)
	if !found {
		return nil, errNotListening
	}
	token := plain.NewSecret(pinned.token)
	return withTransport(&Gateway{
		limitMiB: 2,
		base:     pinned.scheme + "://" + pinned.addr.String(),
		token:    token,
		hide:     append([]plain.Secret{token, plain.NewSecret(pinned.fileToken)}, hide...),
		info:     Info{Port: int(pinned.addr.Port()), PID: pinned.pid, HasToken: pinned.token != ""},
		recheck: func() error {
			current, err := locate(setting)
			if err != nil || current == pinned && listening.held() {
				return err
			} else if _, found := listener(current.pid, current.addr); !found {
				return errNotListening
			}
			return misconfigured("The gateway restarted or gateway.json changed during the operation. The next operation will use the new one.")
		},
	}), nil
}

// Direct uses the gateway at a URL that the user vouches for, with no trust
// checks. The URL may have a path prefix.
func Direct(rawURL string, token plain.Secret) (*Gateway, error) {
	u, ok := parseURL(plain.Trim(rawURL))
	if ok && u.Scheme == "http" {
		addr, _ := netip.ParseAddr(u.Hostname())
		ok = addr.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
	}
	if !ok {
		return nil, misconfigured("GROKBOT_GATEWAY_URL must be https, or http on loopback, with no user name, query or fragment. Correct it.")
	}
	token = plain.NewSecret(plain.Trim(token.Reveal()))
	if token.Reveal() == "" || !validToken(token.Reveal()) {
		return nil, misconfigured("SAND_GATEWAY_TOKEN must be 1 to 4096 characters with no space or control character. Copy it again.")
	}
	return withTransport(&Gateway{
		base: strings.TrimRight(u.String(), "/"), token: token, hide: []plain.Secret{token}, info: Info{HasToken: true},
		direct: true, limitMiB: 1, recheck: func() error { return nil },
	}), nil
}

// An endpoint is all that identifies one run of the gateway.
type endpoint struct {
	scheme           string
	addr             netip.AddrPort
	pid              int
	startedAt        int64
	token, fileToken string
}

// locate reads the descriptor, if that can be trusted. Settings can adjust what
// it says, but never replace it.
func locate(setting func(string) string) (endpoint, error) {
	d, err := readDescriptor(dataRoot(setting))
	if err != nil {
		return endpoint{}, err
	}
	e := endpoint{pid: d.PID, startedAt: d.StartedAt, token: cmp.Or(setting("SAND_GATEWAY_TOKEN"), d.Token), fileToken: d.Token}
	if !validToken(e.token) {
		return endpoint{}, misconfigured("The gateway token is over 4096 characters, or has a space or control character. Check SAND_GATEWAY_TOKEN and gateway.json.")
	}
	e.scheme, e.addr, err = address(d, setting)
	return e, err
}

func dataRoot(setting func(string) string) string {
	if root := setting("SAND_DATA_ROOT"); filepath.IsAbs(root) {
		return filepath.Clean(root) // a trailing slash would make open follow a symlink
	}
	return filepath.Join(cmp.Or(setting("SAND_USER_DATA_DIR"), "/home/box"), "sand-data")
}

// address works out what to dial, which is always on loopback.
func address(d descriptor, setting func(string) string) (scheme string, addr netip.AddrPort, err error) {
	scheme = cmp.Or(d.Scheme, "http")
	host := cmp.Or(setting("SAND_GATEWAY_BIND_HOST"), d.Host, "127.0.0.1")
	port := cmp.Or(setting("SAND_HOST_PORT"), strconv.Itoa(int(d.Port)))
	if port != strconv.Itoa(int(d.Port)) || d.Host != "" && dialled(host) != dialled(d.Host) {
		return "", addr, misconfigured("SAND_HOST_PORT or SAND_GATEWAY_BIND_HOST disagrees with gateway.json (GATEWAY_ENV_MISMATCH). Unset it, or open a new terminal.")
	}
	if override := cmp.Or(setting("GROKBOT_GATEWAY_URL"), setting("SAND_GATEWAY_URL")); override != "" {
		u, ok := parseURL(override)
		if !ok || u.Path != "" && u.Path != "/" {
			return "", addr, misconfigured("GROKBOT_GATEWAY_URL or SAND_GATEWAY_URL must be http or https, with no user name, path, query or fragment. Correct or unset it.")
		}
		scheme, host, port = u.Scheme, u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || !dialled(host).IsLoopback() {
		return "", addr, misconfigured("The gateway's address is not a loopback host and port. Check gateway.json, GROKBOT_GATEWAY_URL, SAND_GATEWAY_URL and SAND_GATEWAY_BIND_HOST.")
	}
	return scheme, netip.AddrPortFrom(dialled(host), uint16(number)), nil
}

// dialled returns the address that host stands for, or the zero Addr. No name
// is ever looked up.
func dialled(host string) netip.Addr {
	addr, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	if addr.IsUnspecified() || strings.EqualFold(host, "localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return addr.WithZone("").Unmap()
}

func parseURL(raw string) (*url.URL, bool) {
	u, err := url.Parse(raw)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(raw, "?#")
}

func validToken(token string) bool {
	return utf8.RuneCountInString(token) <= 4096 && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r == 0x7F })
}

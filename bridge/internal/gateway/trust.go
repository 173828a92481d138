package gateway

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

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
		info:     Info{int(pinned.addr.Port()), pinned.pid, pinned.token != ""},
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
		base: strings.TrimRight(u.String(), "/"), token: token, hide: []plain.Secret{token},
		info: Info{HasToken: true}, direct: true, limitMiB: 1, recheck: func() error { return nil },
	}), nil
}

// settings looks up a variable of the environment.
type settings = func(name string) string

// An endpoint is all that identifies one run of the gateway.
type endpoint struct {
	scheme           string
	addr             netip.AddrPort
	pid              int
	startedAt        int64
	token, fileToken string
}

// locate reads the descriptor, if that can be trusted. Variables can adjust the
// address and the token, but they never suffice without a descriptor.
func locate(setting settings) (endpoint, error) {
	d, err := readDescriptor(dataRoot(setting))
	if err != nil {
		return endpoint{}, err
	}
	token := cmp.Or(setting("SAND_GATEWAY_TOKEN"), d.Token)
	e := endpoint{pid: d.PID, startedAt: d.StartedAt, token: token, fileToken: d.Token}
	if !validToken(e.token) {
		return endpoint{}, misconfigured("The gateway token is over 4096 characters, or has a space or control character. Check SAND_GATEWAY_TOKEN and gateway.json.")
	}
	e.scheme, e.addr, err = address(d, setting)
	return e, err
}

func dataRoot(setting settings) string {
	if root := setting("SAND_DATA_ROOT"); filepath.IsAbs(root) {
		return filepath.Clean(root) // a trailing slash would make open follow a symlink
	}
	return filepath.Join(cmp.Or(setting("SAND_USER_DATA_DIR"), "/home/box"), "sand-data")
}

// address works out what to dial, which is always on loopback.
func address(d descriptor, setting settings) (scheme string, addr netip.AddrPort, err error) {
	scheme = cmp.Or(d.Scheme, "http")
	host := cmp.Or(setting("SAND_GATEWAY_BIND_HOST"), d.Host, "127.0.0.1")
	port := cmp.Or(setting("SAND_HOST_PORT"), strconv.Itoa(int(d.Port)))
	if port != strconv.Itoa(int(d.Port)) || d.Host != "" && dialled(host) != dialled(d.Host) {
		return "", addr, misconfigured("SAND_HOST_PORT or SAND_GATEWAY_BIND_HOST disagrees with gateway.json (GATEWAY_ENV_MISMATCH). Unset it, or open a new terminal.")
	}
	override := cmp.Or(setting("GROKBOT_GATEWAY_URL"), setting("SAND_GATEWAY_URL"))
	if override != "" {
		u, ok := parseURL(override)
		if !ok || u.Path != "" && u.Path != "/" {
			return "", addr, misconfigured("GROKBOT_GATEWAY_URL or SAND_GATEWAY_URL must be http or https, with no user name, path, query or fragment. Correct or unset it.")
		}
		defaultPort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
		scheme, host, port = u.Scheme, u.Hostname(), cmp.Or(u.Port(), defaultPort)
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
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		u.User == nil && !strings.ContainsAny(raw, "?#")
}

func validToken(token string) bool {
	isSpaceOrControl := func(r rune) bool { return r <= ' ' || r == 0x7F }
	return utf8.RuneCountInString(token) <= 4096 && !strings.ContainsFunc(token, isSpaceOrControl)
}

const maxDescriptorBytes = 65536

// A descriptor is gateway.json, in which the gateway announces itself.
type descriptor struct {
	Scheme    string `json:"scheme"`
	Host      string `json:"host"`
	Port      uint16 `json:"port"`
	PID       int    `json:"pid"`
	StartedAt int64  `json:"startedAt"`
	Token     string `json:"token"`
}

func readDescriptor(root string) (d descriptor, err error) {
	file, err := openDescriptor(root)
	if err != nil {
		return d, err
	}
	defer file.Close()
	var stat unix.Stat_t
	switch err := unix.Fstat(int(file.Fd()), &stat); {
	case err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return d, misconfigured("gateway.json is not a regular file. Restart Grok Bot to have it written again.")
	case int(stat.Uid) != os.Geteuid():
		return d, misconfigured("gateway.json belongs to another user. Run the companion as the user that runs Grok Bot.")
	case stat.Mode&0o077 != 0:
		return d, misconfigured("gateway.json is open to group or others. Run chmod 600 on it.")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxDescriptorBytes+1))
	switch {
	case len(data) > maxDescriptorBytes:
		return d, misconfigured("gateway.json is over the limit of 65536 bytes. Restart Grok Bot to have it written again.")
	case err != nil || json.Unmarshal(data, &d) != nil || d.Port == 0 || d.PID <= 0 ||
		d.StartedAt <= 0 || !slices.Contains([]string{"", "http", "https"}, d.Scheme):
		return d, misconfigured("gateway.json is not JSON with a valid port, pid, startedAt and scheme. Restart Grok Bot to have it written again.")
	// The process's own start time is not compared: it drifts when the VM is paused.
	case d.StartedAt > time.Now().Add(5*time.Second).UnixMilli():
		return d, misconfigured("gateway.json has a start time in the future. Check the VM's clock, then restart Grok Bot.")
	}
	return d, nil
}

// openDescriptor opens gateway.json through the very directory that it checked.
func openDescriptor(root string) (*os.File, error) {
	// Without O_NONBLOCK, opening a FIFO would hang.
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NONBLOCK
	dir, err := unix.Open(root, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		if info, err := os.Lstat(root); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, misconfigured("The gateway's data root is a symlink (DATA_ROOT_SYMLINK). Set SAND_DATA_ROOT to its real path.")
		}
		return nil, misconfigured(fmt.Sprintf("The gateway's data root cannot be opened (%v). Run this inside the Grok Bot VM, or set SAND_DATA_ROOT to an absolute path.", err))
	}
	defer unix.Close(dir)
	var stat unix.Stat_t
	switch err := unix.Fstat(dir, &stat); {
	case err != nil || int(stat.Uid) != os.Geteuid():
		return nil, misconfigured("The gateway's data root belongs to another user. Run the companion as the user that runs Grok Bot.")
	case stat.Mode&0o022 != 0:
		return nil, misconfigured("The gateway's data root is writable by group or others. Run chmod go-w on it.")
	}
	fd, err := unix.Openat(dir, "gateway.json", flags, 0)
	switch {
	case err == unix.ELOOP:
		return nil, misconfigured("gateway.json is a symlink. Set SAND_DATA_ROOT to the directory that holds the real file.")
	case err != nil:
		return nil, misconfigured(fmt.Sprintf("gateway.json cannot be opened (%v). Start Grok Bot, or set SAND_DATA_ROOT to its data directory.", err))
	}
	return os.NewFile(uintptr(fd), "gateway.json"), nil
}

// A socket is a process's open descriptor, as /proc shows it.
type socket struct{ link, target string }

// held reports whether the process still has the socket. Reading one link is far
// cheaper than finding the socket again.
func (s socket) held() bool {
	target, err := os.Readlink(s.link)
	return err == nil && target == s.target
}

// listener finds the socket with which process pid listens on addr, or on the
// wildcard of the same IP version.
func listener(pid int, addr netip.AddrPort) (_ socket, found bool) {
	path, wildcard := "/proc/net/tcp", netip.IPv4Unspecified()
	if addr.Addr().Is6() {
		path, wildcard = "/proc/net/tcp6", netip.IPv6Unspecified()
	}
	table, err := os.Open(path)
	if err != nil {
		return socket{}, false
	}
	defer table.Close()
	const local, state, inode, listening = 1, 3, 9, "0A"
	wanted := []string{procAddress(addr.Addr(), addr.Port()), procAddress(wildcard, addr.Port())}
	// Listeners come first, so a match is cheap however many connections follow.
	for rows := bufio.NewScanner(table); rows.Scan(); {
		row := strings.Fields(rows.Text())
		if len(row) <= inode || row[state] != listening || !slices.Contains(wanted, row[local]) {
			continue
		}
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		fds, _ := os.ReadDir(dir) // what cannot be read proves nothing
		for _, fd := range fds {
			if s := (socket{dir + fd.Name(), "socket:[" + row[inode] + "]"}); s.held() {
				return s, true
			}
		}
	}
	return socket{}, false
}

// procAddress spells an address as /proc does: in native 32-bit words.
func procAddress(addr netip.Addr, port uint16) (text string) {
	for word := range slices.Chunk(addr.AsSlice(), 4) {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, port)
}

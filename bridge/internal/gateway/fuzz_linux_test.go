package gateway

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/bridge/internal/wire"
)

// No descriptor can send the token off loopback or break the header that holds
// it, and no refusal repeats the file. Nothing is dialled here.
func FuzzDescriptorLeadsOnlyToLoopback(f *testing.F) {
	for _, member := range []string{
		`"host":"0.0.0.0"`, `"host":"[::]"`, `"host":"LOCALHOST"`, `"host":"::1%lo"`, `"host":"::ffff:127.0.0.2"`, `"host":"127.0.0.1.invalid"`,
		`"host":"192.0.2.1"`, `"scheme":"https"`, `"scheme":"canary"`, `"port":65536`, `"port":0`, `"pid":-1`, `"pid":1.5`,
		`"startedAt":9223372036854775807`, `"token":"canary\r\nX: y"`, `"token":null`, `"Port":2`, `canary`,
	} {
		f.Add(fmt.Appendf(nil, `{"port":1340,"pid":7,"startedAt":1,"token":%q,%s}`, testToken, member))
	}
	root := f.TempDir()
	if err := os.Chmod(root, 0o700); err != nil {
		f.Fatal(err)
	}
	env := map[string]string{"SAND_DATA_ROOT": root}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(filepath.Join(root, "gateway.json"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		e, err := locate(func(name string) string { return env[name] })
		if err != nil {
			wantFailure(t, err, wire.CodeConfigInvalid, "gateway.json")
			return
		}
		var given struct {
			Port, PID, StartedAt float64
			Token                string
		}
		if json.Unmarshal(data, &given) != nil || float64(e.addr.Port()) != given.Port || float64(e.pid) != given.PID || e.token != given.Token ||
			given.Port < 1 || given.PID < 1 || given.StartedAt < 1 || given.StartedAt > float64(time.Now().Add(time.Minute).UnixMilli()) {
			t.Errorf("accepted as %+v", e)
		}
		host := e.addr.Addr().String()
		if !strings.HasPrefix(host, "127.") && host != "::1" || e.scheme != "http" && e.scheme != "https" || strings.ContainsAny(e.token, "\x00\t\r\n \x7f") {
			t.Errorf("it would call %s://%s with the token %q", e.scheme, e.addr, e.token)
		}
	})
}

// Only the kernel writes /proc, so the input is a real socket somewhere on
// loopback. It is found at its own address alone, and only while it is open.
func FuzzListenerIsFoundWhereItListens(f *testing.F) {
	f.Add(uint32(0x000001), uint32(0x000003), uint16(0))
	f.Add(uint32(0x0a0bfe), uint32(0xf400f4), uint16(0)) // the same bytes in another order
	f.Add(uint32(0xabcdef), uint32(0), uint16(0x100))
	f.Fuzz(func(t *testing.T, host, hostFlips uint32, portFlips uint16) {
		loopback := func(n uint32) netip.Addr { return netip.AddrFrom4([4]byte{127, byte(n >> 16), byte(n >> 8), byte(n)}) }
		open, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback(host), 0)))
		if err != nil {
			t.Skip(err)
		}
		defer open.Close()
		addr := netip.AddrPortFrom(loopback(host), uint16(open.Addr().(*net.TCPAddr).Port))
		s, found := listener(os.Getpid(), addr)
		if !found || !s.held() {
			t.Fatalf("the socket at %s was not found", addr)
		}
		other := netip.AddrPortFrom(loopback(host^hostFlips), addr.Port()^portFlips)
		if got, found := listener(os.Getpid(), other); found && got == s && other != addr {
			t.Errorf("the socket at %s was found at %s", addr, other)
		}
		if open.Close(); s.held() {
			t.Errorf("the socket at %s is held after it was closed", addr)
		}
	})
}

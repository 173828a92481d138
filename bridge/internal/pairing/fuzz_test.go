package pairing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/channel"
)

var (
	seedBearer  = plain.Base64(bytes.Repeat([]byte("b"), 32))
	seedChannel = plain.Base64(bytes.Repeat([]byte("c"), 16))
	seedKey     = plain.Base64(bytes.Repeat([]byte("k"), 32))

	seedRelays = []string{
		"wss://relay.example/v1/connect", "WSS://Relay.Example:443/a/../b/", "ws://localhost:80", "ws://[::1]:8787/", "ws://127.0.0.1.example/",
		"wss://user@relay.example/", "wss://relay.example/?", "wss://relay.example:65536/", "wss://relay.example//%2e%2e/a b",
		"wss://relay.example/" + strings.Repeat("a", 2028), "wss://0::/", "wss://relay.example:443:443/",
		"wss://relay.example/" + strings.Repeat("é", 1000), // three times as long once it is escaped
	}
)

// wantSound checks what every pairing promises, however it was made: it dials
// its own channel, in the clear only on loopback, and its code and its file
// give it back.
func wantSound(t *testing.T, p Pairing) {
	socket, _ := p.Socket(string(channel.Codex))
	u, err := url.Parse(socket)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "role=codex" || !strings.HasSuffix(u.Path, "/"+p.Channel()) || len(p.Key()) != 32 {
		t.Fatalf("it dials %q with a key of %d bytes: %v", socket, len(p.Key()), err)
	}
	host, _, _ := strings.Cut(u.Hostname(), "%")
	if u.Scheme != "wss" && (u.Scheme != "ws" || u.Hostname() != "localhost" && !net.ParseIP(host).IsLoopback()) {
		t.Errorf("it dials %q", socket)
	}
	if got, err := ParseCode(p.Code()); err != nil || !got.Equal(p) {
		t.Errorf("the code for %.100q gives %.100q, %v", p.relay, got.relay, err)
	}
	dir := t.TempDir()
	check(t, p.Save(dir, false))
	if got, err := Load(dir); err != nil || !got.Equal(p) {
		t.Errorf("the file for %.100q gives %.100q, %v", p.relay, got.relay, err)
	}
}

// wantFaithful checks a pairing that was read from data, whose keys for the
// version and the bearer are given.
func wantFaithful(t *testing.T, p Pairing, data []byte, version, bearer string) {
	var given map[string]any
	if json.Unmarshal(data, &given); len(given) != 5 || given[version] != 2.0 ||
		given[bearer] != p.bearer.Reveal() || given["channel"] != p.Channel() || given["key"] != plain.Base64(p.Key()) {
		t.Errorf("%s was read as another pairing", data)
	}
	wantSound(t, p)
}

func wantNoSecret(t *testing.T, err error) {
	for _, secret := range []string{seedBearer, seedChannel, seedKey} {
		if strings.Contains(err.Error(), secret[:12]) {
			t.Errorf("a secret is in %q", err)
		}
	}
}

func FuzzRelayURLGivesASoundPairing(f *testing.F) {
	for _, typed := range append([]string{"", "relay.example", " HTTPS://Relay.Example:443/\n", "http://localhost:8787"}, seedRelays...) {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if p, err := Assemble(typed, seedBearer, seedChannel, seedKey); err == nil {
			wantSound(t, p)
		} else {
			wantError(t, err, "invalid_relay_url", "")
		}
	})
}

// The fuzzer writes the JSON inside a code, which it could not reach through
// the base64. Wrapping the code over lines must change nothing.
func FuzzPairCode(f *testing.F) {
	for i, relay := range seedRelays {
		f.Add(fmt.Appendf(nil, `{"v":2,"relay":%q,"token":%q,"channel":%q,"key":%q}`, relay, seedBearer, seedChannel, seedKey), uint8(i*9))
	}
	f.Add(fmt.Appendf(nil, `{"v":2,"relay":"wss://a","token":%q,"channel":%q,"Key":%q}`, seedBearer, seedChannel, seedKey), uint8(0))
	f.Add(fmt.Appendf(nil, `{"v":2,"relay":"wss://a","token":%q,"channel":%q,"key":%[2]q}`, seedBearer, seedChannel), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, width uint8) {
		code := PairCodePrefix + plain.Base64(data)
		p, err := ParseCode(plain.NewSecret(code))
		pasted := "Pair code: `"
		for step := int(width) + 1; code != ""; code = code[min(step, len(code)):] {
			pasted += code[:min(step, len(code))] + "\r\n\u200B  "
		}
		if got, pastedErr := ParseCode(plain.NewSecret(pasted + "`")); (err == nil) != (pastedErr == nil) || !got.Equal(p) {
			t.Errorf("whole, it gave %v; wrapped, another pairing or %v", err, pastedErr)
		}
		if err != nil {
			wantError(t, err, "invalid_pair_code", "Copy")
			wantNoSecret(t, err)
			return
		}
		wantFaithful(t, p, data, "v", "token")
	})
}

func FuzzPairingFile(f *testing.F) {
	for _, relay := range seedRelays {
		file := fmt.Sprintf(`{"version":2,"relayUrl":%q,"relayToken":%q,"channel":%q,"key":%q}`, relay, seedBearer, seedChannel, seedKey)
		for _, content := range []string{file, "\uFEFF" + file + "\r\n", file[:len(file)-1], strings.Replace(file, ":2,", ":3,", 1)} {
			f.Add([]byte(content))
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		data = data[:min(len(data), maxFileBytes)]
		check(t, os.WriteFile(Path(dir), data, 0o600))
		p, err := Load(dir)
		if err != nil {
			wantError(t, err, "invalid_config_file", "damaged")
			wantNoSecret(t, err)
			return
		}
		wantFaithful(t, p, bytes.TrimPrefix(data, []byte("\uFEFF")), "version", "relayToken")
	})
}

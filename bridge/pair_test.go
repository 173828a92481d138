package bridge

import (
	"errors"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/pairing"
)

func TestTypedRelayURLs(t *testing.T) {
	master := randomBase64(32)
	for typed, want := range map[string]string{
		"relay.example":                    "wss://relay.example/v1/connect",
		" HTTPS://Relay.Example:443/\n":    "wss://relay.example/v1/connect",
		"https://relay.example/v1/connect": "wss://relay.example/v1/connect",
		"wss://relay.example:8443/own":     "wss://relay.example:8443/own",
		"http://localhost:8787":            "ws://localhost:8787/v1/connect",
	} {
		p, err := newPairing(typed, master)
		if got, _ := p.Socket("codex"); err != nil || got != want+"/"+p.Channel()+"?role=codex" {
			t.Errorf("%q gave %q, %v; want %q", typed, got, err, want)
		}
	}
	for typed, cause := range map[string]string{
		"":                         "host",
		"http://relay.example":     "TLS",
		"https://relay.example/#x": "fragment",
		"relay.example:70000":      "port",
	} {
		_, err := newPairing(typed, master)
		failure, ok := errors.AsType[*pairing.Error](err)
		if !ok || failure.Name != "invalid_relay_url" || !strings.Contains(failure.Detail, cause) {
			t.Errorf("%q gave %v, want a refusal that names %q", typed, err, cause)
		}
	}
}

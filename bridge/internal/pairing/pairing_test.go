package pairing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/channel"
)

var testMaster = plain.NewSecret(plain.Base64(make([]byte, 32)))

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fresh(t *testing.T) Pairing {
	t.Helper()
	p, err := New("https://relay.example", testMaster, channel.Bearer)
	check(t, err)
	return p
}

func wantError(t *testing.T, err error, name, cause string) {
	t.Helper()
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Name != name || !strings.Contains(failure.Detail, cause) {
		t.Errorf("got %v, want %s naming %q", err, name, cause)
	}
}

func TestTypedRelayURLs(t *testing.T) {
	for typed, want := range map[string]string{
		"relay.example":                    "wss://relay.example/v1/connect",
		" HTTPS://Relay.Example:443/\n":    "wss://relay.example/v1/connect",
		"https://relay.example/v1/connect": "wss://relay.example/v1/connect",
		"wss://relay.example:8443/own":     "wss://relay.example:8443/own",
		"http://localhost:8787":            "ws://localhost:8787/v1/connect",
	} {
		if p, err := New(typed, testMaster, channel.Bearer); err != nil || p.relay != want {
			t.Errorf("%q gave %q, %v; want %q", typed, p.relay, err, want)
		}
	}
	for typed, cause := range map[string]string{
		"": "host", "http://relay.example": "TLS", "https://relay.example/#x": "fragment", "relay.example:70000": "port",
	} {
		_, err := New(typed, testMaster, channel.Bearer)
		wantError(t, err, "invalid_relay_url", cause)
	}
}

func TestPastedCodes(t *testing.T) {
	p := fresh(t)
	code := p.Code().Reveal()
	for _, pasted := range []string{
		"  " + code + "\r\n", "Pair code: " + code, `"` + code + `"`, "```\n" + code + "\n```", "\uFEFF" + code + "\u00A0\u200B",
		regexp.MustCompile(".{60}").ReplaceAllString(code, "$0\r\n    "),
	} {
		if got, err := ParseCode(plain.NewSecret(pasted)); err != nil || !got.Equal(p) {
			t.Errorf("%q: got another pairing, or %v", pasted, err)
		}
	}
	for end := range len(code) {
		_, err := ParseCode(plain.NewSecret(code[:end]))
		wantError(t, err, "invalid_pair_code", "Copy")
	}
	_, err := ParseCode(plain.NewSecret(code + strings.Repeat("A", maxCodeChars)))
	wantError(t, err, "invalid_pair_code", "4096")
}

func TestResavedFiles(t *testing.T) {
	p, dir := fresh(t), t.TempDir()
	check(t, p.Save(dir, false))
	data, err := os.ReadFile(Path(dir))
	check(t, err)
	var indented bytes.Buffer
	check(t, json.Indent(&indented, data, "", "\t"))
	file := string(data)
	load := func(content string) (Pairing, error) {
		check(t, os.WriteFile(Path(dir), []byte(content), 0o600))
		return Load(dir)
	}
	for _, content := range []string{
		indented.String(), "\uFEFF" + strings.ReplaceAll(indented.String(), "\n", "\r\n"),
		strings.TrimSpace(file), strings.ReplaceAll(file, "/", `\/`),
	} {
		if got, err := load(content); err != nil || !got.Equal(p) {
			t.Errorf("%q: got another pairing, or %v", content, err)
		}
	}
	for content, cause := range map[string]string{
		"":                                  "empty",
		file[:len(file)/2]:                  "cut short",
		strings.Replace(file, "}", ",}", 1): "trailing commas",
		strings.Replace(file, `"version":2`, `"version":3`, 1): "the number 2",
		strings.Replace(file, "relayUrl", "relayURL", 1):       "fields must be exactly",
		strings.Replace(file, "{", `{"note":"",`, 1):           "fields must be exactly",
		strings.Replace(file, p.key.Reveal(), p.Channel(), 1):  "the key is malformed",
	} {
		_, err := load(content)
		wantError(t, err, "invalid_config_file", cause)
	}
	_, err = load(file + strings.Repeat(" ", maxFileBytes))
	wantError(t, err, "config_load_failed", "8192")
	check(t, os.Chmod(Path(dir), 0o644))
	_, err = load(file)
	wantError(t, err, "invalid_config_file", "0600")
}

func TestOnlyForceReplaces(t *testing.T) {
	first, second, dir := fresh(t), fresh(t), t.TempDir()
	check(t, first.Save(dir, false))
	wantError(t, second.Save(dir, false), "config_exists", "--force")
	if got, _ := Load(dir); !got.Equal(first) {
		t.Error("a refused save changed the pairing")
	}
	check(t, second.Save(dir, true))
	if got, _ := Load(dir); !got.Equal(second) || got.Equal(first) {
		t.Error("a forced save kept the old pairing")
	}
	for _, want := range []bool{true, false} {
		if removed, err := Remove(dir); removed != want || err != nil {
			t.Errorf("Remove = %t, %v; want %t", removed, err, want)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	p := fresh(t)
	printed := fmt.Sprintf("%v %+[1]v %#[1]v", p)
	for _, secret := range append(p.Secrets(), p.channel) {
		if strings.Contains(printed, secret.Reveal()) {
			t.Errorf("a secret is in %s", printed)
		}
	}
}

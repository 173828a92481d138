package pairing

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func random(size int) string {
	b := make([]byte, size)
	rand.Read(b)
	return plain.Base64(b)
}

func fresh(t *testing.T) Pairing {
	t.Helper()
	p, err := Assemble("wss://relay.example/v1/connect", random(32), random(16), random(32))
	check(t, err)
	return p
}

func wantError(t *testing.T, err error, name, cause string) {
	t.Helper()
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Name != name || !strings.Contains(failure.Detail, cause) {
		t.Errorf("got %v, want %s naming %q", err, name, cause)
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

package wire

import (
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
)

func TestMaskSeesThroughWrappingAndInvisibleMarks(t *testing.T) {
	const token = "tok-0123456789abcdef"
	code := "CGM2_" + plain.Base64([]byte(`{"relay":"wss://relay.example/v1/connect","key":"QEFCQ0RFRkdISUpLTE1OT1BRUlNUVVZX"}`))
	secrets := []plain.Secret{plain.NewSecret(token), plain.NewSecret(code), {}}
	const family = "\U0001F468\u200d\U0001F467 an-ordinary-long-word"
	for in, want := range map[string]string{
		"> " + code[:50] + "\n> " + code[50:100] + "\n> " + code[100:]: "> *\n> *\n> *",
		"x=" + token[:6] + "\u200e" + token[6:]:                        "x=*",
		"CGM2_someoneElsesCode and more":                               "* and more",
		family:                                                         family,
	} {
		if got := strings.ReplaceAll(Mask(in, secrets), plain.Redacted, "*"); got != want {
			t.Errorf("%q: got %q, want %q", in, got, want)
		}
	}
}

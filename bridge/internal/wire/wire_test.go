package wire_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
)

const testID = "0a000000-0000-4000-8000-000000000003"

// checkEdits replaces each key of edits in valid with each of its values, and
// expects decode to give the same verdict on all of them.
func checkEdits(t *testing.T, valid string, accepted bool, decode func([]byte) error, edits map[string][]string) {
	t.Helper()
	if err := decode([]byte(valid)); err != nil {
		t.Fatalf("%s: %v", valid, err)
	}
	for old, replacements := range edits {
		for _, replacement := range replacements {
			edited := strings.Replace(valid, old, replacement, 1)
			if err := decode([]byte(edited)); edited == valid || (err == nil) != accepted {
				t.Errorf("%s as %.80s: got %v", old, replacement, err)
			}
		}
	}
}

func TestRequestsHaveExactKeys(t *testing.T) {
	parse := func(data []byte) error {
		_, _, err := bots.ParseClassic(data)
		return err
	}
	const read = `{"v":2,"id":"` + testID + `","issued_at_ms":5,"op":"read_bot","args":{"bot_id":"b1","limit":20,"before_sequence":9}}`
	checkEdits(t, read, true, parse, map[string][]string{
		`"v":2`:                {"\n\t\"v\" : 2.0", `"\u0076":2`},
		testID:                 {strings.ToUpper(testID), wire.NewUUID(), "00000000-0000-0000-0000-000000000000"},
		`:20`:                  {`:2e1`, `:1`, `:50`},
		`,"before_sequence":9`: {``, `,"before_sequence":0`, `,"before_sequence":9007199254740991`},
		`b1`:                   {` b1 `, strings.Repeat("😀", wire.MaxIDChars)},
	})
	checkEdits(t, read, false, parse, map[string][]string{
		`"v":2,`:            {``, `"V":2,`, `"v":1,`, `"v":4,`, `"v":"2",`, `"v":2,"extra":1,`},
		testID:              {``, `../` + testID, testID + `\n`, strings.Replace(testID, "-4", "-9", 1)},
		`"issued_at_ms":5,`: {``, `"issued_at_ms":null,`, `"issued_at_ms":-1,`},
		`read_bot`:          {`delete_bot`, `READ_BOT`},
		`"limit":20`:        {`"Limit":20`, `"limit":0`, `"limit":51`, `"limit":1.5`, `"limit":20,"extra":1`},
		`:9}`:               {`:null}`, `:-1}`, `:9007199254740992}`},
		`b1`:                {` `, `\u0000`, "\xff", strings.Repeat("x", wire.MaxIDChars+1)},
		`}}`:                {`}`, `}}{}`},
	})
	checkEdits(t, `{"v":1,"id":"`+testID+`","issued_at_ms":5,"op":"list_bots","args":{}}`, false, parse, map[string][]string{
		`,"args":{}`: {``, `,"args":null`, `,"args":[]`, `,"args":{"extra":1}`},
	})
	checkEdits(t, `{"v":1,"id":"`+testID+`","issued_at_ms":5,"op":"send_message","args":{"bot_id":"b1","message":"hi"}}`, false, parse, map[string][]string{
		`"hi"`: {`null`, `" \ufeff"`, `"a\u0000"`, `"` + strings.Repeat("x", plain.MaxMessageBytes+1) + `"`},
	})
}

// A missing delivery flag must never be read as "not delivered".
func TestFailuresHaveExactKeys(t *testing.T) {
	const failure = `{"v":1,"id":"` + testID + `","ok":false,"error":{"code":"TIMEOUT","delivery_may_have_occurred":false}}`
	checkEdits(t, failure, false, func(data []byte) error { return verify.Exact(data, new(wire.Response)) }, map[string][]string{
		`,"delivery_may_have_occurred":false`: {``, `,"delivery_may_have_occurred":null`},
		`"ok":false,`:                         {``, `"ok":true,`, `"op":"status","ok":false,`, `"ok":false,"result":{},`},
		`"TIMEOUT"`:                           {`"NEW_CODE"`, `"TIMEOUT","detail":"x"`, `"TIMEOUT","request_id":""`, `"TIMEOUT","request_id":null`},
	})
}

func TestSecretsNeverPrint(t *testing.T) {
	secret := plain.NewSecret("canary")
	holder := struct{ Exported, unexported plain.Secret }{secret, secret}
	var out strings.Builder
	for _, value := range []any{secret, &secret, holder, &holder, []plain.Secret{secret}, map[string]any{"key": secret}} {
		for _, verb := range "vsqxXdbocUeEfFgGtTpw" {
			for _, flag := range []string{"", "+", "#"} {
				fmt.Fprintf(&out, "%"+flag+string(verb)+"\n", value)
			}
		}
		out.Write(plain.Marshal(value))
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	}
	for _, spelling := range []string{"canary", fmt.Sprintf("%x", "canary"), fmt.Sprintf("%X", "canary")} {
		if strings.Contains(out.String(), spelling) {
			t.Errorf("the secret was printed as %s", spelling)
		}
	}
	if fmt.Sprint(secret) != plain.Redacted || secret.Reveal() != "canary" || (plain.Secret{}).Reveal() != "" {
		t.Errorf("the secret prints as %v and reveals %q", secret, secret.Reveal())
	}
}

package mcp

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzEncoderMatchesEncodingJSON(f *testing.F) {
	for _, seed := range []string{"", "plain", "a\nb", `"\`, "<&>", "\t\x00\x7f", "é\u2028", "\xff"} {
		f.Add(seed, -7)
	}
	f.Fuzz(func(t *testing.T, text string, n int) {
		id := json.RawMessage(`"id"`)
		result := fields{
			text:    text,
			"list":  []any{n, true, false, nil, fields{}, []any{}, 0.5},
			"other": []string{text},
		}
		message := []any{&response{JSONRPC: "2.0", ID: id, Result: result}, failure(nil, n, text)}

		var want bytes.Buffer
		standard := json.NewEncoder(&want)
		standard.SetEscapeHTML(false)
		if err := standard.Encode(message); err != nil {
			t.Fatal(err)
		}
		got := encoder{Buffer: new(bytes.Buffer)}
		got.value(message)
		if got.err != nil || got.String()+"\n" != want.String() {
			t.Errorf("got %s (%v), want %s", got.String(), got.err, want.String())
		}
	})
}

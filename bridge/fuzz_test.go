package bridge

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

func FuzzCursorRoundTrip(f *testing.F) {
	for _, before := range []int64{0, 1, wire.MaxUint, wire.MaxUint + 1, -1} {
		f.Add("b1", "b2", before)
	}
	f.Fuzz(func(t *testing.T, botID, otherID string, before int64) {
		cursor := formatCursor(botID, before)
		if got, err := parseCursor(botID, cursor); (err == nil) != (0 <= before && before < 1<<53) || err == nil && got != before {
			t.Errorf("%d came back as %d, %v", before, got, err)
		}
		if _, err := parseCursor(otherID, cursor); err == nil && otherID != botID {
			t.Errorf("%q took the cursor of %q", otherID, botID)
		}
	})
}

// The fuzzer writes the JSON inside a cursor, which it could not reach through
// the base64.
func FuzzCursorHasExactlyItsThreeKeys(f *testing.F) {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("b1")))
	for _, members := range []string{
		`"v":1,"before_sequence":9`, ` "before_sequence":9e0,"v":1.0`, `"v":2,"before_sequence":9`, `"v":1`, `"V":1,"before_sequence":9`,
		`"v":1,"before_sequence":null`, `"v":1,"before_sequence":9.5`, `"v":1,"before_sequence":9007199254740992`, `"v":1,"before_sequence":9,"extra":1`,
	} {
		f.Add([]byte(`{"bot_sha256":"` + hash + `",` + members + `}`))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before, err := parseCursor("b1", plain.Base64(data))
		var given map[string]any
		json.Unmarshal(data, &given)
		n, _ := given["before_sequence"].(float64)
		want := 0 <= n && n < 1<<53 && reflect.DeepEqual(given, map[string]any{"v": 1.0, "bot_sha256": hash, "before_sequence": float64(int64(n))})
		if (err == nil) != want || want && before != int64(n) {
			t.Errorf("read as %d, %v", before, err)
		}
	})
}

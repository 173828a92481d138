package gateway

import (
	"encoding/json"
	"math"
	"regexp"
	"strings"
	"sync"

	"codex-grok-mcp/bridge/internal/wire"
)

// These four read a decoded JSON value, and give zero for one of another type.

func object(v any) map[string]any {
	fields, _ := v.(map[string]any)
	return fields
}

func str(v any) string {
	s, _ := v.(string)
	return s
}

func flag(v any) *bool {
	if b, ok := v.(bool); ok {
		return &b
	}
	return nil
}

func whole(v any) *int64 {
	number, _ := v.(json.Number)
	f, err := number.Float64()
	if err != nil || f < 0 || f > wire.MaxUint || f != math.Trunc(f) {
		return nil
	}
	return new(int64(f))
}

// list reads an array that is bare, or the named field of an object.
func list(v any, name string) ([]any, bool) {
	if fields := object(v); fields != nil {
		v = fields[name]
	}
	items, ok := v.([]any)
	return items, ok
}

// pairCode also takes in the further lines of a code that a terminal wrapped.
var pairCode = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`CGM2_[\w-]{8,}(\s+[\w-]{20,})*`)
})

// mask hides secrets in text. Clean the text first, since removing a control
// character can join a secret up, and cut it after, or half of one could stay.
func (g *Gateway) mask(text string) string {
	text = pairCode().ReplaceAllLiteralString(text, wire.Redacted)
	for _, secret := range g.hide {
		if value := secret.Reveal(); value != "" {
			text = strings.ReplaceAll(text, value, wire.Redacted)
		}
	}
	return text
}

package gateway

import (
	"encoding/json"
	"math"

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

func (g *Gateway) mask(text string) string { return wire.Mask(text, g.hide) }

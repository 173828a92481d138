package mcp

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// fields is a JSON object under construction.
type fields = map[string]any

// encoded is valid JSON on one line, which goes into a message unchecked.
type encoded string

// An encoder writes one outgoing message, to the same bytes as encoding/json would.
//
// It exists for the sake of start-up. encoding/json builds an encoder by reflection
// for each type that it meets, and scans JSON that is already encoded all over again.
// That work would be a large part of a server's start. So the few types that the replies
// to initialize and tools/list hold are written here, and every other value is left to
// encoding/json.
//
// One difference remains: a nil fields or []any is written as empty, and not as null.
type encoder struct {
	*bytes.Buffer
	err error // the first failure
}

func (e *encoder) value(v any) {
	switch v := v.(type) {
	case encoded:
		e.WriteString(string(v))
	case string:
		e.text(v)
	case bool:
		e.WriteString(strconv.FormatBool(v))
	case int:
		e.WriteString(strconv.Itoa(v))
	case fields:
		e.object(v)
	case []any:
		e.list(v)
	case *response:
		e.response(v)
	default:
		e.byReflection(v)
	}
}

func (e *encoder) response(r *response) {
	if r.Error != nil {
		e.byReflection(r)
		return
	}
	e.WriteString(`{"jsonrpc":"2.0","id":`)
	e.Write(r.ID)
	e.WriteString(`,"result":`)
	e.value(r.Result)
	e.WriteByte('}')
}

func (e *encoder) object(members fields) {
	keys := make([]string, 0, len(members))
	for key := range members {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	e.WriteByte('{')
	for i, key := range keys {
		if i > 0 {
			e.WriteByte(',')
		}
		e.text(key)
		e.WriteByte(':')
		e.value(members[key])
	}
	e.WriteByte('}')
}

func (e *encoder) list(items []any) {
	e.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			e.WriteByte(',')
		}
		e.value(item)
	}
	e.WriteByte(']')
}

// text writes a string. It handles only lines of printable ASCII by itself.
func (e *encoder) text(s string) {
	quoted := append(e.AvailableBuffer(), '"')
	for _, b := range []byte(s) {
		switch {
		case b == '\n':
			quoted = append(quoted, `\n`...)
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case ' ' <= b && b <= '~':
			quoted = append(quoted, b)
		default:
			e.byReflection(s)
			return
		}
	}
	e.Write(append(quoted, '"'))
}

func (e *encoder) byReflection(v any) {
	standard := json.NewEncoder(e.Buffer)
	standard.SetEscapeHTML(false)
	if err := standard.Encode(v); err == nil {
		e.Truncate(e.Len() - len("\n"))
	} else if e.err == nil {
		e.err = err
	}
}

package mcp

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// property is one struct field and the rules in its tags (see Handle).
type property struct {
	name     string
	index    []int
	typ      reflect.Type
	optional bool

	doc, pattern string
	fallback     string // the default, as JSON
	enum         []string
	min, max     int // no range if max is 0
	chars, bytes int
}

func properties(t reflect.Type) []property {
	var all []property
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		p := property{
			name: name, index: f.Index, typ: f.Type, optional: options != "",
			doc: f.Tag.Get("doc"), pattern: f.Tag.Get("pattern"), fallback: f.Tag.Get("default"),
			chars: tagNumber(f.Tag.Get("chars")), bytes: tagNumber(f.Tag.Get("bytes")),
		}
		low, high, _ := strings.Cut(f.Tag.Get("range"), "-")
		p.min, p.max = tagNumber(low), tagNumber(high)
		if enum := f.Tag.Get("enum"); enum != "" {
			p.enum = strings.Split(enum, ",")
		}
		all = append(all, p)
	}
	return all
}

func tagNumber(tag string) int {
	n, err := strconv.Atoi(tag)
	if err != nil && tag != "" {
		panic("mcp: a field tag is not a number: " + tag)
	}
	return n
}

func inputSchema(t reflect.Type) fields {
	return objectSchema(t, func(p property) fields {
		p.typ = pointee(p.typ)
		schema := valueSchema(p)
		if text := p.description(); text != "" {
			schema["description"] = text
		}
		return schema
	})
}

// description repeats the limits in words, since Codex drops them from the
// schema that it shows the model.
func (p property) description() string {
	text := p.doc
	switch {
	case p.bytes > 0:
		text += fmt.Sprintf(" At most %d bytes.", p.bytes)
	case p.max > 0 && p.typ.Kind() == reflect.Slice:
		text += fmt.Sprintf(" %d-%d items.", p.min, p.max)
	case p.max > 0:
		text += fmt.Sprintf(" %d-%d.", p.min, p.max)
	}
	if p.fallback != "" {
		text += " Default " + p.fallback + "."
	}
	return strings.TrimSpace(text)
}

func outputSchema(variants []any) fields {
	var schemas []fields
	for _, v := range variants {
		schemas = append(schemas, valueSchema(property{typ: reflect.TypeOf(v)}))
	}
	if len(schemas) == 1 {
		return schemas[0]
	}
	return fields{"type": "object", "oneOf": schemas}
}

func objectSchema(t reflect.Type, schemaOf func(property) fields) fields {
	members, required := fields{}, []string{}
	for _, p := range properties(t) {
		members[p.name] = schemaOf(p)
		if !p.optional {
			required = append(required, p.name)
		}
	}
	schema := fields{"type": "object", "properties": members, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func valueSchema(p property) fields {
	var schema fields
	switch t := pointee(p.typ); t.Kind() {
	case reflect.Struct:
		if schema = (fields{"type": "string"}); t != reflect.TypeFor[time.Time]() {
			schema = objectSchema(t, valueSchema)
		}
	case reflect.Slice:
		schema = fields{"type": "array", "items": valueSchema(p.element())}
		if p.max > 0 {
			schema["minItems"], schema["maxItems"], schema["uniqueItems"] = p.min, p.max, true
		}
	case reflect.String:
		schema = stringSchema(p)
	case reflect.Bool:
		schema = fields{"type": "boolean"}
	case reflect.Float64:
		schema = fields{"type": "number"}
	case reflect.Int, reflect.Int64:
		schema = fields{"type": "integer"}
		if p.max > 0 {
			schema["minimum"], schema["maximum"] = p.min, p.max
		}
		if p.fallback != "" {
			schema["default"] = tagNumber(p.fallback)
		}
	default:
		panic("mcp: no schema for " + t.String())
	}
	if p.typ.Kind() == reflect.Pointer && !p.optional {
		schema["type"] = []any{schema["type"], "null"}
	}
	if p.doc != "" {
		schema["description"] = p.doc
	}
	return schema
}

func stringSchema(p property) fields {
	schema := fields{"type": "string"}
	if longest := max(p.chars, p.bytes); longest > 0 {
		schema["minLength"], schema["maxLength"] = 1, longest
	}
	if p.enum != nil {
		schema["enum"] = p.enum
	}
	if p.pattern != "" {
		schema["pattern"] = p.pattern
	}
	return schema
}

// element describes one item of a list; the string rules apply to it.
func (p property) element() property {
	return property{name: "each of " + p.name, typ: p.typ.Elem(), chars: p.chars, bytes: p.bytes, enum: p.enum, pattern: p.pattern}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

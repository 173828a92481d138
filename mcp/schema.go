package mcp

import (
	"reflect"
	"time"
)

// schema is as much of JSON Schema as the tools need.
type schema struct {
	Type        any    `json:"type"` // a name, or a list of names
	Description string `json:"description,omitempty"`

	Properties           map[string]*schema `json:"properties,omitzero"`
	Required             []string           `json:"required,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
	OneOf                []*schema          `json:"oneOf,omitempty"`

	Items       *schema `json:"items,omitempty"`
	MinItems    *int    `json:"minItems,omitempty"`
	MaxItems    int     `json:"maxItems,omitempty"`
	UniqueItems bool    `json:"uniqueItems,omitempty"`

	MinLength int      `json:"minLength,omitempty"`
	MaxLength int      `json:"maxLength,omitempty"`
	Enum      []string `json:"enum,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`

	Minimum *int `json:"minimum,omitempty"`
	Maximum int  `json:"maximum,omitempty"`
	Default *int `json:"default,omitempty"`
}

func inputSchema(t reflect.Type) *schema {
	return objectSchema(t, func(p property) *schema {
		p.typ = pointee(p.typ)
		s := valueSchema(p)
		s.Description = p.description()
		return s
	})
}

// outputSchemas describes each type once. Tools share their results' types,
// and listing the tools is most of a server's start.
type outputSchemas map[reflect.Type]*schema

func (known outputSchemas) of(variants []any) *schema {
	var schemas []*schema
	for _, v := range variants {
		t := reflect.TypeOf(v)
		if known[t] == nil {
			known[t] = objectSchema(t, valueSchema)
		}
		schemas = append(schemas, known[t])
	}
	if len(schemas) == 1 {
		return schemas[0]
	}
	return &schema{Type: "object", OneOf: schemas}
}

func objectSchema(t reflect.Type, schemaOf func(property) *schema) *schema {
	all := properties(t)
	s := &schema{Type: "object", Properties: make(map[string]*schema, len(all)), AdditionalProperties: new(false)}
	for _, p := range all {
		s.Properties[p.name] = schemaOf(p)
		if !p.optional {
			s.Required = append(s.Required, p.name)
		}
	}
	return s
}

func valueSchema(p property) *schema {
	var s *schema
	switch t := pointee(p.typ); {
	case t.Kind() == reflect.String || t == reflect.TypeFor[time.Time]():
		s = &schema{Type: "string", Enum: p.enum, Pattern: p.pattern}
		if longest := max(p.chars, p.bytes); longest > 0 {
			s.MinLength, s.MaxLength = 1, longest
		}
	case t.Kind() == reflect.Struct:
		s = objectSchema(t, valueSchema)
	case t.Kind() == reflect.Slice:
		s = &schema{Type: "array", Items: valueSchema(p.element())}
		if p.max > 0 {
			s.MinItems, s.MaxItems, s.UniqueItems = new(p.min), p.max, p.bytes == 0
		}
	case t.Kind() == reflect.Bool:
		s = &schema{Type: "boolean"}
	case t.Kind() == reflect.Float64:
		s = &schema{Type: "number"}
	case t.Kind() == reflect.Int || t.Kind() == reflect.Int64:
		s = &schema{Type: "integer"}
		if p.max > 0 {
			s.Minimum, s.Maximum = new(p.min), p.max
		}
		if p.fallback != "" {
			s.Default = new(tagNumber(p.fallback))
		}
	default:
		panic("mcp: no schema for " + t.String())
	}
	if p.typ.Kind() == reflect.Pointer && !p.optional {
		s.Type = []any{s.Type, "null"}
	}
	s.Description = p.doc
	return s
}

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

// inputSchema describes a tool's input. There a pointer only tells absent from zero, so
// null is not offered as a value.
func inputSchema(t reflect.Type) *schema {
	return objectSchema(t, func(p property) *schema {
		p.typ = pointee(p.typ)
		s := valueSchema(p)
		s.Description = p.description()
		return s
	})
}

// outputSchema describes a result that has the type of one of variants.
func outputSchema(variants []any) *schema {
	var schemas []*schema
	for _, v := range variants {
		schemas = append(schemas, objectSchema(reflect.TypeOf(v), valueSchema))
	}
	if len(schemas) == 1 {
		return schemas[0]
	}
	return &schema{Type: "object", OneOf: schemas}
}

// objectSchema describes a struct, using schemaOf for each field. It allows no other fields.
func objectSchema(t reflect.Type, schemaOf func(property) *schema) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}, AdditionalProperties: new(false)}
	for _, p := range properties(t) {
		s.Properties[p.name] = schemaOf(p)
		if !p.optional {
			s.Required = append(s.Required, p.name)
		}
	}
	return s
}

// valueSchema describes one field. It panics on a type that has no JSON Schema here.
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
		if p.defaultJSON != "" {
			s.Default = new(tagNumber(p.defaultJSON))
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

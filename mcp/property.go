package mcp

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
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
	visible := reflect.VisibleFields(t)
	all := make([]property, 0, len(visible))
	for _, f := range visible {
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
	n, err := strconv.Atoi(cmp.Or(tag, "0"))
	if err != nil {
		panic("mcp: a field tag is not a number: " + tag)
	}
	return n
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

package mcp

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A property is one struct field with the rules in its tags, which Handle lists. Schemas
// and validation both start from properties, so they cannot disagree.
type property struct {
	name     string
	index    []int
	typ      reflect.Type
	optional bool

	doc, pattern string
	defaultJSON  string
	enum         []string
	min, max     int // no range if max is 0
	chars, bytes int
}

// properties returns the fields of a struct that have a JSON name, embedded ones included.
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
			doc: f.Tag.Get("doc"), pattern: f.Tag.Get("pattern"),
			defaultJSON: f.Tag.Get("default"),
			chars:       tagNumber(f.Tag.Get("chars")), bytes: tagNumber(f.Tag.Get("bytes")),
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

// description returns the doc tag followed by the limits in words. Codex drops the
// keywords for limits from the schema that it shows the model.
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
	if p.defaultJSON != "" {
		text += " Default " + p.defaultJSON + "."
	}
	return strings.TrimSpace(text)
}

// element returns the property of one item of a list, which has the list's rules for strings.
func (p property) element() property {
	return property{
		name: "each of " + p.name, typ: p.typ.Elem(),
		chars: p.chars, bytes: p.bytes, enum: p.enum, pattern: p.pattern,
	}
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

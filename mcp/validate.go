package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// decodeInput checks arguments against the tags of the struct in and fills it.
// Its errors name the field and the rule, never the value.
func decodeInput(arguments object, in reflect.Value) error {
	declared := properties(in.Type())
	var names []string
	for _, p := range declared {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if !slices.Contains(names, name) {
			known := strings.Join(names, ", ")
			return fmt.Errorf("unknown field %s; this tool takes [%s]", excerpt(name), known)
		}
	}
	for _, p := range declared {
		raw := arguments[p.name]
		// Models often send "" for an optional string that they mean to leave out.
		leftEmpty := p.optional && p.typ.Kind() == reflect.String && string(raw) == `""`
		switch {
		case arguments.has(p.name) && !leftEmpty:
		case p.defaultJSON != "":
			raw = json.RawMessage(p.defaultJSON)
		case p.optional:
			continue
		default:
			return fmt.Errorf("%s is required", p.name)
		}
		if err := p.decode(raw, in.FieldByIndex(p.index)); err != nil {
			return err
		}
	}
	return nil
}

// decode checks one argument against the property's rules, and stores it in into.
func (p property) decode(raw json.RawMessage, into reflect.Value) error {
	if kind := into.Kind(); kind != reflect.String && kind != reflect.Pointer {
		raw = unquote(raw)
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return p.decode(raw, into.Elem())
	case reflect.Bool:
		if json.Unmarshal(raw, into.Addr().Interface()) != nil {
			return fmt.Errorf("%s must be true or false", p.name)
		}
	case reflect.Int:
		var n float64 // JSON Schema counts 20.0 as an integer
		isNumber := json.Unmarshal(raw, &n) == nil
		isWhole := isNumber && n == math.Trunc(n) && math.Abs(n) <= maxExactInteger
		if p.max == 0 && !isWhole {
			return fmt.Errorf("%s must be an integer", p.name)
		} else if p.max > 0 && (!isWhole || n < float64(p.min) || n > float64(p.max)) {
			return fmt.Errorf("%s must be an integer from %d to %d", p.name, p.min, p.max)
		}
		into.SetInt(int64(n))
	case reflect.String:
		s, err := p.decodeString(raw)
		into.SetString(s)
		return err
	case reflect.Slice:
		list, err := p.decodeList(raw)
		into.Set(reflect.ValueOf(list))
		return err
	default:
		panic("mcp: cannot decode " + into.Type().String())
	}
	return nil
}

// maxExactInteger is the largest integer that a float64 tells apart from its neighbours.
const maxExactInteger = 1<<53 - 1

// unquote returns the JSON that a string holds, since some clients send "10" for 10.
// It returns any other value unchanged, and the caller checks its type.
func unquote(raw json.RawMessage) json.RawMessage {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return raw
	}
	text = strings.TrimFunc(text, isSpace)
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		text = lower
	}
	if text == "null" || !json.Valid([]byte(text)) {
		return raw
	}
	return json.RawMessage(text)
}

func (p property) decodeString(raw json.RawMessage) (string, error) {
	var s string
	if json.Unmarshal(raw, &s) != nil {
		return "", fmt.Errorf("%s must be a string", p.name)
	}
	trimmed := strings.TrimFunc(s, isSpace)
	if p.bytes == 0 {
		s = trimmed
	}
	switch {
	case trimmed == "":
		return "", fmt.Errorf("%s is blank", p.name)
	case strings.ContainsRune(s, 0):
		return "", fmt.Errorf("%s holds a NUL character", p.name)
	case p.bytes > 0 && len(s) > p.bytes:
		return "", fmt.Errorf("%s is %d bytes, over the limit of %d", p.name, len(s), p.bytes)
	case p.chars > 0 && utf8.RuneCountInString(s) > p.chars:
		return "", fmt.Errorf("%s is over the limit of %d characters", p.name, p.chars)
	case p.enum != nil && !slices.Contains(p.enum, s):
		return "", fmt.Errorf("%s must be one of %s", p.name, strings.Join(p.enum, ", "))
	case p.pattern != "" && !regexp.MustCompile(p.pattern).MatchString(s):
		return "", fmt.Errorf("%s must match %s", p.name, p.pattern)
	}
	return s, nil
}

func (p property) decodeList(raw json.RawMessage) ([]string, error) {
	var items []json.RawMessage
	err := json.Unmarshal(raw, &items)
	if p.max == 0 && err != nil {
		return nil, fmt.Errorf("%s must be a list of strings", p.name)
	} else if p.max > 0 && (err != nil || len(items) < p.min || len(items) > p.max) {
		return nil, fmt.Errorf("%s must be a list of %d to %d strings", p.name, p.min, p.max)
	}
	var list []string
	for _, item := range items {
		s, err := p.element().decodeString(item)
		if err != nil {
			return nil, err
		}
		if p.bytes == 0 && slices.Contains(list, s) {
			return nil, fmt.Errorf("%s holds the same item twice", p.name)
		}
		list = append(list, s)
	}
	return list, nil
}

// isSpace reports whether JavaScript's trim removes r, which is what clients expect.
func isSpace(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }

// excerpt quotes the start of a name that the client chose.
func excerpt(name string) string { return fmt.Sprintf("%.64q", name) }

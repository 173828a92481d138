package rounds

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// An Object is a JSON object that is read leniently: its keys in any letter
// case, and its values as whichever type is wanted.
type Object map[string]any

func (o Object) lookUp(key string) (any, bool) {
	if value, ok := o[key]; ok {
		return value, true
	}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if strings.EqualFold(name, key) {
			return o[name], true
		}
	}
	return nil, false
}

// Has reports whether a key is there, even as null.
func (o Object) Has(key string) bool {
	_, ok := o.lookUp(key)
	return ok
}

// Text returns the value of the first of keys that has one, as text.
func (o Object) Text(keys ...string) string {
	for _, key := range keys {
		if value, _ := o.lookUp(key); AsText(value) != "" {
			return AsText(value)
		}
	}
	return ""
}

// AsText gives null as nothing, a list as lines, and any other value as JSON.
func AsText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []any:
		var lines []string
		for _, item := range value {
			lines = append(lines, AsText(item))
		}
		return strings.Join(lines, "\n")
	}
	data, _ := json.Marshal(value) // it came from JSON
	return string(data)
}

// Number returns the first whole number in a value such as 7, "7" or "7-9", or 0.
func (o Object) Number(key string) int {
	numbers := strings.FieldsFunc(o.Text(key), func(r rune) bool { return r < '0' || r > '9' })
	if len(numbers) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(numbers[0], 10, 32)
	return int(n)
}

// List returns a key's items, without those that stand for nothing, such as
// null or "none". A value that is no list is a list of one.
func (o Object) List(key string) []any {
	value, _ := o.lookUp(key)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		return slices.Contains([]string{"", "{}", "[]", "none", "n/a", "no findings"}, strings.ToLower(strings.Trim(AsText(item), " .")))
	})
}

// Word is Text for a choice: in lower case, and with underscores between words.
func (o Object) Word(key string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(o.Text(key)), "-", " ")), "_")
}

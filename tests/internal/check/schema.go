package check

import (
	"fmt"
	"reflect"
	"slices"

	"codex-grok-mcp/tests/internal/harness"
)

// FitsSchema knows the keywords that the server's output schemas use.
func FitsSchema(value any, schema harness.Object) error {
	if variants, ok := schema["oneOf"].([]any); ok {
		var failures []error
		for _, variant := range variants {
			if err := FitsSchema(value, variant.(harness.Object)); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) != len(variants)-1 {
			return fmt.Errorf("not exactly one variant fits: %v", failures)
		}
		return nil
	}
	types, ok := schema["type"].([]any)
	if !ok {
		types = []any{schema["type"]}
	}
	kind := map[reflect.Kind]string{
		reflect.Invalid: "null", reflect.Bool: "boolean", reflect.Float64: "integer",
		reflect.String: "string", reflect.Slice: "array", reflect.Map: "object",
	}[reflect.ValueOf(value).Kind()]
	if kind == "integer" && schema["type"] == "number" {
		kind = "number"
	}
	if enum, ok := schema["enum"].([]any); !slices.Contains(types, any(kind)) || ok && !slices.Contains(enum, value) {
		return fmt.Errorf("%v does not fit %v", value, schema)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := FitsSchema(item, schema["items"].(harness.Object)); err != nil {
				return err
			}
		}
	case harness.Object:
		required, _ := schema["required"].([]any)
		for _, name := range required {
			if _, ok := value[name.(string)]; !ok {
				return fmt.Errorf("%s is missing", name)
			}
		}
		for name, member := range value {
			property, _ := schema["properties"].(harness.Object)[name].(harness.Object)
			if err := FitsSchema(member, property); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

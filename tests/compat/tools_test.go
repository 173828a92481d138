package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/harness"
)

func TestVersion1ToolsKeepEveryField(t *testing.T) {
	t.Parallel()
	var old struct{ Tools []harness.Tool }
	harness.Must(t, json.Unmarshal([]byte(fixture.Version1(t, "tools.json")), &old))
	if len(old.Tools) != 15 {
		t.Fatalf("the fixture has %d tools, and version 1 had 15", len(old.Tools))
	}
	tools := fixture.EveryTool(t)
	for _, was := range old.Tools {
		now, ok := tools[was.Name]
		if !ok {
			t.Errorf("%s is gone", was.Name)
		} else if err := errors.Join(
			takesAllThatItTook(was.Name+" input", was.InputSchema, now.InputSchema),
			givesAllThatItGave(was.Name+" output", was.OutputSchema, now.OutputSchema),
		); err != nil {
			t.Error(err)
		}
	}
}

// takesAllThatItTook fails if an input that was valid is now refused, or has
// another default.
func takesAllThatItTook(where string, was, now harness.Object) error {
	faults := []error{compareMembers(where, was, now, takesAllThatItTook)}
	check := func(keyword string, compatible bool) {
		if !compatible {
			faults = append(faults, fmt.Errorf("%s: %s was %v, and is %v", where, keyword, was[keyword], now[keyword]))
		}
	}
	check("type", includes(now["type"], was["type"]))
	check("required", includes(was["required"], now["required"]))
	check("enum", now["enum"] == nil || was["enum"] != nil && includes(now["enum"], was["enum"]))
	check("default", was["default"] == nil || now["default"] == was["default"])
	for _, rule := range []string{"pattern", "uniqueItems"} {
		check(rule, now[rule] == nil || now[rule] == was[rule])
	}
	for bound, wider := range map[string]float64{"minimum": -1, "minLength": -1, "minItems": -1, "maximum": 1, "maxLength": 1, "maxItems": 1} {
		before, had := was[bound].(float64)
		after, has := now[bound].(float64)
		check(bound, !has || had && (after-before)*wider >= 0)
	}
	return errors.Join(faults...)
}

// givesAllThatItGave fails if a reader of the old result could miss a field or
// a value, or meet another type. Each old variant needs a new one that keeps it.
func givesAllThatItGave(where string, was, now harness.Object) error {
	var faults []error
	if variants, ok := was["oneOf"].([]any); ok {
		for _, variant := range variants {
			faults = append(faults, givesAllThatItGave(where, variant.(harness.Object), now))
		}
		return errors.Join(faults...)
	}
	if variants, ok := now["oneOf"].([]any); ok {
		for _, variant := range variants {
			err := givesAllThatItGave(where, was, variant.(harness.Object))
			if err == nil {
				return nil
			}
			faults = append(faults, err)
		}
		// The nearest variant is the one with the least to say.
		return slices.MinFunc(faults, func(a, b error) int { return len(a.Error()) - len(b.Error()) })
	}
	for keyword, compatible := range map[string]bool{
		"type":     now["type"] != nil && includes(was["type"], now["type"]),
		"required": includes(now["required"], was["required"]),
		"enum":     now["enum"] == nil || includes(now["enum"], was["enum"]),
	} {
		if !compatible {
			faults = append(faults, fmt.Errorf("%s: %s was %v, and is %v", where, keyword, was[keyword], now[keyword]))
		}
	}
	return errors.Join(append(faults, compareMembers(where, was, now, givesAllThatItGave))...)
}

// compareMembers compares each property, or the items, of the old schema with
// their match in the new one.
func compareMembers(where string, was, now harness.Object, compare func(string, harness.Object, harness.Object) error) error {
	members := func(schema harness.Object) harness.Object {
		if items, ok := schema["items"]; ok {
			return harness.Object{"[]": items}
		}
		properties, _ := schema["properties"].(harness.Object)
		return properties
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(members(was))) {
		if match, ok := members(now)[name].(harness.Object); ok {
			faults = append(faults, compare(where+"."+name, members(was)[name].(harness.Object), match))
		} else {
			faults = append(faults, fmt.Errorf("%s.%s is gone", where, name))
		}
	}
	return errors.Join(faults...)
}

// includes compares two values of a keyword, each a list, one item or absent.
func includes(whole, part any) bool {
	asList := func(value any) []any {
		if list, ok := value.([]any); ok || value == nil {
			return list
		}
		return []any{value}
	}
	return !slices.ContainsFunc(asList(part), func(item any) bool { return !slices.Contains(asList(whole), item) })
}

package check

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// Absent fails the test if the text has any of parts. The failure calls the text where.
func Absent(t *testing.T, where, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q:\n%.2000s", where, part, text)
		}
	}
}

// Exit checks a command's status, and that its output has all of parts.
func Exit(t *testing.T, out harness.Outcome, code int, parts ...string) {
	t.Helper()
	if out.Code != code {
		t.Errorf("got %+v, want exit %d", out, code)
	}
	Text(t, out.Stdout+out.Stderr, parts...)
}

func ParsedObject(t *testing.T, text string) (object harness.Object) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(text), &object))
	return object
}

// FirstGroups returns the first group of each match.
func FirstGroups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// Text fails the test unless got has all of parts.
func Text(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in %.2000q", part, got)
		}
	}
}

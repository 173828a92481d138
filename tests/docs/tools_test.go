package docs

import (
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/harness"
)

// A tool has a section under its name with a row for each input, or else rows
// that start with its name and have its inputs in their second cell.
func TestManualHasEveryToolAndInput(t *testing.T) {
	t.Parallel()
	page := manualPage(t, "docs/tools.md")
	inputs := map[string][]string{}
	for heading, section := range sectionsOf(page) {
		if strings.HasPrefix(heading, "grok_") {
			inputs[heading] = rowNames(section)
		}
	}
	for _, row := range tableRows(page) {
		for _, name := range codeSpans(row[0]) {
			if strings.HasPrefix(name, "grok_") {
				inputs[name] = append(inputs[name], codeSpans(row[1])...)
			}
		}
	}

	for name, tool := range fixture.EveryTool(t) {
		documented, ok := inputs[name]
		if !ok {
			t.Errorf("docs/tools.md lacks %s", name)
		}
		delete(inputs, name)
		for input := range tool.InputSchema["properties"].(harness.Object) {
			if !slices.Contains(documented, input) {
				t.Errorf("docs/tools.md lacks the input %s of %s", input, name)
			}
		}
	}
	for name := range inputs {
		t.Errorf("docs/tools.md has %s, which is not a tool", name)
	}
}

package docs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/source"
)

// Scripts act on why a file was left out, and on whether that prevents approval. So each
// code must be in the right one of the two tables under Coverage in docs/review.md.
func TestManualHasEveryReasonToLeaveAFileOut(t *testing.T) {
	t.Parallel()
	const reasons = "ask/internal/excerpt/reason.go"
	section := sectionsOf(manualPage(t, "docs/review.md"))["Coverage"]
	_, tables, _ := strings.Cut(section, "\n| Skipped |")
	skipped, missed, _ := strings.Cut(tables, "\n| Missed |")

	for state, table := range map[string]string{"Skipped": skipped, "Missed": missed} {
		names := source.FindAll(t, reasons, regexp.MustCompile(`\{(\w+), `+state+`,`))
		if state == "Missed" {
			names = append(names, "Unknown") // which has no rule, and so counts as missed
		}
		var codes []string
		for _, name := range names {
			declaration := regexp.MustCompile(`\b` + name + ` +Code = "(\w+)"`)
			codes = append(codes, source.FindAll(t, reasons, declaration)...)
		}
		documented := rowNames(table)
		slices.Sort(codes)
		slices.Sort(documented)
		if len(codes) == 0 || !slices.Equal(documented, codes) {
			t.Errorf("docs/review.md lists as %s:\n%q\nbut %s has:\n%q",
				state, documented, reasons, codes)
		}
	}
}

package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Recipe returns the first code block that holds marker, in some pages of the repository.
func Recipe(t testing.TB, marker string, pages ...string) string {
	t.Helper()
	root, err := Root()
	Must(t, err)
	for _, page := range pages {
		text, err := os.ReadFile(filepath.Join(root, page))
		Must(t, err)
		for _, block := range regexp.MustCompile("(?s)```[a-z]+\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			if strings.Contains(block[1], marker) {
				return block[1]
			}
		}
	}
	t.Fatalf("no code block in %q holds %q", pages, marker)
	return ""
}

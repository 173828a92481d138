package tests

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// findAll returns the first group of each match in a file of the repository.
func findAll(t *testing.T, name string, pattern *regexp.Regexp) []string {
	t.Helper()
	return firstGroups(pattern.String(), repositoryFile(t, name))
}

func TestDocsCiteOnlyTestsThatExist(t *testing.T) {
	t.Parallel()
	declaration, citation := regexp.MustCompile(`(?m)^func (Test\w+)\(`), regexp.MustCompile(`\b(Test[A-Z]\w*)`)
	repository := os.DirFS(repositoryPath(t, "."))
	var declared []string
	harness.Must(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(name, "_test.go"):
			declared = append(declared, findAll(t, name, declaration)...)
		}
		return err
	}))
	pages, err := fs.Glob(repository, "docs/*.md")
	harness.Must(t, err)
	cited := 0
	for _, page := range pages {
		for _, name := range findAll(t, page, citation) {
			if cited++; !slices.Contains(declared, name) {
				t.Errorf("%s cites %s, which does not exist", page, name)
			}
		}
	}
	if cited == 0 {
		t.Error("no page cites a test")
	}
}

func TestAuditGuideCoversTheCompanion(t *testing.T) {
	t.Parallel()
	quoted := regexp.MustCompile("`([^`\n]+)`")
	rows := findAll(t, "docs/audit.md", regexp.MustCompile(`(?m)^(\|.*)`))
	wantRow := func(parts ...string) {
		if !slices.ContainsFunc(rows, func(row string) bool {
			cells := quoted.FindAllString(row, -1)
			return !slices.ContainsFunc(parts, func(part string) bool { return !slices.Contains(cells, "`"+part+"`") })
		}) {
			t.Errorf("no table row in docs/audit.md names %q", parts)
		}
	}
	route := regexp.MustCompile(`"(/(?:api/\w+|health|events))["?]`)
	for _, name := range linkedFiles(t, harness.Companion) {
		wantRow(path.Dir(name), path.Base(name))
		for _, route := range findAll(t, name, route) {
			wantRow(route)
		}
	}
}

package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/source"
)

// anchorsOf spells a page's headings as GitHub does in links.
func anchorsOf(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range check.FirstGroups(`(?m)^#+ (.*)`, page) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	repository := os.DirFS(source.Path(t, "."))
	pages, err := fs.Glob(repository, "docs/*.md")
	harness.Must(t, err)
	linked := map[string]bool{}
	for _, page := range append(pages, "README.md") {
		for _, link := range check.FirstGroups(`\]\(([^):]+)\)`, manualPage(t, page)) { // a colon would make it absolute
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if page == "README.md" {
				linked[target] = true
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s, and there is no such file", page, link)
			} else if anchor != "" && !slices.Contains(anchorsOf(manualPage(t, target)), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", page, link)
			}
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

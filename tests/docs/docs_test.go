package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/source"
)

func TestDocsCiteOnlyTestsThatExist(t *testing.T) {
	t.Parallel()
	declaration, citation := regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`), regexp.MustCompile(`\b((?:Test|Fuzz)[A-Z]\w*)`)
	repository := os.DirFS(source.Path(t, "."))
	var declared []string
	harness.Must(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(name, "_test.go"):
			declared = append(declared, source.FindAll(t, name, declaration)...)
		}
		return err
	}))
	pages, err := fs.Glob(repository, "docs/*.md")
	harness.Must(t, err)
	cited := 0
	for _, page := range pages {
		for _, name := range source.FindAll(t, page, citation) {
			if cited++; !slices.Contains(declared, name) {
				t.Errorf("%s cites %s, which does not exist", page, name)
			}
		}
	}
	if cited == 0 {
		t.Error("no page cites a test")
	}
}

// A promise is a row of one of the threat model's tables, or a sentence with a
// word that promises are made with. That its tests exist is checked above.
func TestThreatModelNamesATestForEachPromise(t *testing.T) {
	t.Parallel()
	model, _, found := strings.Cut(source.File(t, "docs/SECURITY.md"), "\n## Reporting")
	var (
		tableHead   = regexp.MustCompile(`\| Tests \|$|^\|---`)
		shownInRow  = regexp.MustCompile("(`(Test|Fuzz)\\w+`|\\*untested\\*) \\|$")
		shown       = regexp.MustCompile("`Test\\w+`|\\*untested\\*")
		promising   = regexp.MustCompile(`\s(never|cannot|only|no|none)\s|^(No|Only|Nothing) `)
		sentenceEnd = regexp.MustCompile(`\.\**( |$)`)
	)
	rows, sentences := 0, 0
	for line := range strings.SplitSeq(model, "\n") {
		if !strings.HasPrefix(line, "|") {
			for _, sentence := range sentenceEnd.Split(line, -1) {
				if !promising.MatchString(sentence) {
					continue
				} else if sentences++; !shown.MatchString(sentence) {
					t.Errorf("this names no test, and is not marked *untested*: %s", sentence)
				}
			}
		} else if !tableHead.MatchString(line) {
			if rows++; !shownInRow.MatchString(line) {
				t.Errorf("this row ends with no test, and is not marked *untested*: %s", line)
			}
		}
	}
	if !found || rows == 0 || sentences == 0 {
		t.Errorf("the page has changed its form: found %d rows and %d sentences", rows, sentences)
	}
}

func TestAuditGuideCoversTheCompanion(t *testing.T) {
	t.Parallel()
	quoted := regexp.MustCompile("`([^`\n]+)`")
	rows := source.FindAll(t, "docs/audit.md", regexp.MustCompile(`(?m)^(\|.*)`))
	wantRow := func(parts ...string) {
		if !slices.ContainsFunc(rows, func(row string) bool {
			cells := quoted.FindAllString(row, -1)
			return !slices.ContainsFunc(parts, func(part string) bool { return !slices.Contains(cells, "`"+part+"`") })
		}) {
			t.Errorf("no table row in docs/audit.md names %q", parts)
		}
	}
	route := regexp.MustCompile(`"(/(?:api/\w+|health|events))["?]`)
	for _, name := range source.LinkedFiles(t, harness.Companion) {
		wantRow(path.Dir(name), path.Base(name))
		for _, route := range source.FindAll(t, name, route) {
			wantRow(route)
		}
	}
}

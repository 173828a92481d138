package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/source"
)

// manualPage returns a Markdown file of the repository without its code blocks.
func manualPage(t *testing.T, name string) string {
	t.Helper()
	return regexp.MustCompile("(?ms)^ *```.*?^ *```").ReplaceAllString(source.File(t, name), "")
}

// sectionsOf splits a page at its second-level headings.
func sectionsOf(page string) map[string]string {
	sections := map[string]string{}
	for _, section := range strings.Split(page, "\n## ")[1:] {
		heading, text, _ := strings.Cut(section, "\n")
		sections[heading] = text
	}
	return sections
}

// tableRows returns the cells of each row of each table.
func tableRows(text string) (rows [][]string) {
	for _, row := range check.FirstGroups(`(?m)^\|(.*\|)$`, text) {
		rows = append(rows, check.FirstGroups(`((?:\\.|[^|])*)\|`, row))
	}
	return rows
}

func codeSpans(text string) []string { return check.FirstGroups("`([^`\n]+)`", text) }

// rowNames returns the code spans in the first column of each table.
func rowNames(text string) (names []string) {
	for _, row := range tableRows(text) {
		names = append(names, codeSpans(row[0])...)
	}
	return names
}

// inspectSource visits the syntax of each of those files.
func inspectSource(t *testing.T, visit func(ast.Node), programs ...string) {
	t.Helper()
	for _, name := range source.LinkedFiles(t, programs...) {
		tree, err := parser.ParseFile(token.NewFileSet(), source.Path(t, name), nil, parser.SkipObjectResolution)
		harness.Must(t, err)
		for node := range ast.Preorder(tree) {
			visit(node)
		}
	}
}

// stringIn returns the value of a string literal, or "" for any other node.
func stringIn(node ast.Node) (text string) {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		text, _ = strconv.Unquote(literal.Value)
	}
	return text
}

package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// firstGroups returns the first group of each match.
func firstGroups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(repositoryPath(t, name))
	harness.Must(t, err)
	return string(data)
}

// manualPage returns a Markdown file of the repository without its code blocks.
func manualPage(t *testing.T, name string) string {
	t.Helper()
	return regexp.MustCompile("(?ms)^ *```.*?^ *```").ReplaceAllString(repositoryFile(t, name), "")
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
	for _, row := range firstGroups(`(?m)^\|(.*\|)$`, text) {
		rows = append(rows, firstGroups(`((?:\\.|[^|])*)\|`, row))
	}
	return rows
}

func codeSpans(text string) []string { return firstGroups("`([^`\n]+)`", text) }

// rowNames returns the code spans in the first column of each table.
func rowNames(text string) (names []string) {
	for _, row := range tableRows(text) {
		names = append(names, codeSpans(row[0])...)
	}
	return names
}

// linkedFiles names the files of ours that the programs are built from.
func linkedFiles(t *testing.T, programs ...string) (names []string) {
	t.Helper()
	const files = `{{range .GoFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}`
	for _, file := range goList(t, []string{"linux"}, append([]string{"-deps", "-f", files}, programs...)...) {
		if name, ours := strings.CutPrefix(file, harness.Server+"/"); ours {
			names = append(names, name)
		}
	}
	return names
}

// inspectSource visits the syntax of each of those files.
func inspectSource(t *testing.T, visit func(ast.Node), programs ...string) {
	t.Helper()
	for _, name := range linkedFiles(t, programs...) {
		tree, err := parser.ParseFile(token.NewFileSet(), repositoryPath(t, name), nil, parser.SkipObjectResolution)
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

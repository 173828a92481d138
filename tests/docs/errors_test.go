package docs

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// errorCodes finds the codes in each of the forms that the source gives them.
func errorCodes(t *testing.T) []string {
	t.Helper()
	leading := regexp.MustCompile(`^\[(\w+)\] (?:$|[^\[])`) // "[CODE] text", but not "[FLAGS] [ID]"
	aside := regexp.MustCompile(`\(([A-Z]+(?:_[A-Z]+)+)\)`) // "text (CODE)"
	namesCode := regexp.MustCompile(`^Code[A-Z]`)
	makesError := regexp.MustCompile(`(^|\.)(Error|Fail|FailSpent|failure)$`)

	var codes []string
	constants := map[string]ast.Expr{}
	var given []ast.Expr // as the first part of an error
	inspectSource(t, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.BasicLit:
			for _, form := range []*regexp.Regexp{leading, aside} {
				if match := form.FindStringSubmatch(stringIn(node)); match != nil {
					codes = append(codes, match[1])
				}
			}
		case *ast.ValueSpec:
			for i, value := range node.Values {
				constants[node.Names[i].Name] = value
				if namesCode.MatchString(node.Names[i].Name) {
					given = append(given, value)
				}
			}
		case *ast.CallExpr:
			if len(node.Args) > 0 && makesError.MatchString(types.ExprString(node.Fun)) {
				given = append(given, node.Args[0])
			}
		case *ast.CompositeLit:
			if len(node.Elts) > 0 && node.Type != nil && makesError.MatchString(types.ExprString(node.Type)) {
				given = append(given, node.Elts[0])
			}
		}
	}, harness.Server, harness.Companion, harness.Inbox, harness.Relay)

	for _, code := range given {
		if field, ok := code.(*ast.KeyValueExpr); ok {
			code = field.Value
		}
		if name, ok := code.(*ast.Ident); ok {
			code = constants[name.Name]
		}
		if text := stringIn(code); text != "" {
			codes = append(codes, text)
		}
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

func TestManualHasEveryErrorCode(t *testing.T) {
	t.Parallel()
	codes, documented := errorCodes(t), rowNames(manualPage(t, "docs/errors.md"))
	for _, code := range codes {
		if !slices.Contains(documented, code) {
			t.Errorf("docs/errors.md has no row for %s", code)
		}
	}
	// This also notices a form of code that errorCodes no longer finds.
	for _, code := range documented {
		if !slices.Contains(codes, code) {
			t.Errorf("docs/errors.md has a row for %s, which is not in the source", code)
		}
	}
}

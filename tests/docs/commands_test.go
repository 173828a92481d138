package docs

import (
	"go/ast"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

// commandsSection returns a program's part of docs/commands.md.
func commandsSection(t *testing.T, program string) string {
	t.Helper()
	return sectionsOf(manualPage(t, "docs/commands.md"))[path.Base(program)]
}

// rowsOfCommand joins the table rows that start by naming a command.
func rowsOfCommand(t *testing.T, section, command string) (text string) {
	t.Helper()
	for _, row := range tableRows(section) {
		if slices.ContainsFunc(codeSpans(row[0]), func(span string) bool { return strings.HasPrefix(span+" ", command+" ") }) {
			text += strings.Join(row, "|")
		}
	}
	if text == "" {
		t.Errorf("docs/commands.md has no row for %s", command)
	}
	return text
}

func wantFlagsDocumented(t *testing.T, owner, text string, flags []string) {
	t.Helper()
	for _, flag := range flags {
		if !slices.Contains(check.FirstGroups(check.FlagPattern, text), flag) {
			t.Errorf("docs/commands.md lacks the flag %s of %s", flag, owner)
		}
	}
}

// The server makes its help from its tables of commands and flags, so that is complete.
func TestManualHasEveryCommandAndFlagOfTheServer(t *testing.T) {
	t.Parallel()
	section, flagCount := commandsSection(t, harness.Server), 0
	var walk func(words ...string)
	walk = func(words ...string) {
		help, command := check.HelpOf(t, harness.Server, words...), strings.Join(words, " ")
		usage, _, _ := strings.Cut(help, "\n")
		if strings.HasSuffix(usage, " COMMAND") {
			for _, name := range check.FirstGroups(`(?m)^  (\S+)`, help) {
				walk(slices.Concat(words, []string{name})...)
			}
			return
		}
		flags := check.FirstGroups(`(?m)^  `+check.FlagPattern, help)
		flagCount += len(flags)
		wantFlagsDocumented(t, command, rowsOfCommand(t, section, command), flags)
		for _, verb := range check.FirstGroups(`(?:`+command+`|\|) ([a-z]+)\b`, usage) {
			rowsOfCommand(t, section, command+" "+verb)
		}
	}
	walk()
	if flagCount == 0 {
		t.Error("no flag was found in the help")
	}
}

// The help of these two is written by hand, so their flags come from the source.
func TestManualHasEveryCommandAndFlagOfTheCompanionAndRelay(t *testing.T) {
	t.Parallel()
	for program, listed := range map[string]string{
		harness.Companion: `(?m)^  ([a-z]+(?:, [a-z]+)*)`,
		harness.Relay:     `(?m)^  codex-grok-relay ([a-z]+)`,
	} {
		section := commandsSection(t, program)
		commands := check.FirstGroups(listed, check.HelpOf(t, program))
		for command := range strings.SplitSeq(strings.Join(commands, ", "), ", ") {
			rowsOfCommand(t, section, command)
		}
		var flags []string
		inspectSource(t, func(node ast.Node) {
			if call, ok := node.(*ast.CallExpr); ok && strings.HasPrefix(types.ExprString(call.Fun), "flags.") {
				if i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return stringIn(arg) != "" }); i >= 0 {
					flags = append(flags, "--"+stringIn(call.Args[i]))
				}
			}
		}, program)
		if len(commands) == 0 || len(flags) == 0 {
			t.Errorf("%s seems to have the commands %q and the flags %q", program, commands, flags)
		}
		wantFlagsDocumented(t, path.Base(program), section, flags)
	}
}

// A string in the source that is all LIKE_THIS is an error code or a variable.
func TestManualHasEverySettingAndVariable(t *testing.T) {
	t.Parallel()
	shape, codes := regexp.MustCompile(`^[A-Z]+(_[A-Z0-9]+)+$`), errorCodes(t)
	variables := map[string]bool{}
	inspectSource(t, func(node ast.Node) {
		if name := stringIn(node); shape.MatchString(name) && !slices.Contains(codes, name) {
			variables[name] = true
		}
	}, harness.Server, harness.Companion, harness.Inbox, harness.Relay)

	documented := rowNames(sectionsOf(manualPage(t, "docs/commands.md"))["Settings"])
	for name := range variables {
		if !slices.Contains(documented, name) {
			t.Errorf("docs/commands.md has no row for %s under Settings", name)
		}
	}
	for _, name := range documented {
		if !variables[name] {
			t.Errorf("docs/commands.md has a row for %s, which is not in the source", name)
		}
	}
}

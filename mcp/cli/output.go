package cli

import (
	"cmp"
	"os"

	"codex-grok-mcp/mcp/cli/internal/format"
)

// This file chooses the format of a job's result, and keeps GitHub's runner from
// obeying our output: it reads workflow commands from both stdout and stderr.

func (f *flags) outputFormat() *string {
	name := new(string)
	f.choice("format", name, format.Names(), "the result's `FORMAT`: text, json, markdown, sarif, github (annotations) or gitlab (Code Quality)")
	return name
}

// resolveFormat returns the format that --format and --json ask for together.
func resolveFormat(command, name string, asJSON bool) (string, error) {
	if !asJSON {
		return cmp.Or(name, format.Text), nil
	} else if name != "" && name != format.JSON {
		return "", usagef(command, "--json contradicts --format %s; give one of them", name)
	}
	return format.JSON, nil
}

func inGitHubActions() bool { return os.Getenv("GITHUB_ACTIONS") != "" }

// inert makes outside text safe for a terminal and, in GitHub Actions, for the
// runner. All plain results, warnings and errors pass through it.
func inert(text string) string {
	if inGitHubActions() {
		text = format.Defuse(text)
	}
	return printable(text)
}

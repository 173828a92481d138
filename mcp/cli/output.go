package cli

import (
	"cmp"
	"errors"
	"os"

	"codex-grok-mcp/mcp/cli/internal/format"
)

// This file chooses the format of a job's result, and keeps its text form from
// being obeyed by GitHub's runner, which reads commands from stdout and stderr.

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

// defuse breaks up workflow commands in GitHub Actions, and changes nothing elsewhere.
func defuse(text string) string {
	if !inGitHubActions() {
		return text
	}
	return format.Defuse(text)
}

func (c *console) warnDefused(warnings ...string) {
	for _, text := range warnings {
		c.warn(defuse(text))
	}
}

// defuseError is for an error that may name files or hold a failed job's report.
func defuseError(err error) error {
	if err == nil || defuse(err.Error()) == err.Error() {
		return err
	}
	return errors.New(defuse(err.Error()))
}

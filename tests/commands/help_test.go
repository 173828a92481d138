package commands

import (
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const examplePattern = `(?m)^ +\$ (codex-grok-mcp .*)$`

// examplesInHelp returns the examples in the help of a command, and of all the
// commands below it. It fails the test if a command has none of its own.
func examplesInHelp(t *testing.T, home *harness.Home, command string) []string {
	t.Helper()
	help := home.Run(strings.Fields(command + " --help")...).Stdout
	examples := check.FirstGroups(examplePattern, help)
	wantExampleOf := func(command string) {
		start := strings.Join(strings.Fields("codex-grok-mcp "+command), " ") + " "
		runsIt := func(example string) bool { return strings.HasPrefix(example+" ", start) }
		if !slices.ContainsFunc(examples, runsIt) {
			t.Errorf("there is no example of %s in:\n%s", command, help)
		}
	}
	wantExampleOf(command)
	var below []string
	if usage, _, _ := strings.Cut(help, "\n"); strings.HasSuffix(usage, " COMMAND") {
		for _, name := range check.FirstGroups(`(?m)^  (\S+)`, help) {
			wantExampleOf(command + " " + name)
			below = append(below, examplesInHelp(t, home, command+" "+name)...)
		}
	}
	return append(examples, below...)
}

// Each example is run by a shell, in a new account that has no git, job, client,
// terminal or pairing. It must succeed, or get past its arguments and then fail
// for something that the account lacks.
func TestEveryExampleInTheHelpIsAccepted(t *testing.T) {
	t.Parallel()
	lacks := []string{
		"git is not on PATH", "[JOB_NOT_FOUND]", "[CODEX_NOT_FOUND]", "[NO_TERMINAL]",
		"fox.png cannot be opened", "[relay_token_missing]", "This machine is not paired",
		"[BOT_NOT_FOUND]", "The webhook's URL is not", "no message with that request_id",
	}
	examples := examplesInHelp(t, harness.NewHome(t), "")
	slices.Sort(examples)
	for _, example := range slices.Compact(examples) {
		home := harness.NewHome(t)
		home.UseAPI(standin.Reply{Text: "An answer."})
		home.Setenv("PATH", home.Path("bin"))
		server := harness.Binary(t, harness.Server)
		harness.Must(t, os.Symlink(server, home.Path("bin/codex-grok-mcp")))
		for _, name := range []string{"test.log", "notes.txt", "cache.go"} {
			home.WriteFile("work/"+name, "text\n")
		}
		out := harness.Run(t, home.Command("/bin/sh", "-c", example))
		isTheCause := func(cause string) bool { return strings.Contains(out.Stderr, cause) }
		if out.Code != 0 && (out.Code != 1 || !slices.ContainsFunc(lacks, isTheCause)) {
			t.Errorf("%s: exit status %d: %s", example, out.Code, out.Stderr)
		}
	}
}

func TestHelpGroupsTheCommandsByTask(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	for line, want := range map[string][]string{
		"--help":      {"\nGet a second opinion:\n  ask ", "\nInstall and configure:\n  setup "},
		"bots --help": {"\nSee your Bots:\n  list ", "\nReach a Bot through a routine:\n  add "},
	} {
		out := home.Run(strings.Fields(line)...)
		check.Exit(t, out, 0, want...)
		for row := range strings.SplitSeq(out.Stdout, "\n") {
			if len(row) > 80 {
				t.Errorf("%s has a line of %d columns: %s", line, len(row), row)
			}
		}
	}
}

package ask

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestAMistakeInACommandLineNamesItsFix(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	for line, says := range map[string]string{
		"reveiw":                        "the commands are ask, review, ",
		"--json ask hi":                 "Name a command before any flag",
		"bots":                          "Name a command: list, read, ",
		"ask --modle=x hi":              `There is no flag "--modle"; text that starts with a dash goes after --`,
		"ask ---json hi":                `There is no flag "---json"`,
		"ask hi --model":                "] --model needs a value. See",
		"review --focus --preview":      "] --focus needs a value; one that looks like a flag is written --focus=VALUE",
		"review --focus --scope=staged": "] --focus needs a value",
		"review --focus --help":         "] --focus needs a value",
		"config unset keyfile":          "those are backend, model, ",
		"ask --json=please hi":          "] --json takes no value. See",
		"review --scope everything":     "] --scope must be one of auto, working-tree, staged, branch, all. See",
		"serve --client-timeout 60":     "] --client-timeout must be at least 5s, with its unit. See",
		"bots ask ada --timeout soon":   "] --timeout must be 0 to 1800 seconds. See",
		"bots read ada --limit ten":     "] --limit must be a number from 1 to 50. See",
		"bots read ada --limit 51":      "] --limit must be a number from 1 to 50. See",
		"bots read":                     "from `codex-grok-mcp bots list`",
		"pair https://relay.example":    "pair takes --relay-url URL",
		"doctor now":                    "doctor takes no arguments",
		"config set modle grok-4.6":     "those are backend, model, ",
		"config set api-key something":  "set api-key-file",
	} {
		check.Exit(t, home.Run(strings.Fields(line)...), 2, "[USAGE]", says)
	}
}

func TestFlagsGoAnywhereBeforeTwoDashes(t *testing.T) {
	t.Parallel()
	home, model := grokrig.SignedIn(t)
	for line, prompt := range map[string]string{
		"ask --model grok-4.5 --json first":    "first",
		"ask second -model=grok-4.5 -json":     "second",
		"ask --json --model=grok-4.5 -- --why": "--why",
	} {
		check.Exit(t, home.Run(strings.Fields(line)...), 0, `"model":"grok-4.5"`)
		if !model.Saw("\n" + prompt) {
			t.Errorf("%s did not send %q", line, prompt)
		}
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	for _, parent := range []string{"", "bots ", "media "} {
		for _, name := range check.FirstGroups(`(?m)^  (\S+)`, home.Run(strings.Fields(parent+"--help")...).Stdout) {
			out := home.Run(strings.Fields(parent + name + " --help")...)
			check.Exit(t, out, 0, "Usage: codex-grok-mcp "+parent+name)
			for _, line := range strings.Split(out.Stdout, "\n")[1:] {
				if len(line) > 80 {
					t.Errorf("the help of %s has a line of %d columns: %s", parent+name, len(line), line)
				}
			}
		}
	}
}

func TestRelaySaysWhatToDoAboutABusyPort(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer busy.Close()
	home := harness.NewHome(t)
	relay := func(args ...string) *exec.Cmd { return home.Command(harness.Binary(t, harness.Relay), args...) }
	home.Setenv("RELAY_ACCESS_TOKEN", harness.Run(t, relay("keygen")).Stdout)
	check.Exit(t, harness.Run(t, relay("--listen", busy.Addr().String())), 1, "in use", "another address with --listen")
}

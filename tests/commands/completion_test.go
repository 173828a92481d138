package commands

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

// completions pairs what is typed with the words that the line then holds.
var completions = [][2]string{
	{"rev\t", "review"},
	{"help fin\t", "help|findings"},
	{"bots wi\t", "bots|withdraw"},
	{"bots wa\t", "bots|wait"},
	{"bots answer ada --q\t", "bots|answer|ada|--question"},
	{"bots ask ada --inter\t", "bots|ask|ada|--interrupt"},
	{"review --json --since\t", "review|--json|--since-last"},
	{"review --scope st\t", "review|--scope|staged"},
	{"review --fail-on=cr\t", "review|--fail-on=critical"},
	{"review --scope=all --profile th\t", "review|--scope=all|--profile|thrifty"},
	{"review --only no\t", "review|--only|notes here.txt"},
	{"consult --file=no\t", "consult|--file=notes here.txt"},
	{"findings --path n\tinn\tx", "findings|--path|nest/inner/x"},
	{"review --focus no\t", "review|--focus|no"},
	{"ask -- --js\t", "ask|--|--js"},
	{"jobs \t", "jobs|last"},
	{"consult --continue=\t", "consult|--continue=last"},
	{"config set max-j\t", "config|set|max-jobs"},
	{"setup --client cl\t", "setup|--client|claude"},
	{"live sta\t", "live|status"},
	{"live --no-sub\t", "live|--no-subagents"},
	{"completion z\t", "completion|zsh"},
}

func TestCompletionInRealShells(t *testing.T) {
	t.Parallel()
	for name, shell := range map[string]struct {
		command string
		startUp string // in which LOAD stands for the line that the help gives
	}{
		"bash":         {"bash --norc", "LOAD"},
		"zsh":          {"zsh -f", "bindkey -e; autoload -U compinit; compinit -u; LOAD"},
		"zsh by fpath": {"zsh -f", "bindkey -e; codex-grok-mcp completion zsh >~/tmp/_codex-grok-mcp; fpath+=~/tmp; autoload -U compinit; compinit -u"},
		"fish":         {"fish --private", "LOAD"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(shell.command)
			program, err := exec.LookPath(words[0])
			if err != nil {
				t.Skip(words[0], "is not installed")
			}
			home := harness.NewHome(t)
			home.Setenv("TERM", "xterm")
			harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), home.Path("bin/codex-grok-mcp")))
			home.WriteScript("bin/show", `IFS='|'; number=$1; shift 2; echo "<$number:$*>"`)
			home.WriteFile("work/notes here.txt", "")
			home.WriteFile("work/nest/inner/file", "")
			// Without this directory, fish starts to index the machine's manuals.
			home.WriteFile(".local/share/fish/generated_completions/none", "")
			load := check.FirstGroups(`(?m)^  `+words[0]+` +([^#\n]+)`, home.Run("completion", "--help").Stdout)[0]

			terminal := machine.OpenTerminal(t, 200)
			cmd := home.Command(program, words[1:]...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY, terminal.TTY
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
			harness.Must(t, cmd.Start())
			defer func() {
				cmd.Process.Kill()
				cmd.Wait()
				terminal.Close()
			}()
			harness.Must(t, terminal.Type(strings.ReplaceAll(shell.startUp, "LOAD", load)+"\n"))
			for i, c := range completions {
				// Ctrl-A goes to the line's start, to have it shown and not run.
				harness.Must(t, terminal.Type(fmt.Sprintf("codex-grok-mcp %s\x01show %d \n", c[0], i)))
				shown := regexp.MustCompile(fmt.Sprintf(`<%d:(.*)>\r`, i))
				harness.Eventually(t, c[0], func() bool { return shown.MatchString(terminal.Screen()) })
				if got := shown.FindStringSubmatch(terminal.Screen())[1]; got != c[1] {
					t.Errorf("%q became %q, want %q", c[0], got, c[1])
				}
			}
		})
	}
}

func TestCompletionOffersWhatTheHelpListsAndDoesNoWork(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	model := home.UseAPI()
	var walk func(words ...string)
	walk = func(words ...string) {
		help := check.HelpOf(t, harness.Server, words...)
		listed, typed := check.FirstGroups(`(?m)^  (\S+)`, help), ""
		if usage, _, _ := strings.Cut(help, "\n"); strings.HasSuffix(usage, " COMMAND") {
			for _, name := range listed {
				walk(slices.Concat(words, []string{name})...)
			}
		} else {
			listed, typed = append(check.FirstGroups(`(?m)^  `+check.FlagPattern, help), "--help"), "-"
		}
		out := home.Run(slices.Concat([]string{"complete-word"}, words, []string{typed})...)
		if offered := check.FirstGroups(`(?m)^(\S+)\t`, out.Stdout); !slices.Equal(offered, listed) || out.Stderr != "" {
			t.Errorf("after %q, got %+v, want %q", words, out, listed)
		}
	}
	walk()
	for _, line := range []string{"ask Why? --json", "config set model grok-4.5 x", "setup --purge x", "nonsense x"} {
		check.Exit(t, home.Run(strings.Fields("complete-word "+line)...), 0, "words")
	}
	if entries, _ := os.ReadDir(home.Dir); len(entries) != 3 || len(model.Requests()) > 0 {
		t.Errorf("completion left %v, and made %d requests", entries, len(model.Requests()))
	}
	check.Exit(t, home.Run("completion", "csh"), 2, "bash, fish, zsh")
}

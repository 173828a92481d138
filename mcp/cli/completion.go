package cli

import (
	"context"
	"flag"
	"maps"
	"slices"
	"strings"
)

// This file implements Tab completion. The shell scripts know no command or flag. At
// each Tab they run the hidden completeCommand with the words typed so far, so a saved
// script never goes stale. runComplete walks the command tables, gets the command's
// flags from inspectCommand, and prints the candidates. File names are left to the
// shell, which knows how to quote them.

const completionAbout = `Print the script that makes Tab complete this program's commands, flags and
values in a SHELL. To load it, add a line to that shell's start-up file:

  bash  eval "$(codex-grok-mcp completion bash)"
  zsh   eval "$(codex-grok-mcp completion zsh)"    # after compinit
  fish  codex-grok-mcp completion fish | source`

func runCompletion(_ context.Context, c *console, args []string) error {
	scripts := map[string]string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}
	shells := slices.Sorted(maps.Keys(scripts))
	f := c.newFlags("completion", "SHELL", completionAbout)
	f.arguments[""] = shells
	words, err := f.parse(args)
	if err != nil {
		return err
	} else if len(words) != 1 || scripts[words[0]] == "" {
		return usagef("completion", "Name one shell: %s", strings.Join(shells, ", "))
	}
	return c.print(scripts[words[0]])
}

const bashScript = `_codex_grok_mcp() {
	local word words=() kind=
	# Bash makes three words of --flag=value.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == = ]] || words+=("$word")
	done
	COMPREPLY=()
	{
		read -r kind
		while read -r word _; do COMPREPLY+=("$word"); done
	} <<<"$(command codex-grok-mcp ` + completeCommand + ` "${words[@]}" "$2" 2>/dev/null)"
	# Bash 3 has no compopt, and offers files whenever there is nothing else.
	case $kind in
	files) ;;
	dirs) compopt +o default -o dirnames 2>/dev/null ;;
	*) compopt +o default 2>/dev/null ;;
	esac
	return 0
}
complete -o default -F _codex_grok_mcp codex-grok-mcp
`

const zshScript = `#compdef codex-grok-mcp
_codex_grok_mcp() {
	local -a lines candidates
	lines=("${(@f)$(command codex-grok-mcp ` + completeCommand + ` "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
	compset -P 1 '-*='
	case $lines[1] in
	files) _files ;;
	dirs) _files -/ ;;
	*)
		candidates=(${${lines[2,-1]}/$'\t'/:})
		_describe codex-grok-mcp candidates
		;;
	esac
}
compdef _codex_grok_mcp codex-grok-mcp
# Saved in fpath, this file is itself the first completion.
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
	_codex_grok_mcp "$@"
fi
`

const fishScript = `function __codex_grok_mcp
	set -l words (commandline -opc)
	set -e words[1]
	set -l current (commandline -ct)
	set -l lines (command codex-grok-mcp ` + completeCommand + ` $words "$current" 2>/dev/null)
	set -l flag (string match -r -- '^-[^=]*=' "$current")
	set -l value (string replace -r -- '^-[^=]*=' '' "$current")
	switch "$lines[1]"
		case files
			set lines (complete -C "__codex_grok_mcp_any_file $value")
		case dirs
			set lines (complete -C "__codex_grok_mcp_any_file $value" | string match -- '*/')
		case '*'
			set -e lines[1]
	end
	string join \n -- "$flag"$lines
end
complete -c codex-grok-mcp -f -a '(__codex_grok_mcp)'
`

// completeCommand is the hidden command that the shell scripts run at each Tab.
const completeCommand = "complete-word"

// The kinds of completion. The first line that runComplete prints is one of these. After
// completeWords, each further line is a candidate, with any description after a tab.
const (
	completeWords = "words"
	completeFiles = "files"
	completeDirs  = "dirs"
)

// A commandSpec holds a command's subcommands or flags, for Tab completion.
type commandSpec struct {
	subcommands []command
	flags       *flags // nil for a command that has subcommands
}

// inspectCommand returns a command's spec, by running it with --help on a console that
// records the spec and prints nothing. None of the typed words reach the command, so it
// cannot start its work.
func inspectCommand(ctx context.Context, cmd command) commandSpec {
	var d commandSpec
	cmd.run(ctx, &console{spec: &d}, []string{"--help"})
	return d
}

// runComplete prints the completions of the last word. words are those after the
// program's name, up to the cursor.
func runComplete(ctx context.Context, c *console, words []string) error {
	before, current := words[:len(words)-1], words[len(words)-1]
	d := commandSpec{subcommands: flatten(commands())}
	for ; d.flags == nil && len(before) > 0; before = before[1:] {
		i := slices.IndexFunc(d.subcommands, func(cmd command) bool {
			return cmd.name == before[0]
		})
		if i >= 0 {
			d = inspectCommand(ctx, d.subcommands[i])
		} else if before[0] != "help" {
			return c.print(completeWords)
		}
	}
	kind, candidates := completeWords, []string(nil)
	if d.flags != nil {
		kind, candidates = d.flags.complete(before, current)
	}
	for _, cmd := range d.subcommands {
		candidates = append(candidates, withPrefix(current, cmd.name+"\t"+cmd.summary)...)
	}
	return c.print(strings.Join(append([]string{kind}, candidates...), "\n"))
}

// complete returns the completions of current. It reads the words before the cursor as
// parse would, but sets no flag.
func (f *flags) complete(before []string, current string) (kind string, candidates []string) {
	var arguments []string
	var awaitsValue *flag.Flag
	for _, word := range before {
		option := f.Lookup(flagName(word))
		switch {
		case awaitsValue != nil:
			awaitsValue = nil
		case word == "--":
			return completeWords, nil
		case option == nil:
			arguments = append(arguments, word)
		case !isBoolFlag(option) && !strings.Contains(word, "="):
			awaitsValue = option
		}
	}
	_, value, hasValue := strings.Cut(current, "=")
	offered := f.arguments[strings.Join(arguments, " ")]
	switch option := f.Lookup(flagName(current)); {
	case awaitsValue != nil:
		return f.completeValue(awaitsValue, current)
	case option != nil && hasValue:
		return f.completeValue(option, value)
	case offered != nil && !strings.HasPrefix(current, "-"):
		return completeWords, withPrefix(current, offered...)
	}
	return completeWords, withPrefix(current, f.describeFlags()...)
}

// completeValue completes a flag's value. The value is a path if the flag's help calls
// it PATH, FILE or DIR.
func (f *flags) completeValue(option *flag.Flag, typed string) (kind string, candidates []string) {
	switch name, _ := flag.UnquoteUsage(option); name {
	case "PATH", "FILE":
		return completeFiles, nil
	case "DIR":
		return completeDirs, nil
	}
	return completeWords, withPrefix(typed, f.values[option.Name]...)
}

// describeFlags returns each flag as a candidate, described by the first clause of its
// help.
func (f *flags) describeFlags() (described []string) {
	f.VisitAll(func(option *flag.Flag) {
		_, text := flag.UnquoteUsage(option)
		if end := strings.IndexAny(text, ";:("); end > 0 {
			text = strings.TrimSpace(text[:end])
		}
		described = append(described, "--"+option.Name+"\t"+text)
	})
	return append(described, "--help\tdescribe this command")
}

func withPrefix(prefix string, candidates ...string) []string {
	return slices.DeleteFunc(slices.Clone(candidates), func(c string) bool {
		return !strings.HasPrefix(c, prefix)
	})
}

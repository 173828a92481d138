package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
)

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

// The scripts know no command or flag. They ask the program, so a saved one never
// goes stale, and they leave file names to the shell, which knows how to quote them.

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

package cli

import (
	"slices"
	"strings"

	"codex-grok-mcp/mcp/internal/settings"
)

const sandboxReason = "a sandboxed Grok does not use the leader process through which it is supervised"

// grokFlags collects the flags that live passes on. Under a leader the Grok CLI
// drops some flags without a word, rules that deny a command among them. So a flag
// is passed only if tests/interop shows that it works, and only in its long form,
// joined to its value, which the CLI can read in just one way.
type grokFlags struct {
	*flags
	passed []string
}

func defineGrokFlags(f *flags) *grokFlags {
	g := &grokFlags{flags: f}
	g.withValue("model", "use the model `ID`; also -m")
	g.withValue("effort", "reason at this `LEVEL`")
	g.withValue("cwd", "work in `DIR`")
	g.withValue("rules", "add `TEXT` to the system prompt")
	g.withValue("system-prompt-override", "replace the system prompt with `TEXT`")
	g.withValue("resume", "reopen `SESSION`, an id or a title, or else the latest; also -r")
	g.withValue("worktree", "work in a new git worktree, with this `NAME` if given; also -w")
	g.withoutValue("continue", "reopen this directory's latest session; also -c")
	g.withoutValue("always-approve", "let Grok run every tool without asking you, also in the turns that Codex starts")
	g.withoutValue("no-subagents", "let Grok start no subagent")
	g.withoutValue("fullscreen", "use the whole screen")
	g.withoutValue("minimal", "print into the terminal's own scrollback")
	g.withoutValue("no-alt-screen", "stay off the terminal's alternate screen")
	return g
}

var grokAliases = map[string]string{
	"m": "model", "r": "resume", "w": "worktree", "c": "continue",
	"reasoning-effort": "effort", "system-prompt": "system-prompt-override",
}

func hasOptionalValue(name string) bool { return name == "resume" || name == "worktree" }

func (g *grokFlags) withValue(name, about string) {
	g.Func(name, about, func(value string) error {
		g.passed = append(g.passed, "--"+name+"="+value)
		return settings.Expect(value != "", "given a value that is not empty")
	})
}

func (g *grokFlags) withoutValue(name, about string) {
	g.BoolFunc(name, about, func(value string) error {
		g.passed = append(g.passed, "--"+name)
		return settings.Expect(value == "true", "")
	})
}

// parse returns the words before any "--", and those after it.
func (g *grokFlags) parse(args []string) (words, prompt []string, err error) {
	if end := slices.Index(args, "--"); end >= 0 {
		args, prompt = args[:end], args[end+1:]
	}
	for len(args) > 0 && err == nil {
		if strings.HasPrefix(args[0], "-") {
			args, err = g.take(args[0], args[1:])
		} else {
			words, args = append(words, args[0]), args[1:]
		}
	}
	return words, prompt, err
}

// take adds Grok's aliases, optional values and our refusals to flags.take.
func (g *grokFlags) take(arg string, rest []string) ([]string, error) {
	typed, _, hasValue := strings.Cut(arg, "=")
	name := flagName(arg)
	if long, ok := grokAliases[name]; ok {
		name, arg = long, "--"+long+arg[len(typed):]
	}
	flagFollows := len(rest) > 0 && strings.HasPrefix(rest[0], "-")
	switch option := g.Lookup(name); {
	case isHelp(name):
	case option == nil:
		return nil, usagef("live", "%.40q is refused: %s", typed, whyRefused(name))
	case hasValue || isSwitch(option):
	case hasOptionalValue(name) && (flagFollows || len(rest) == 0):
		g.passed = append(g.passed, "--"+name)
		return rest, nil
	case flagFollows:
		// With $X empty, `--rules $X --deny=Bash` must not swallow the second flag.
		return nil, usagef("live", "--%s needs a value; one that looks like a flag is written --%[1]s=VALUE", name)
	}
	return g.flags.take(arg, rest)
}

func whyRefused(name string) string {
	const ignored = "a Grok that can be supervised would ignore it without a word"
	switch name {
	case "deny", "disallowedTools", "allow", "allowedTools":
		return ignored + ". Put the rule in Grok's config.toml"
	case "disable-web-search", "no-memory", "storage-mode":
		return ignored
	case "sandbox":
		return sandboxReason
	case "leader", "no-leader", "leader-socket", "session-id", "s":
		return "live chooses the leader process and the session's id itself"
	}
	return "it is not among the flags that are known to work in a Grok that can be supervised"
}

// arguments puts the prompt after "--", where it cannot be taken for one of Grok's commands.
func (g *grokFlags) arguments(prompt []string) []string {
	if len(prompt) == 0 {
		return g.passed
	}
	return slices.Concat(g.passed, []string{"--"}, prompt)
}

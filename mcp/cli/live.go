package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"codex-grok-mcp/ask/live"
	"codex-grok-mcp/mcp/internal/settings"
)

// keeperCommand is the hidden command that live starts beside a terminal, to run
// live.Keep.
const keeperCommand = "live-keeper"

const liveAbout = `Start your ordinary Grok terminal so that Codex can watch it, steer it and
answer its questions. You keep the keyboard and every permission. Of Grok's
flags only those below are passed on, since it ignores some others in this mode.

status lists the supervised terminals. stop ends the supervision of one, and
leaves it working; with several, give its pid or its session's id.`

func runLive(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("live", "[GROK FLAGS] [-- PROMPT] | status [--json] | stop [ID]", liveAbout)
	f.arguments[""] = []string{"status", "stop"}
	asJSON := f.Bool("json", false, "with status, print the result as JSON")
	grok := defineGrokFlags(f)
	words, prompt, err := grok.parse(args)
	if err != nil {
		return err
	}
	starts := len(grok.passed)+len(prompt) > 0
	switch {
	case len(words) == 0 && len(prompt) <= 1 && !*asJSON:
		return c.startLive(ctx, grok.arguments(prompt))
	case len(words) == 1 && words[0] == "status" && !starts:
		return c.showLive(ctx, *asJSON)
	case len(words) > 0 && len(words) <= 2 && words[0] == "stop" && !starts && !*asJSON:
		return c.stopLive(strings.Join(words[1:], ""))
	}
	return usagef("live", "Expected Grok's flags, status [--json] or stop [ID]; "+
		"a first prompt goes after --, in quotes")
}

func (c *console) startLive(ctx context.Context, args []string) error {
	if profile := os.Getenv("GROK_SANDBOX"); profile != "" && profile != "off" {
		return errors.New("[CONFIG_INVALID] GROK_SANDBOX is set, and " +
			sandboxReason + ". Unset it, or run `grok` by itself.")
	}
	if !term.IsTerminal(int(c.stdin.Fd())) || !term.IsTerminal(int(c.stdout.Fd())) {
		return errors.New("[NO_TERMINAL] live opens Grok's own interface, " +
			"so stdin and stdout must be a terminal. Run it in one yourself.")
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	self, _ := os.Executable() // on error, Run reports that the keeper did not start
	return live.Run(ctx, config, []string{self, keeperCommand}, args)
}

func (c *console) showLive(ctx context.Context, asJSON bool) error {
	terminals := live.Terminals(ctx, c.dirs.State)
	var text strings.Builder
	for _, terminal := range terminals {
		fmt.Fprintln(&text, terminal)
	}
	if len(terminals) == 0 {
		text.WriteString("No Grok terminal is supervised. `" + program + " live` starts one.")
	}
	return c.show(asJSON, map[string]any{"terminals": terminals}, text.String())
}

func (c *console) stopLive(which string) error {
	pid, err := live.Stop(c.dirs.State, which)
	if err != nil {
		return err
	}
	return c.print(fmt.Sprintf("The Grok terminal with pid %d is no longer supervised. "+
		"It goes on working.", pid))
}

func runKeeper(ctx context.Context, c *console, parent, binary string) error {
	pid, err := strconv.Atoi(parent)
	if err != nil || pid <= 1 {
		return usagef("live", "%s is started by live", keeperCommand)
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	return live.Keep(ctx, config, pid, binary)
}

const sandboxReason = "a sandboxed Grok does not use the leader process through which it is supervised"

// grokFlags collects the flags that live passes on to the Grok CLI. With a leader
// process, the CLI silently ignores some flags, including rules that deny a command. So
// a flag is passed only if tests/interop shows that it works, and only as --name=value
// or --name, which the CLI can read in just one way.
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
	g.withoutValue("always-approve",
		"let Grok run every tool without asking you, also in the turns that Codex starts")
	g.withoutValue("no-subagents", "let Grok start no subagent")
	g.withoutValue("fullscreen", "use the whole screen")
	g.withoutValue("minimal", "print into the terminal's own scrollback")
	g.withoutValue("no-alt-screen", "stay off the terminal's alternate screen")
	return g
}

// grokAlias returns the flag that one of the Grok CLI's aliases stands for, or "".
func grokAlias(name string) string {
	return map[string]string{
		"m": "model", "r": "resume", "w": "worktree", "c": "continue",
		"reasoning-effort": "effort", "system-prompt": "system-prompt-override",
	}[name]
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
			args, err = g.parseFlag(args[0], args[1:])
		} else {
			words, args = append(words, args[0]), args[1:]
		}
	}
	return words, prompt, err
}

// parseFlag extends flags.parseFlag with Grok's aliases and optional values, and
// explains why any other flag is refused.
func (g *grokFlags) parseFlag(arg string, rest []string) ([]string, error) {
	typed, _, hasValue := strings.Cut(arg, "=")
	name := flagName(arg)
	if long := grokAlias(name); long != "" {
		name, arg = long, "--"+long+arg[len(typed):]
	}
	flagFollows := len(rest) > 0 && strings.HasPrefix(rest[0], "-")
	switch option := g.Lookup(name); {
	case isHelp(name):
	case option == nil:
		return nil, usagef("live", "%.40q is refused: %s", typed, whyRefused(name))
	case hasValue || isBoolFlag(option):
	case hasOptionalValue(name) && (flagFollows || len(rest) == 0):
		g.passed = append(g.passed, "--"+name)
		return rest, nil
	case flagFollows:
		// With $X empty, `--rules $X --deny=Bash` must not swallow the second flag.
		return nil, g.flagAsValueError(name)
	}
	return g.flags.parseFlag(arg, rest)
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

// arguments returns the Grok CLI's arguments. The prompt goes after "--", where it
// cannot be taken for one of Grok's commands.
func (g *grokFlags) arguments(prompt []string) []string {
	if len(prompt) == 0 {
		return g.passed
	}
	return slices.Concat(g.passed, []string{"--"}, prompt)
}

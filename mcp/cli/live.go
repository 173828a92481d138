package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"codex-grok-mcp/ask/live"
)

// keeperCommand is what live starts beside a terminal. It is not for people.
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
	return usagef("live", "Expected Grok's flags, status [--json] or stop [ID]; a first prompt goes after --, in quotes")
}

func (c *console) startLive(ctx context.Context, args []string) error {
	if profile := os.Getenv("GROK_SANDBOX"); profile != "" && profile != "off" {
		return errors.New("[CONFIG_INVALID] GROK_SANDBOX is set, and " + sandboxReason + ". Unset it, or run `grok` by itself.")
	}
	if !term.IsTerminal(int(c.stdin.Fd())) || !term.IsTerminal(int(c.stdout.Fd())) {
		return errors.New("[NO_TERMINAL] live opens Grok's own interface, so stdin and stdout must be a terminal. Run it in one yourself.")
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	self, _ := os.Executable() // without it, Run says that the keeper did not start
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
	return c.print(fmt.Sprintf("The Grok terminal with pid %d is no longer supervised. It goes on working.", pid))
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

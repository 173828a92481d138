package cli

import (
	"context"
	"os"
	"strconv"

	"codex-grok-mcp/ask/live"
)

// keeperCommand is what live starts beside a terminal. It is not for people.
const keeperCommand = "live-keeper"

func runLive(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("live", "[GROK FLAGS]", "Start a Grok terminal that Codex can supervise.")
	if len(args) > 0 && isHelp(flagName(args[0])) {
		return f.parseNone(args)
	}
	v, err := c.settings()
	if err != nil {
		return err
	}
	self, _ := os.Executable() // without it, Run says that the keeper did not start
	return live.Run(ctx, v.ask, []string{self, keeperCommand}, args)
}

func runKeeper(ctx context.Context, c *console, parent, binary string) error {
	pid, err := strconv.Atoi(parent)
	if err != nil {
		return usagef("live", "%s is started by live", keeperCommand)
	}
	v, err := c.settings()
	if err != nil {
		return err
	}
	return live.Keep(ctx, v.ask, pid, binary)
}

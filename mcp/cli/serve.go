package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/internal/settings"
	"codex-grok-mcp/mcp/tools"
)

func runServe(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("serve", "[--client-timeout D]",
		"Serve MCP on stdin and stdout. An MCP client runs this; `setup` arranges that.")
	clientTimeout := time.Minute
	f.Func("client-timeout",
		"the client gives up on a call after `D`, such as 820s or 5m (default 60s). "+
			"Default waits end before that, except grok_ask's, which the timeout-ms setting limits",
		func(text string) (err error) {
			clientTimeout, err = time.ParseDuration(text)
			return settings.Expect(err == nil && clientTimeout >= 5*time.Second,
				"at least 5s, with its unit")
		})
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	if isTerminal(c.stdin) {
		fmt.Fprintf(c.stderr, "Waiting for an MCP client on stdin. "+
			"For the commands, press Ctrl-C and run `%s --help`.\n", program)
	}
	err := tools.NewServer(tools.Config{
		Version:       version,
		ClientTimeout: clientTimeout,
		StateDir:      c.dirs.State,
		UnderGrok:     os.Getenv("GROK_SESSION_ID") != "",
		Bridge:        c.bridge(),
		Log:           c.stderr,
		AskSettings: func() (ask.Settings, error) {
			<-c.signalsCaught // git and the Grok CLI are started only with these settings
			return settings.Load(c.dirs, os.Environ(), clientTimeout)
		},
	}).Serve(ctx, c.stdin, c.stdout)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("[OUTPUT_FAILED] The connection to the client broke: %w", err)
	}
	return nil
}

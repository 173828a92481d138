package cli

import (
	"context"
	"errors"
	"net/http"
	"os"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp/internal/settings"
)

const oldCodeWarning = "Any earlier pair code still works " +
	"until the companion in the VM is stopped or paired again, and the inbox unpaired."

func (c *console) bridge() *bridge.Client {
	return &bridge.Client{
		ConfigDir:    c.dirs.Config,
		StateDir:     c.dirs.State,
		Getenv:       os.Getenv,
		SessionsOnly: func() (bool, error) { return settings.SessionsOnly(c.dirs, os.Environ()) },
		NewTransport: func() (*http.Transport, error) {
			return settings.Transport(c.dirs, os.Environ())
		},
	}
}

// bridgeWithWholeReplies returns a bridge client that does not truncate replies, since a
// command's output may be going to a file.
func (c *console) bridgeWithWholeReplies() *bridge.Client {
	client := c.bridge()
	client.WholeReplies = true
	return client
}

func runPair(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("pair", "--relay-url URL [--force]",
		"Make a pairing with a Grok Bot VM, and show the code to paste there. You need a\n"+
			"relay of your own that both machines can reach (see `codex-grok-relay --help`).\n"+
			"Its master token must be in CODEX_GROK_RELAY_TOKEN; it is not saved.")
	relayURL := f.String("relay-url", "", "the relay's `URL`, such as https://relay.example")
	force := f.Bool("force", false, "replace the pairing that this machine has")
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	master := os.Getenv("CODEX_GROK_RELAY_TOKEN")
	switch {
	case *relayURL == "":
		return usagef("pair", "--relay-url is required")
	case master == "":
		return errors.New(
			"[relay_token_missing] Put the relay's master token in CODEX_GROK_RELAY_TOKEN: " +
				"run `read -rs CODEX_GROK_RELAY_TOKEN && export CODEX_GROK_RELAY_TOKEN`, " +
				"and paste it.")
	case !isTerminal(c.stdout):
		return errors.New("[pair_requires_tty] The pair code is a secret, " +
			"and is shown only on a terminal. Run pair in one, without redirection.")
	}
	code, err := c.bridge().Pair(*relayURL, master, *force)
	if err != nil {
		return err
	}
	err = c.print("Pair code: " + code + "\n\n" +
		"In the VM's terminal, run `codex-grok-inbox connect` (with --force if it was paired\n" +
		"before) and paste the code. Never paste it into a chat: it opens your Bots to anyone.\n" +
		"Then run `codex-grok-mcp bots add NAME` here, and start a new Codex task.\n" +
		"For the gateway, use `codex-grok-bridge connect`, Ctrl-C and `codex-grok-bridge start`.")
	if *force {
		c.warn(oldCodeWarning)
	}
	if err := c.bridge().CheckRelay(ctx); err != nil && ctx.Err() == nil {
		c.warn("The pairing is saved, but does not work yet. " + err.Error())
	}
	return err
}

func runUnpair(_ context.Context, c *console, args []string) error {
	f := c.newFlags("unpair", "",
		"Delete this machine's pairing. The VM keeps its own until the inbox and the\n"+
			"companion are unpaired there.")
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	removed, err := c.bridge().Unpair()
	if err != nil {
		return err
	}
	if !removed {
		return c.print("There was no pairing.")
	}
	return c.print("The pairing is deleted. " + oldCodeWarning)
}

package bridge

import (
	"context"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

// Pair saves a new pairing on a relay and returns the code for the VM. Whoever
// holds the code can read and message the Bots. The master token is not kept.
func (c *Client) Pair(relayURL, master string, force bool) (code string, err error) {
	p, err := pairing.New(relayURL, plain.NewSecret(master), channel.Bearer)
	if err != nil {
		return "", err
	}
	if err := p.Save(c.ConfigDir, force); err != nil {
		return "", err
	}
	return p.Code().Reveal(), nil
}

// Unpair deletes the pairing, and reports whether there was one.
func (c *Client) Unpair() (bool, error) { return pairing.Remove(c.ConfigDir) }

// CheckRelay reports whether the pairing's relay lets this machine in.
func (c *Client) CheckRelay(ctx context.Context) error {
	p, err := pairing.Load(c.ConfigDir)
	if err != nil {
		return err
	}
	socket, err := c.dialInTurn(ctx, p, "")
	if err == nil {
		socket.release()
	} else if c.probeMail(ctx, p) == nil {
		failure := wire.AsError(err)
		failure.Detail += " That matters only to the companion: mail to routine Bots works."
		return failure
	}
	return err
}

package bridge

import (
	"context"
	"crypto/rand"
	"strings"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

// Pair saves a new pairing on a relay and returns the code for the VM. Whoever
// holds the code can read and message the Bots. The master token is not kept.
func (c *Client) Pair(relayURL, master string, force bool) (code string, err error) {
	p, err := newPairing(relayURL, master)
	if err != nil {
		return "", err
	}
	if err := p.Save(c.ConfigDir, force); err != nil {
		return "", err
	}
	return p.Code().Reveal(), nil
}

// newPairing draws a channel and a key, and derives the channel's bearer.
func newPairing(relayURL, master string) (pairing.Pairing, error) {
	masterKey, ok := plain.FromBase64(plain.Trim(master))
	id := randomBase64(16)
	bearer := channel.Bearer(masterKey, id)
	p, err := pairing.Assemble(completeRelay(relayURL), bearer, id, randomBase64(32))
	if err == nil && (!ok || len(masterKey) != 32) {
		return pairing.Pairing{}, &pairing.Error{
			Name: "invalid_relay_token",
			Detail: "CODEX_GROK_RELAY_TOKEN must be the relay's master token: " +
				"the 43 characters that `codex-grok-relay keygen` prints.",
		}
	}
	return p, err
}

func randomBase64(size int) string {
	b := make([]byte, size)
	rand.Read(b)
	return plain.Base64(b)
}

// completeRelay turns the address that a relay's host shows into its socket's.
func completeRelay(typed string) string {
	scheme, rest, found := strings.Cut(plain.Trim(typed), "://")
	if !found {
		scheme, rest = "wss", scheme
	}
	if _, path, _ := strings.Cut(rest, "/"); path == "" {
		rest = strings.TrimSuffix(rest, "/") + "/v1/connect"
	}
	return strings.Replace(strings.ToLower(scheme), "http", "ws", 1) + "://" + rest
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

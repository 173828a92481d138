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

// Pair saves a new pairing for a relay, and returns the pair code to give to the VM.
// Whoever holds the code can read and message the Bots. master is the relay's master
// token, which is not kept. An existing pairing is replaced only with force. Pair
// contacts nothing; [Client.CheckRelay] does.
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

// newPairing makes a random channel id and key, and derives the channel's bearer token.
func newPairing(relayURL, master string) (pairing.Pairing, error) {
	masterKey, ok := plain.FromBase64(plain.Trim(master))
	id := randomBase64(16)
	bearer := channel.Bearer(masterKey, id)
	p, err := pairing.Assemble(completeRelayURL(relayURL), bearer, id, randomBase64(32))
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

// completeRelayURL turns a relay's address as a hosting service shows it, such as
// "https://relay.example", into the URL of its WebSocket endpoint.
func completeRelayURL(typed string) string {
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

// CheckRelay returns an error unless the relay accepts a socket for this pairing.
func (c *Client) CheckRelay(ctx context.Context) error {
	p, err := pairing.Load(c.ConfigDir)
	if err != nil {
		return err
	}
	socket, err := c.lockAndDial(ctx, p, "")
	if err == nil {
		socket.release()
	} else if c.probeMail(ctx, p) == nil {
		failure := wire.AsError(err)
		failure.Detail += " That matters only to the companion: mail to routine Bots works."
		return failure
	}
	return err
}

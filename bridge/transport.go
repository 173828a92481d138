package bridge

import (
	"context"
	"net/http"
	"strings"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// newTransport returns nil for net/http's own way out.
func (c *Client) newTransport() (*http.Transport, error) {
	if c.NewTransport == nil {
		return nil, nil
	}
	transport, err := c.NewTransport()
	if err != nil {
		detail := strings.TrimPrefix(err.Error(), "["+wire.CodeConfigInvalid+"] ")
		return nil, wire.Fail(wire.CodeConfigInvalid, detail)
	}
	return transport, nil
}

// probeMail reports whether a pairing's relay can store mail.
func (c *Client) probeMail(ctx context.Context, p pairing.Pairing) error {
	transport, err := c.newTransport()
	if err != nil {
		return err
	}
	return routine.Probe(ctx, p, transport)
}

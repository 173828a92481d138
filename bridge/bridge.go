// Package bridge is the workstation's side of the link to Grok Bots: pairing,
// and listing, reading, waiting for and messaging them.
//
// Nothing that reaches a Bot is retried. An error says whether a message may
// have been delivered all the same.
package bridge

import (
	"context"
	"errors"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
)

// Version is the release of the whole product.
const Version = wire.Version

// MaxMessageBytes bounds a message to a Bot.
const MaxMessageBytes = wire.MaxMessageBytes

type (
	// Error is a failed operation.
	Error = wire.Error
	// Bot is one persistent agent.
	Bot = wire.Bot
	// Message is one text in a transcript.
	Message = wire.Message
)

// A Client reaches the Bots of one VM. It reads the pairing for every call, and
// is safe for concurrent use.
type Client struct {
	// ConfigDir holds the pairing.
	ConfigDir string
	// Getenv supplies the two variables of direct mode.
	Getenv func(string) string
}

// The ways in which a Client can reach Bots.
const (
	modeUnpaired = "unpaired"
	modeDirect   = "legacy_direct"
	modeRelay    = "paired_relay"
)

// A route carries one request to the Bots' operations and brings the result
// back, decoded and checked.
type route interface {
	call(ctx context.Context, op string, args, result wire.Value) error
}

var errUnpaired = wire.Fail(wire.CodeConfigInvalid, "This machine is not paired with a Grok Bot VM. Run `codex-grok-mcp pair --relay-url URL`.")

// route prefers the pairing to direct mode, even a pairing that is broken: a
// message must not take a way that nobody chose.
func (c *Client) route() (route, error) {
	p, err := pairing.Load(c.ConfigDir)
	if failure, ok := errors.AsType[*pairing.Error](err); ok {
		return nil, wire.Fail(wire.CodeConfigInvalid, failure.Detail)
	} else if err == nil {
		return classicRoute{p, c.ConfigDir}, nil
	}

	url, token := wire.Trim(c.Getenv("GROKBOT_GATEWAY_URL")), wire.Trim(c.Getenv("SAND_GATEWAY_TOKEN"))
	if url == "" && token == "" {
		return nil, errUnpaired
	} else if url == "" || token == "" {
		return nil, wire.Fail(wire.CodeConfigInvalid, "Direct mode needs both GROKBOT_GATEWAY_URL and SAND_GATEWAY_TOKEN. Set both or neither.")
	}
	g, err := gateway.Direct(url, wire.NewSecret(token))
	if err != nil {
		return nil, err
	}
	return directRoute{&bots.Service{Open: func() (*gateway.Gateway, error) { return g, nil }}}, nil
}

// Ready reports whether there is a valid pairing or direct mode, without
// contacting anything.
func (c *Client) Ready() bool {
	_, err := c.route()
	return err == nil
}

// directRoute runs the companion's operations in this process.
type directRoute struct{ service *bots.Service }

func (r directRoute) call(ctx context.Context, op string, args, result wire.Value) error {
	value, err := r.service.Do(ctx, wire.Request{ID: wire.NewUUID(), Op: op}, args)
	if err != nil {
		return err
	}
	return wire.Decode(wire.Marshal(value), result)
}

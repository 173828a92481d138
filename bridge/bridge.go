// Package bridge is the workstation's side of the link to Grok Bots: pairing,
// and listing, reading, waiting for and messaging them.
//
// There are two routes, and a Bot's id says which. A Bot that was added with
// AddRoutine gets sealed mail, which the relay stores, and is woken by its
// routine's webhook. Any other id goes to the companion in the VM, and from
// there to the gateway. A message is never moved from one route to the other.
//
// Nothing that reaches a Bot is retried. An error says whether a message may
// have been delivered all the same.
package bridge

import (
	"errors"
	"net/http"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/release"
)

// Version is the release of the whole product.
const Version = release.Version

// MaxMessageBytes bounds a message to a Bot.
const MaxMessageBytes = plain.MaxMessageBytes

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
	// ConfigDir holds the pairing and the routines' webhooks.
	ConfigDir string
	// StateDir holds the mail that was sent and received. Routines need it.
	StateDir string
	// WholeReplies fetches every message of a reply or a page, uncut, for a person's
	// terminal or file; Page.CutBy says if that failed. Otherwise they are cut to
	// suit a model, with cursors for the rest.
	WholeReplies bool
	// OnProgress, if set beside WholeReplies, is given all the messages so far while
	// Ask, Check or Wait waits; for Wait only the Page is set. It is called from another
	// goroutine, and never once the call has returned. Messages that merely follow ours
	// drop out if the gateway links a later one to it, as do a routine's progress notes
	// once it replies.
	OnProgress func(soFar Outcome)
	// Getenv supplies the two variables of direct mode.
	Getenv func(string) string
	// SessionsOnly, if set, is asked before a classic frame is written. It can
	// forbid that, or fail the call.
	SessionsOnly func() (bool, error)
	// NewTransport, if set, is asked for the proxy and the TLS settings before the
	// relay or a webhook is contacted. It returns a transport that nothing else
	// uses, or nil for net/http's defaults. Its error is shown as CONFIG_INVALID.
	NewTransport func() (*http.Transport, error)

	dialer dialer
}

var errUnpaired = wire.Fail(wire.CodeConfigInvalid, "This machine is not paired with a Grok Bot VM. Run `codex-grok-mcp pair --relay-url URL`.")

// setUp is what a Client has been given to reach Bots: a pairing, or else a
// gateway for direct mode.
type setUp struct {
	pairing pairing.Pairing
	direct  *gateway.Gateway
}

// load prefers the pairing to direct mode, even a pairing that is broken: a
// message must not take a way that nobody chose.
func (c *Client) load() (setUp, error) {
	p, err := pairing.Load(c.ConfigDir)
	if failure, ok := errors.AsType[*pairing.Error](err); ok {
		return setUp{}, wire.Fail(wire.CodeConfigInvalid, failure.Detail)
	} else if err == nil {
		return setUp{pairing: p}, nil
	}

	url, token := plain.Trim(c.Getenv("GROKBOT_GATEWAY_URL")), plain.Trim(c.Getenv("SAND_GATEWAY_TOKEN"))
	if url == "" && token == "" {
		return setUp{}, errUnpaired
	} else if url == "" || token == "" {
		return setUp{}, wire.Fail(wire.CodeConfigInvalid, "Direct mode needs both GROKBOT_GATEWAY_URL and SAND_GATEWAY_TOKEN. Set both or neither.")
	}
	g, err := gateway.Direct(url, plain.NewSecret(token))
	return setUp{direct: g}, err
}

// Ready reports whether there is a valid pairing or direct mode, without
// contacting anything.
func (c *Client) Ready() bool {
	_, err := c.load()
	return err == nil
}

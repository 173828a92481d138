// Package bridge is the workstation's side of the link to Grok Bots. It pairs with a
// VM, and lists, reads, waits for and messages the Bots there.
//
// Make one [Client] and share it. [Client.Pair] sets up the link, and [Client.List]
// gives the Bots' ids. [Client.Ask] sends a message and waits for the reply,
// [Client.Send] only sends, and [Client.Check] finds out later what became of a
// message. [Client.WithBot] lets a person give a name in place of an id.
//
// # Two kinds of Bot
//
// A routine Bot is one that was added with [Client.AddRoutine]. It gets sealed mail,
// which the relay stores, and its routine's webhook wakes it. Any other id is a gateway
// Bot's. Requests for it go to the companion, a daemon in the VM, which calls the Grok
// Bot app's gateway. The id alone decides, and a message that fails one way is never
// sent the other way.
//
// # A call to a gateway Bot
//
//  1. The Client reads the pairing from disk, so a change applies at once.
//  2. It picks a route. A session is one encrypted connection that all calls
//     share, and is used if the relay and the companion both offer it. The
//     classic route opens a socket for each request. Direct mode, which is used
//     only if there is no pairing, calls a gateway from this process.
//  3. The route carries the request, and checks the response before it is used,
//     because a Bot can pose as the companion.
//
// The Client owns its session. It opens one on first use, and closes it after five idle
// minutes or when the pairing changes, so there is no Close method.
//
// # Delivery
//
// A request that changes a Bot is never retried; only reads are. If a message may have
// been delivered in spite of a failure, the [Error] has MayHaveDelivered set, and Check
// can look into it. The relay is never trusted to say that a message was not delivered.
// Cancelling a call stops the wait, never the Bot.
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

// A Client reaches the Bots of one VM. ConfigDir and Getenv must be set. It reads the
// pairing anew for every call, and is safe for concurrent use.
type Client struct {
	// ConfigDir holds the pairing and the routines' webhooks.
	ConfigDir string
	// StateDir holds the mail that was sent and received. Only routine Bots need it.
	StateDir string
	// WholeReplies makes the Client fetch every message of a reply or a page in full,
	// as a terminal or a file needs; [Page.CutBy] says if that failed. Without it,
	// results are cut to a size that suits a model, with cursors for the rest.
	WholeReplies bool
	// OnProgress, if set together with WholeReplies, receives all the messages so far
	// while Ask, Check or Wait is waiting. For Wait, only the Page is filled in. It is
	// called from another goroutine, and never after the call has returned.
	//
	// A later report can lack messages that an earlier one had. Messages that merely
	// followed ours are dropped if the gateway then links a reply to ours, and a
	// routine Bot's progress notes are dropped once it replies.
	OnProgress func(soFar Outcome)
	// Getenv looks up the variables of direct mode, GROKBOT_GATEWAY_URL and
	// SAND_GATEWAY_TOKEN.
	Getenv func(string) string
	// SessionsOnly, if set, is called before the classic route is used. If it returns
	// true or an error, the call fails and no request is written.
	SessionsOnly func() (bool, error)
	// NewTransport, if set, is asked for the proxy and the TLS settings before the
	// relay or a webhook is contacted. It returns a transport that nothing else
	// uses, or nil for net/http's defaults. Its error is shown as CONFIG_INVALID.
	NewTransport func() (*http.Transport, error)

	dialer dialer
}

var errUnpaired = wire.Fail(wire.CodeConfigInvalid,
	"This machine is not paired with a Grok Bot VM. Run `codex-grok-mcp pair --relay-url URL`.")

// A clientConfig says how a Client reaches the Bots: through a pairing or, in direct
// mode, at a gateway. Only one of the two fields is set.
type clientConfig struct {
	pairing pairing.Pairing
	direct  *gateway.Gateway
}

// loadConfig reads the pairing or, if there is none, the variables of direct mode. A
// damaged pairing is an error and no reason to try direct mode, which could send a
// message somewhere that the user did not choose.
func (c *Client) loadConfig() (clientConfig, error) {
	p, err := pairing.Load(c.ConfigDir)
	if failure, ok := errors.AsType[*pairing.Error](err); ok {
		return clientConfig{}, wire.Fail(wire.CodeConfigInvalid, failure.Detail)
	} else if err == nil {
		return clientConfig{pairing: p}, nil
	}

	url := plain.Trim(c.Getenv("GROKBOT_GATEWAY_URL"))
	token := plain.Trim(c.Getenv("SAND_GATEWAY_TOKEN"))
	if url == "" && token == "" {
		return clientConfig{}, errUnpaired
	} else if url == "" || token == "" {
		return clientConfig{}, wire.Fail(wire.CodeConfigInvalid,
			"Direct mode needs both GROKBOT_GATEWAY_URL and SAND_GATEWAY_TOKEN. "+
				"Set both or neither.")
	}
	g, err := gateway.Direct(url, plain.NewSecret(token))
	return clientConfig{direct: g}, err
}

// Ready reports whether there is a valid pairing or direct mode, without
// contacting anything.
func (c *Client) Ready() bool {
	_, err := c.loadConfig()
	return err == nil
}

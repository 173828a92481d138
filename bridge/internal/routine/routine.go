// Package routine is the workstation's side of mail to a routine Bot: one that is woken
// through a routine with a webhook trigger, as the vendor documents. Neither end runs a
// daemon.
//
// Add saves a Bot's webhook, and Load reads it back. Open then returns a BotMail, whose
// methods are the operations. To ring is to call the webhook, which starts a run. A
// message travels like this:
//
//  1. Send records the request on disk, seals it, and stores it on the relay.
//  2. Send rings once, with a fixed body that says nothing of the message.
//  3. The Bot wakes, and takes the message with codex-grok-inbox.
//  4. Its sealed notes and replies wait on the relay. A later call, from any
//     process, collects them: it stores them here, and only then deletes them there.
//
// All state is on disk (see store), where the user's processes share it. A file lock
// for each message keeps two of them from changing its record at once.
//
// A status rests only on this machine's record and on sealed notes from the VM, never
// on what the relay says. So a withdrawal or an expiry leaves the outcome unknown, and
// only a message that never left this machine is "not delivered".
package routine

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/mailbox"
)

// Error codes. docs/errors.md explains each.
const (
	CodeAlreadyTaken    = "ALREADY_TAKEN"
	CodeNotSupported    = "NOT_SUPPORTED"
	CodeRoutineGone     = "ROUTINE_GONE"
	CodeRoutinePaused   = "ROUTINE_PAUSED"
	CodeStateUnwritable = "STATE_UNWRITABLE"
	CodeWebhookKey      = "WEBHOOK_KEY_INVALID"
	CodeWebhookFailed   = "WEBHOOK_FAILED"
)

// BotMail is this workstation's mail with one Bot. Open one for each operation.
type BotMail struct {
	Bot
	relay        *mail.Client
	transport    *http.Transport // for calling the webhook; nil for the default
	store        store
	secrets      []plain.Secret // masked in what the Bot says
	wholeReplies bool           // do not cut replies to a model's limits
}

// Open prepares the mail directory, and deletes mail that is past its retention. It
// contacts nothing. With wholeReplies, replies are never cut.
func Open(
	bot Bot, p pairing.Pairing, transport *http.Transport, stateDir string, wholeReplies bool,
) (*BotMail, error) {
	s, err := openStore(stateDir)
	if err == nil {
		s.forgetOld()
	}
	return &BotMail{
		Bot: bot, relay: newMailClient(p, transport), transport: transport, store: s,
		secrets: append(p.Secrets(), bot.key), wholeReplies: wholeReplies,
	}, err
}

// newMailClient returns a client for the relay's mail. It uses a copy of transport, or
// the default if that is nil.
func newMailClient(p pairing.Pairing, transport *http.Transport) *mail.Client {
	client := mail.NewClient(p)
	if transport != nil {
		defaults := client.Transport
		client.Transport = transport.Clone()
		client.Transport.IdleConnTimeout = defaults.IdleConnTimeout
		client.Transport.OnProxyConnectResponse = defaults.OnProxyConnectResponse
	}
	return client
}

// Probe returns an error unless the pairing's relay can store mail.
func Probe(ctx context.Context, p pairing.Pairing, transport *http.Transport) error {
	if err := newMailClient(p, transport).Probe(ctx); err != nil {
		return toWireError(ctx, err)
	}
	return nil
}

// Diagnose says whether mail is waiting for the Bot. It does not test the webhook,
// since that would start a run.
func (c *BotMail) Diagnose(ctx context.Context) string {
	const saved = "its webhook is saved, and was not called"
	list, err := c.relay.List(ctx, mailbox.ToBot, c.relay.BotBox(c.Name), "")
	if err != nil { // Probe reports the relay's failures
		return saved
	} else if len(list.Items) > 0 {
		return fmt.Sprintf("%s; messages waiting: %d (`codex-grok-mcp bots ring %s` starts a run)",
			saved, len(list.Items), c.Name)
	}
	return saved + "; no message is waiting"
}

// toWireError converts err, which may be from package mail, to the form that callers
// show. Once ctx is done, every error becomes a cancellation.
func toWireError(ctx context.Context, err error) *wire.Error {
	if ctx.Err() != nil {
		return wire.Fail(wire.CodeCancelled, "The call was cancelled.")
	} else if e, ok := errors.AsType[*mail.Error](err); ok {
		return wire.Fail(e.Code, e.Detail)
	}
	return wire.AsError(err)
}

// Package routine is the workstation's side of mail to a Bot, by the route that
// the vendor documents: a routine with a webhook. Neither end runs a daemon.
//
//  1. Send records the request, seals it, and stores it on the relay.
//  2. It rings the webhook once, with a body that says nothing.
//  3. The Bot wakes, and takes the message with codex-grok-inbox.
//  4. Its sealed notes and replies wait on the relay. Any later call, from any
//     process, collects them: it stores them here, and only then deletes them there.
//
// A status rests on this machine's own record and on sealed notes from the VM,
// never on the relay's word. So a withdrawal or an expiry leaves the outcome
// unknown, and only a message that never left is "not delivered".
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

// BotMail is this workstation's mail with one Bot. It is made for one call.
type BotMail struct {
	Bot
	relay   *mail.Client
	via     *http.Transport // the way to the webhook; nil for the default
	store   store
	secrets []plain.Secret // masked in what the Bot says
	uncut   bool
}

// Open prepares the mail's directory, and contacts nothing. With uncut, replies
// are given whole, however long.
func Open(bot Bot, p pairing.Pairing, via *http.Transport, stateDir string, uncut bool) (*BotMail, error) {
	s, err := openStore(stateDir)
	if err == nil {
		s.forgetOld()
	}
	return &BotMail{bot, newMailClient(p, via), via, s, append(p.Secrets(), bot.key), uncut}, err
}

// newMailClient goes through a copy of via, unless that is nil.
func newMailClient(p pairing.Pairing, via *http.Transport) *mail.Client {
	client := mail.NewClient(p)
	if via != nil {
		defaults := client.Transport
		client.Transport = via.Clone()
		client.Transport.IdleConnTimeout = defaults.IdleConnTimeout
		client.Transport.OnProxyConnectResponse = defaults.OnProxyConnectResponse
	}
	return client
}

// Probe reports whether a pairing's relay can store mail.
func Probe(ctx context.Context, p pairing.Pairing, via *http.Transport) error {
	if err := newMailClient(p, via).Probe(ctx); err != nil {
		return failure(ctx, err)
	}
	return nil
}

// Diagnose describes the route to the Bot. A webhook cannot be tried without
// starting a run, so it is not.
func (c *BotMail) Diagnose(ctx context.Context) string {
	const saved = "its webhook is saved, and was not called"
	list, err := c.relay.List(ctx, mailbox.ToBot, c.relay.BotBox(c.Name), "")
	if err != nil { // which Probe reports
		return saved
	} else if len(list.Items) > 0 {
		return fmt.Sprintf("%s; messages waiting: %d (`codex-grok-mcp bots ring %s` starts a run)", saved, len(list.Items), c.Name)
	}
	return saved + "; no message is waiting"
}

// failure gives an error of the relay's client the form that callers know.
func failure(ctx context.Context, err error) *wire.Error {
	if ctx.Err() != nil {
		return wire.Fail(wire.CodeCancelled, "The call was cancelled.")
	} else if e, ok := errors.AsType[*mail.Error](err); ok {
		return wire.Fail(e.Code, e.Detail)
	}
	return wire.AsError(err)
}

package routine

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/mailbox"
)

// collectLimit bounds a collection that the caller has not asked to wait for.
const collectLimit = 30 * time.Second

// A collection is the result of one look at the relay.
type collection struct {
	revision string // of the relay's listing
	// err is a failure of the relay or of our disk, so that newer mail may be waiting.
	err error
	// refused is why an item could not be opened. The others were not held up.
	refused error
}

// collectNow is collect with no wait, for at most limit.
func (c *BotMail) collectNow(ctx context.Context, limit time.Duration) collection {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	found := c.collect(limited, "")
	if found.err != nil && limited.Err() != nil {
		found.err = wire.Fail(wire.CodeUnavailable, "The relay is slow, and the mail stays there. Check the message with a longer wait.")
	}
	return found
}

// collect stores all of this workstation's notes and replies, from any Bot.
// Given the revision of an earlier collection, it first waits a while for newer mail.
func (c *BotMail) collect(ctx context.Context, after string) collection {
	list, err := c.relay.List(ctx, mailbox.ToWorkstation, c.store.Box, after)
	found := collection{revision: list.Revision, err: err}
	for _, item := range list.Items {
		at := mail.Address{Direction: mailbox.ToWorkstation, Box: c.store.Box, Item: item.ID}
		err := c.receive(ctx, at, item.Size)
		if err == mail.ErrForged { // perhaps only in that download, so look again before deleting it
			err = c.receive(ctx, at, item.Size)
		}
		if err == nil || err == mail.ErrForged {
			c.relay.Delete(ctx, at, "") // if this fails, the next call meets the item again
		}
		switch _, isRelays := errors.AsType[*mail.Error](err); {
		case err == nil, err == mail.ErrNotFound: // another process may have collected it
		case isRelays:
			found.err = err
			return found
		case wire.AsError(err).Code == CodeStateUnwritable: // a smaller item may still fit
			found.err = err
		default:
			found.refused = err
		}
	}
	return found
}

// warning says what the caller should know of a collection, if anything.
func (found collection) warning(ctx context.Context) string {
	if found.err != nil {
		return "Newer mail could not be collected: " + wire.Describe(failure(ctx, found.err))
	} else if found.refused != nil {
		return "An item of mail, perhaps for another message, was refused: " + strings.TrimSuffix(found.refused.Error(), ".") + "."
	}
	return ""
}

// receive stores one item. It returns ErrForged for any that is not a reply to
// one of our messages, or is past the limit on them.
func (c *BotMail) receive(ctx context.Context, at mail.Address, size int) error {
	sealed, err := c.relay.Get(ctx, at, size)
	if err != nil {
		return err
	}
	envelope, err := c.relay.OpenHeader(at, sealed, time.Now())
	if err != nil {
		return err
	}
	r, err := c.store.request(envelope.ID)
	if err != nil && err != fs.ErrNotExist {
		return err
	}
	key, err := r.replyKey()
	if err != nil || !r.isFor(envelope.Bot) || len(c.store.replyItems(r.ID)) > mail.MaxReplies {
		return mail.ErrForged
	}
	content, err := envelope.OpenBody(key)
	if err != nil {
		return err
	}
	text := wire.Mask(plain.CleanText(content.Text), c.secrets)
	return c.store.addReply(r.ID, reply{Kind: envelope.Kind, Order: envelope.Order, Received: time.Now().UTC(), Text: text, item: at.Item}, content.Files)
}

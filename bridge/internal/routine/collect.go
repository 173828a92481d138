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

// collectLimit is how long collecting may take, unless the caller asks for a longer
// wait.
const collectLimit = 30 * time.Second

// A collection is the result of one attempt to fetch mail from the relay.
type collection struct {
	revision string // of the relay's listing
	// err is a failure of the relay or of the local disk. Newer mail may still be
	// waiting.
	err error
	// refused is why one item could not be opened. It did not hold up the other items.
	refused error
}

// collectNow collects the mail that is already on the relay, taking at most limit.
func (c *BotMail) collectNow(ctx context.Context, limit time.Duration) collection {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	found := c.collect(limited, "")
	if found.err != nil && limited.Err() != nil {
		found.err = wire.Fail(wire.CodeUnavailable,
			"The relay is slow, and the mail stays there. Check the message with a longer wait.")
	}
	return found
}

// collect moves this workstation's notes and replies, from every Bot, from the relay to
// the store. If after is an earlier collection's revision, it first waits a while for
// newer mail.
func (c *BotMail) collect(ctx context.Context, after string) collection {
	list, err := c.relay.List(ctx, mailbox.ToWorkstation, c.store.Box, after)
	found := collection{revision: list.Revision, err: err}
	for _, item := range list.Items {
		at := mail.Address{Direction: mailbox.ToWorkstation, Box: c.store.Box, Item: item.ID}
		err := c.receive(ctx, at, item.Size)
		if err == mail.ErrForged { // the download may be at fault, so retry before deleting
			err = c.receive(ctx, at, item.Size)
		}
		if err == nil || err == mail.ErrForged {
			c.relay.Delete(ctx, at, "") // if this fails, the next call meets the item again
		}
		switch _, fromRelay := errors.AsType[*mail.Error](err); {
		case err == nil, err == mail.ErrNotFound: // another process may have collected it
		case fromRelay:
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

// warning describes what went wrong in the collection, or returns "".
func (found collection) warning(ctx context.Context) string {
	if found.err != nil {
		return "Newer mail could not be collected: " + wire.Describe(toWireError(ctx, found.err))
	} else if found.refused != nil {
		return "An item of mail, perhaps for another message, was refused: " +
			strings.TrimSuffix(found.refused.Error(), ".") + "."
	}
	return ""
}

// receive downloads, opens and stores one item. It returns mail.ErrForged if the item
// is not a reply to one of our messages, or if that message has too many replies
// already.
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
	received := reply{
		Kind: envelope.Kind, Order: envelope.Order, Received: time.Now().UTC(),
		Text: text, item: at.Item,
	}
	return c.store.addReply(r.ID, received, content.Files)
}

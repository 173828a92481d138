package routine

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"time"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/mailbox"
)

// collect stores all of this workstation's notes and replies, from any Bot, and
// returns the revision of the relay's listing. Given an earlier revision, it
// first waits for newer mail, for a while.
func (c *Correspondence) collect(ctx context.Context, after string) (revision string, err error) {
	list, err := c.relay.List(ctx, mailbox.ToWorkstation, c.store.Box, after)
	for _, item := range list.Items {
		at := mail.Address{Direction: mailbox.ToWorkstation, Box: c.store.Box, Item: item.ID}
		switch failed := c.receive(ctx, at, item.Size); failed {
		case nil, mail.ErrForged, mail.ErrExpired:
			c.relay.Delete(ctx, at, "") // if this fails, the next call meets the item again
		case mail.ErrNotFound: // another process has collected it
		default:
			// The item stays on the relay. Only our own disk's faults are worth going past.
			if err = cmp.Or(err, failed); wire.AsError(failed).Code == wire.CodeUnavailable {
				return list.Revision, err
			}
		}
	}
	return list.Revision, err
}

// receive stores one item. It returns ErrForged for any that is not a reply to
// one of our messages, or is past the limit on them.
func (c *Correspondence) receive(ctx context.Context, at mail.Address, size int) error {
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
	if earlier, _ := os.ReadDir(c.store.path(r.ID, "replies")); err != nil || !r.isFor(envelope.Bot) || len(earlier) > mail.MaxReplies {
		return mail.ErrForged
	}
	content, err := envelope.OpenBody(key)
	if err != nil {
		return err
	}
	text := wire.Mask(plain.CleanText(content.Text), c.secrets)
	return c.store.addReply(r.ID, reply{Kind: envelope.Kind, Order: envelope.Order, Received: time.Now().UTC(), Text: text, item: at.Item}, content.Files)
}

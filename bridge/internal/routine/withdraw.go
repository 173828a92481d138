package routine

import (
	"context"
	"io/fs"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/wire"
)

var errEarlierCopy = wire.Fail(CodeAlreadyTaken,
	"The relay's copy is deleted, but the message was uploaded more than once, "+
		"and the Bot may have taken an earlier copy. Check it.")

// deleteFromRelay withdraws a message. The caller holds its lock. The attempt is
// recorded first, because the relay may delete the message and then fail to say so.
func (c *BotMail) deleteFromRelay(ctx context.Context, r request) error {
	before := r
	r.State = Withdrawing
	if err := c.store.save(r); err != nil {
		return err
	}
	switch err := c.relay.Delete(ctx, c.address(r.ID), ""); {
	case err == mail.ErrClaimed, err == mail.ErrNotFound: // nothing was deleted
		c.store.save(before)
		return err
	case err != nil:
		return err
	case r.Reuploaded:
		return errEarlierCopy
	}
	r.State = Withdrawn
	return c.store.save(r)
}

// Withdraw takes back a message that the Bot has not taken.
func (c *BotMail) Withdraw(ctx context.Context, id string) error {
	r, err := c.store.request(id)
	if err == fs.ErrNotExist || err == nil && !r.wasSentTo(c.Name) {
		return errNoSuchRequest
	}
	unlock, err := c.store.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	c.collectNow(ctx, collectLimit) // if the relay is down, deleteFromRelay reports it
	r, err = c.store.request(id)    // it may have changed during the wait for the lock
	switch {
	case err != nil:
	case c.wasTaken(id):
		err = mail.ErrClaimed
	case r.State != Withdrawn:
		err = c.deleteFromRelay(ctx, r)
	}
	switch err {
	case nil:
		return nil
	case mail.ErrClaimed:
		return wire.Fail(CodeAlreadyTaken,
			"The Bot has taken that message, so it is too late. Stop its run in its app.")
	case mail.ErrNotFound:
		return wire.Fail(CodeAlreadyTaken,
			"The relay does not hold that message: it has been taken or withdrawn, has expired, "+
				"or never arrived. Check it.")
	}
	return toWireError(ctx, err)
}

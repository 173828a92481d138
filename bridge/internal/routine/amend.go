package routine

import (
	"context"
	"io/fs"
	"slices"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/wire"
)

// This file has what can still be done for a message that is waiting on the relay.

var errEarlierCopy = wire.Fail(CodeAlreadyTaken, "The relay's copy is deleted, but the message was uploaded more than once, and the Bot may have taken an earlier copy. Check it.")

// deleteFromRelay withdraws a message whose lock the caller holds. It records the
// attempt first, since the relay may delete the message and its answer be lost.
func (c *BotMail) deleteFromRelay(ctx context.Context, r request) error {
	before := r
	r.State = Withdrawing
	if err := c.store.save(r); err != nil {
		return err
	}
	switch err := c.relay.Delete(ctx, c.address(r.ID), ""); {
	case err == mail.ErrClaimed, err == mail.ErrNotFound: // so this attempt changed nothing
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
	if r, err := c.store.request(id); err == fs.ErrNotExist || err == nil && (!r.isFor(c.Name) || r.State == neverSent) {
		return errNoSuchRequest
	}
	unlock, err := c.store.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	c.collectNow(ctx, collectLimit) // if the relay is away, deleteFromRelay says so
	r, err := c.store.request(id)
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
		return wire.Fail(CodeAlreadyTaken, "The Bot has taken that message, so it is too late. Stop its run in its app.")
	case mail.ErrNotFound:
		return wire.Fail(CodeAlreadyTaken, "The relay does not hold that message: it has been taken or withdrawn, has expired, or never arrived. Check it.")
	}
	return failure(ctx, err)
}

// RingAgain starts a run for whatever is waiting. It withdraws nothing.
func (c *BotMail) RingAgain(ctx context.Context) error {
	unconfirmed := slices.DeleteFunc(c.store.requests(c.Name), func(r request) bool { return r.State != uploaded && r.State != ringStarted })
	if certainlyNoRun, ringErr := c.ring(ctx, c.via); certainlyNoRun {
		ringErr.Detail += " No run began, and any mail stays on the relay."
		return ringErr
	} else if ringErr != nil {
		ringErr.Detail += " A run may have begun, and any mail stays on the relay."
		return ringErr
	}
	for _, before := range unconfirmed {
		if unlock, err := c.store.lock(ctx, before.ID); err == nil {
			if r, err := c.store.request(before.ID); err == nil && r.State == before.State && c.stateOf(r) != Expired {
				r.State = ringConfirmed
				c.store.save(r) // if this fails, the status stays outcome_unknown
			}
			unlock()
		}
	}
	return nil
}

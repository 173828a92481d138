package routine

import (
	"context"
	"io/fs"
	"slices"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/wire"
)

// This file has what can still be done for a message that is waiting on the relay.

// takeBack deletes a message from the relay. The caller holds its lock.
func (c *Correspondence) takeBack(ctx context.Context, r request) error {
	if err := c.relay.Delete(ctx, c.address(r.ID), ""); err != nil {
		return err
	}
	r.State = Withdrawn
	return c.store.save(r)
}

// Withdraw takes back a message that the Bot has not taken.
func (c *Correspondence) Withdraw(ctx context.Context, id string) error {
	if r, err := c.store.request(id); err == fs.ErrNotExist || err == nil && (!r.isFor(c.Name) || r.State == retired) {
		return errNoSuchRequest
	}
	unlock, err := c.store.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	c.collect(ctx, "") // if the relay is away, takeBack says so
	r, err := c.store.request(id)
	switch {
	case err != nil:
	case c.wasTaken(id):
		err = mail.ErrClaimed
	case r.State != Withdrawn:
		err = c.takeBack(ctx, r)
	}
	switch err {
	case nil:
		return nil
	case mail.ErrClaimed:
		return wire.Fail(CodeAlreadyTaken, "The Bot has taken that message, so it is too late. Stop its run in its app.")
	case mail.ErrNotFound:
		return wire.Fail(CodeAlreadyTaken, "The relay does not hold that message: it has been taken, has expired, or never arrived. Check it.")
	}
	return failure(ctx, err)
}

// RingAgain starts a run for whatever is waiting. It withdraws nothing.
func (c *Correspondence) RingAgain(ctx context.Context) error {
	unrung := slices.DeleteFunc(c.store.requests(c.Name), func(r request) bool { return r.State != stored && r.State != ringing })
	if noRun, refusal := c.ring(ctx); noRun {
		refusal.Detail += " No run began, and any mail stays on the relay."
		return refusal
	} else if refusal != nil {
		refusal.Detail += " A run may have begun, and any mail stays on the relay."
		return refusal
	}
	for _, before := range unrung {
		if unlock, err := c.store.lock(ctx, before.ID); err == nil {
			if r, err := c.store.request(before.ID); err == nil && r.State == before.State && c.stateOf(r) != Expired {
				r.State = rung
				c.store.save(r) // without it, the status is only less certain
			}
			unlock()
		}
	}
	return nil
}

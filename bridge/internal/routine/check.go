package routine

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"time"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/wire"
)

// An Outcome is what became of one message. Its page holds the reply.
type Outcome struct {
	wire.Fate
	Page
	State State
}

const (
	// retryPause is the time between listings while the relay fails.
	retryPause = 500 * time.Millisecond
	// freeListings may follow each other at once. After that a wait makes one for
	// each retryPause, so that a relay that never holds a listing cannot make it spin.
	freeListings = 50
)

// Check reports on a message, after waiting up to wait for its reply. If the
// relay cannot be reached, it reports what this machine knows, with a warning.
func (c *BotMail) Check(ctx context.Context, id string, wait time.Duration) (Outcome, error) {
	if err := c.retireIfUnused(ctx, id); err != nil {
		return Outcome{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	began := time.Now()
	found := c.collectNow(ctx, max(wait, collectLimit))
	for listings := 1; ; listings++ {
		// Another process may have collected the reply, so the store is what counts.
		o, err := c.outcome(id)
		if err != nil {
			return o, err
		} else if ctx.Err() != nil {
			return o, failure(ctx, ctx.Err())
		}
		switch noReplyCanCome := o.Status != wire.Observed && slices.Contains([]State{neverSent, Withdrawn, Expired}, o.State); {
		case o.Status == wire.Replied:
			o.StopReason = wire.StopSettled
		case wait <= 0 || noReplyCanCome:
			o.StopReason = wire.StopNoWait
		case waiting.Err() != nil:
			o.StopReason = wire.StopTimeout
		case found.err != nil && failure(ctx, found.err).Code != wire.CodeUnavailable: // which waiting will not cure
			o.StopReason = wire.StopInterrupted
		}
		if o.StopReason != "" {
			o.Warning = found.warning(ctx)
			return o, nil
		}
		if found.err != nil {
			found.revision = "" // so that what is listed already is fetched again
		}
		if found.err != nil || listings > freeListings+int(time.Since(began)/retryPause) {
			sleep(waiting, retryPause)
		}
		if latest := c.collect(waiting, found.revision); waiting.Err() == nil {
			latest.refused = cmp.Or(latest.refused, found.refused)
			found = latest
		}
	}
}

// retireIfUnused makes sure that an id reported as not delivered stays so.
func (c *BotMail) retireIfUnused(ctx context.Context, id string) error {
	if _, err := c.store.request(id); err != fs.ErrNotExist {
		return err
	}
	unlock, err := c.store.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := c.store.request(id); err != fs.ErrNotExist {
		return err
	}
	return c.store.save(request{ID: id, Bot: c.Name, State: neverSent, Created: time.Now().UTC()})
}

// outcome is what the store says of a message.
func (c *BotMail) outcome(id string) (o Outcome, err error) {
	r, err := c.store.request(id)
	if err == fs.ErrNotExist { // its sender has just given up, with nothing sent
		r, err = request{ID: id, State: Uploading}, nil
	} else if err == nil && r.State != neverSent && !r.isFor(c.Name) {
		err = wire.Fail(wire.CodeIDConflict, "That request_id belongs to a message to "+r.Bot+". Check it with that Bot's id.")
	}
	if err != nil {
		return o, err
	}
	replies, err := c.store.replies(id)
	o.Fate = wire.Fate{RequestID: id, Status: c.status(r), Correlation: wire.ByRequestID}
	switch {
	case slices.ContainsFunc(replies, func(r reply) bool { return r.Kind == mail.KindReply }):
		// Progress notes would be mixed into the answer, or crowd it out. Read has them.
		replies = slices.DeleteFunc(replies, func(r reply) bool { return r.Kind != mail.KindReply && r.Files == nil })
		o.Status = wire.Replied
	case len(replies) > 0:
		o.Status = wire.Observed
	case r.State == neverSent:
		o.Since = c.store.since()
	}
	o.State, o.Page = c.stateOf(r), c.fit(entriesOf(id, replies), replyBytes, replyBytes)
	return o, err
}

// status is what this machine's own record says, without the Bot's notes.
func (c *BotMail) status(r request) string {
	switch c.stateOf(r) {
	case neverSent:
		return wire.NotDelivered
	case ringConfirmed:
		return wire.Accepted
	}
	return wire.OutcomeUnknown
}

const recentReceipts = 20

// Receipts lists the latest messages to the Bot, newest first.
func (c *BotMail) Receipts(ctx context.Context) (wire.Receipts, error) {
	c.collectNow(ctx, collectLimit) // the list is this machine's own, whatever the relay does
	list := wire.Receipts{Receipts: []wire.Receipt{}, Since: c.store.since()}
	all := c.store.requests(c.Name)
	for _, r := range slices.Backward(all[max(len(all)-recentReceipts, 0):]) {
		receipt := wire.Receipt{RequestID: r.ID, At: r.Created, Status: c.status(r)}
		if c.wasTaken(r.ID) {
			receipt.Status = wire.Accepted
		}
		list.Receipts = append(list.Receipts, receipt)
	}
	return list, nil
}

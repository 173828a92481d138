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
	// burstListings is how many listings a wait may make with no pause. After those it
	// makes one for each retryPause, so a relay that answers at once when it should
	// wait cannot cause a busy loop.
	burstListings = 50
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
		// Read the outcome from the store, since another process may have collected the
		// reply.
		o, err := c.outcome(id)
		if err != nil {
			return o, err
		} else if ctx.Err() != nil {
			return o, toWireError(ctx, ctx.Err())
		}
		noReplyCanCome := o.Status != wire.Observed &&
			slices.Contains([]State{neverSent, Withdrawn, Expired}, o.State)
		lastingFailure := found.err != nil &&
			toWireError(ctx, found.err).Code != wire.CodeUnavailable
		switch {
		case o.Status == wire.Replied:
			o.StopReason = wire.StopSettled
		case wait <= 0 || noReplyCanCome:
			o.StopReason = wire.StopNoWait
		case waiting.Err() != nil:
			o.StopReason = wire.StopTimeout
		case lastingFailure:
			o.StopReason = wire.StopInterrupted
		}
		if o.StopReason != "" {
			o.Warning = found.warning(ctx)
			return o, nil
		}
		if found.err != nil {
			found.revision = "" // list without waiting, to retry the items that failed
		}
		if found.err != nil || listings > burstListings+int(time.Since(began)/retryPause) {
			sleep(waiting, retryPause)
		}
		if latest := c.collect(waiting, found.revision); waiting.Err() == nil {
			latest.refused = cmp.Or(latest.refused, found.refused)
			found = latest
		}
	}
}

// Collected is Check without the relay: it reports only what this machine has stored.
// Check stores progress notes as they arrive, so another goroutine can show them with this.
func (c *BotMail) Collected(id string) (Outcome, error) { return c.outcome(id) }

// retireIfUnused records an id that has no message as neverSent. Send refuses such an id,
// so the report that it was not delivered stays true.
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
	retired := request{ID: id, Bot: c.Name, State: neverSent, Created: time.Now().UTC()}
	return c.store.save(retired)
}

// outcome builds a message's outcome from its stored record and replies.
func (c *BotMail) outcome(id string) (o Outcome, err error) {
	r, err := c.store.request(id)
	if err == fs.ErrNotExist { // Send has just removed the record, after a failed upload
		r, err = request{ID: id, State: Uploading}, nil
	} else if err == nil && r.State != neverSent && !r.isFor(c.Name) {
		err = wire.Fail(wire.CodeIDConflict,
			"That request_id belongs to a message to "+r.Bot+". Check it with that Bot's id.")
	}
	if err != nil {
		return o, err
	}
	replies, err := c.store.replies(id)
	o.Fate = wire.Fate{RequestID: id, Status: c.status(r), Correlation: wire.ByRequestID}
	switch {
	case slices.ContainsFunc(replies, func(r reply) bool { return r.Kind == mail.KindReply }):
		// Once there is an answer, leave out progress notes that have no files. They would
		// be mixed into the answer or crowd it out, and Read still shows them.
		replies = slices.DeleteFunc(replies, func(r reply) bool {
			return r.Kind != mail.KindReply && r.Files == nil
		})
		o.Status = wire.Replied
	case len(replies) > 0:
		o.Status = wire.Observed
	case r.State == neverSent:
		o.Since = c.store.since()
	}
	o.State, o.Page = c.stateOf(r), c.fitPage(entriesOf(id, replies), replyBytes, replyBytes)
	return o, err
}

// status returns the status that the record alone supports, without the Bot's notes.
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
	c.collectNow(ctx, collectLimit) // if this fails, the stored records still make a list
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

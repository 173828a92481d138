package routine

import (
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

// A wait lists again after retryPause if a listing fails, or once it has made
// quickListings more than one for each retryPause.
const retryPause, quickListings = 500 * time.Millisecond, 50

// Check reports on a message, after waiting up to wait for its reply. If the
// relay cannot be reached, it reports what this machine knows, with a warning.
func (c *Correspondence) Check(ctx context.Context, id string, wait time.Duration) (Outcome, error) {
	if err := c.retireIfUnused(ctx, id); err != nil {
		return Outcome{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	began := time.Now()
	revision, trouble := c.collect(ctx, "")
	for listings := 1; ; listings++ {
		// Another process may have collected the reply, so the store is what counts.
		o, err := c.outcome(id)
		if err != nil {
			return o, err
		} else if ctx.Err() != nil {
			return o, failure(ctx, ctx.Err())
		}
		switch noReplyCanCome := o.Status != wire.Observed && slices.Contains([]State{retired, Withdrawn, Expired}, o.State); {
		case o.Status == wire.Replied:
			o.StopReason = wire.StopSettled
		case wait <= 0 || noReplyCanCome:
			o.StopReason = wire.StopNoWait
		case waiting.Err() != nil:
			o.StopReason = wire.StopTimeout
		case trouble != nil && failure(ctx, trouble).Code != wire.CodeUnavailable: // which waiting will not cure
			o.StopReason = wire.StopInterrupted
		}
		if o.StopReason != "" {
			o.Warning = warning(ctx, trouble)
			return o, nil
		}
		if trouble != nil {
			revision = "" // so that what is listed already is fetched again
		}
		// A relay that is away, or never holds a listing, must not make this spin.
		if trouble != nil || listings > quickListings+int(time.Since(began)/retryPause) {
			sleep(waiting, retryPause)
		}
		if latest, err := c.collect(waiting, revision); waiting.Err() == nil {
			revision, trouble = latest, err
		}
	}
}

func warning(ctx context.Context, trouble error) string {
	if trouble == nil {
		return ""
	}
	return "Newer mail could not be collected: " + wire.Describe(failure(ctx, trouble))
}

// retireIfUnused makes sure that an id reported as not delivered stays so.
func (c *Correspondence) retireIfUnused(ctx context.Context, id string) error {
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
	return c.store.save(request{ID: id, Bot: c.Name, State: retired, Created: time.Now().UTC()})
}

// outcome is what the store says of a message.
func (c *Correspondence) outcome(id string) (o Outcome, err error) {
	r, err := c.store.request(id)
	if err == fs.ErrNotExist { // its sender has just given up, with nothing sent
		r, err = request{ID: id, State: Storing}, nil
	} else if err == nil && r.State != retired && !r.isFor(c.Name) {
		err = wire.Fail(wire.CodeIDConflict, "That request_id belongs to a message to "+r.Bot+". Check it with that Bot's id.")
	}
	if err != nil {
		return o, err
	}
	replies, err := c.store.replies(id)
	o.Fate = wire.Fate{RequestID: id, Status: c.status(r), Correlation: wire.ByRequestID}
	o.State, o.Page = c.stateOf(r), c.fit(entriesOf(id, replies), replyBytes, replyBytes)
	switch {
	case slices.ContainsFunc(replies, func(r reply) bool { return r.Kind == mail.KindReply }):
		o.Status = wire.Replied
	case len(replies) > 0:
		o.Status = wire.Observed
	case r.State == retired:
		o.Since = c.store.since()
	}
	return o, err
}

// status is what this machine's own record says, without the Bot's notes.
func (c *Correspondence) status(r request) string {
	switch c.stateOf(r) {
	case retired:
		return wire.NotDelivered
	case rung:
		return wire.Accepted
	}
	return wire.OutcomeUnknown
}

const recentReceipts = 20

// Receipts lists the latest messages to the Bot, newest first.
func (c *Correspondence) Receipts(ctx context.Context) (wire.Receipts, error) {
	c.collect(ctx, "") // the list is this machine's own, whatever the relay does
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

package bridge

// This file reports progress during a wait. The companion answers a waiting request
// only once, at its end. To show messages as they arrive, the workstation polls while
// that request is open. Polling cannot replace the request, which keeps other asks away
// from the Bot and decides when the wait is over. A failed poll is ignored, since the
// next poll or the final result covers it.

import (
	"context"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// progressInterval is the time before each poll, the first included, so a quick
	// reply needs none.
	progressInterval = 500 * time.Millisecond
	// overlapMessages is how many known messages must be found in a row to locate where
	// the new ones start. One is not enough, since a Bot may repeat itself.
	overlapMessages = 5
)

// pollForProgress calls poll at intervals until stop is called, if the Client reports
// progress. stop returns once no poll is running.
func (c *Client) pollForProgress(ctx context.Context, poll func(context.Context)) (stop func()) {
	if c.OnProgress == nil || !c.WholeReplies {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	polling.Go(func() {
		for {
			select {
			case <-time.After(progressInterval):
				poll(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		polling.Wait()
	}
}

// A replyWatcher reports the reply to one message as it grows.
type replyWatcher struct {
	*transcript
	report              func(Outcome)
	requestID, textHash string
	// mayCheck is false until the companion has a receipt for the message. An earlier
	// check would retire the id, and the message could then never be delivered.
	mayCheck bool
	reported Outcome // the last outcome reported, before its reply was completed
}

// poll checks the message once, and reports the reply if it has changed.
func (w *replyWatcher) poll(ctx context.Context) {
	if w.mayCheck = w.mayCheck || w.hasReceipt(ctx); !w.mayCheck {
		return
	}
	o, err := w.check(ctx, w.requestID, w.textHash)
	if err != nil || o.Correlation == wire.NotClaimed || sameReply(o, w.reported) {
		return
	}
	if whole, err := w.completeReply(ctx, o); err == nil {
		w.reported = o
		w.report(whole)
	}
}

// hasReceipt reports whether the companion lists the message as accepted.
func (w *replyWatcher) hasReceipt(ctx context.Context) bool {
	var recent wire.Receipts
	return w.route.call(ctx, wire.OpReceipts, new(w.target()), &recent) == nil &&
		slices.ContainsFunc(recent.Receipts, func(r wire.Receipt) bool {
			return r.RequestID == w.requestID && r.Status == wire.Accepted
		})
}

// awaitMail checks on a message to a routine Bot, and reports its notes meanwhile.
func (c *Client) awaitMail(ctx context.Context, botMail *routine.BotMail, requestID string,
	wait time.Duration) (routine.Outcome, error) {
	stopPolling := c.pollForProgress(ctx, func(context.Context) {
		if found, err := botMail.Collected(requestID); err == nil && found.Status == wire.Observed {
			c.OnProgress(newMailOutcome(found))
		}
	})
	defer stopPolling()
	return botMail.Check(ctx, requestID, wait)
}

// A chatWatcher gathers, for Wait, a Bot's latest messages and all that arrive after
// them.
type chatWatcher struct {
	*transcript
	args     wire.ReadArgs
	gathered Page      // all messages so far; has no BotID before the first poll
	latest   []Message // the last poll's messages, still cut
}

// poll reads the Bot once, and reports whether gathered is now up to date.
func (w *chatWatcher) poll(ctx context.Context) bool {
	page, err := readPage(ctx, w.route, w.bot, w.args)
	return err == nil && w.add(ctx, page).cutBy == nil
}

// add merges the latest page into what has been gathered and returns the result, which
// takes the Bot's state from latest. If a message cannot be fetched, the result has
// cutBy set and is not kept.
func (w *chatWatcher) add(ctx context.Context, latest Page) Page {
	page, known := latest, w.gathered
	// Start from the latest page on the first poll. Do so also if there is no known
	// message to search back to, and the chat has older ones that would pass for new.
	if known.BotID == "" || len(known.Messages) == 0 && known.HasMore {
		page = w.wholePage(ctx, w.args, latest)
	} else {
		var added []Message
		if len(latest.Messages) == 0 || !slices.EqualFunc(latest.Messages, w.latest, sameMessage) {
			added, page.cutBy = w.messagesAfter(ctx, known.Messages)
		}
		page.Messages = slices.Concat(known.Messages, added)
		page.MessageCount, page.Truncated = len(page.Messages), page.cutBy != nil
		page.HasMore, page.NextCursor = known.HasMore, known.NextCursor
		page.Attachments = union(known.Attachments, latest.Attachments)
		page.UnknownKinds = union(known.UnknownKinds, latest.UnknownKinds)
	}
	if page.cutBy == nil {
		w.gathered, w.latest = page, latest.Messages
	}
	return page
}

// messagesAfter returns the full text of the messages that follow known. It reads back
// from the newest message until it meets the last few of known.
func (t *transcript) messagesAfter(ctx context.Context, known []Message) ([]Message, error) {
	overlap := known[max(len(known)-overlapMessages, 0):]
	var seen []Message // oldest first
	found := len(overlap) == 0
	for m, err := range t.newestFirst(ctx) {
		if err != nil {
			return nil, err
		}
		seen = slices.Insert(seen, 0, m)
		if len(overlap) > 0 && len(seen) >= len(overlap) &&
			slices.EqualFunc(seen[:len(overlap)], overlap, sameMessage) {
			found = true
			break
		}
	}
	if !found {
		return nil, wire.Fail(wire.CodeInvalidResponse, "Messages that were already shown have "+
			"changed, so the new ones cannot be told apart. Read the Bot again.")
	}
	page, err := t.withWholeTexts(ctx, Page{Messages: seen[len(overlap):]})
	return page.Messages, err
}

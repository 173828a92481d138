package bridge

// The companion answers a wait once, at its end. To show messages as they arrive, the
// workstation takes looks of its own beside that one long call. The long call stays,
// since it keeps other asks away from the Bot and decides when the wait is over. A look
// that fails is dropped: the next one, or the result, makes up for it.

import (
	"context"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// lookInterval also passes before the first look, so a quick reply costs none.
	lookInterval = 500 * time.Millisecond
	// landmarkMessages is how many known messages in a row mark where the new ones
	// start. One would not do, since a Bot may repeat itself.
	landmarkMessages = 5
)

// lookMeanwhile calls look at intervals, if the Client reports progress, until stop is
// called. stop returns once no look is running.
func (c *Client) lookMeanwhile(ctx context.Context, look func(context.Context)) (stop func()) {
	if c.OnProgress == nil || !c.WholeReplies {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() {
		for {
			select {
			case <-time.After(lookInterval):
				look(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		looking.Wait()
	}
}

// A replyWatcher reports the reply to one message as it grows.
type replyWatcher struct {
	*transcript
	report              func(Outcome)
	requestID, textHash string
	// mayCheck is false until a send has its receipt. A check before that would retire
	// the id, and the message could never be delivered.
	mayCheck bool
	reported Outcome // as the companion gave it
}

func (w *replyWatcher) look(ctx context.Context) {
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
	stopLooking := c.lookMeanwhile(ctx, func(context.Context) {
		if found, err := botMail.Collected(requestID); err == nil && found.Status == wire.Observed {
			c.OnProgress(newMailOutcome(found))
		}
	})
	defer stopLooking()
	return botMail.Check(ctx, requestID, wait)
}

// A chatWatcher gathers a Bot's latest messages, and all that follow them.
type chatWatcher struct {
	*transcript
	args     wire.ReadArgs
	gathered Page      // has no BotID before the first look
	latest   []Message // of the last look, as the companion gave them
}

// look reports whether the Bot could be read.
func (w *chatWatcher) look(ctx context.Context) bool {
	page, err := read(ctx, w.route, w.bot, w.args)
	return err == nil && w.add(ctx, page).cutBy == nil
}

// add returns all that is gathered, with the Bot's state as latest has it.
func (w *chatWatcher) add(ctx context.Context, latest Page) Page {
	page, known := latest, w.gathered
	// With no message to mark the place in a longer chat, the page is all that can be had.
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

// messagesAfter returns, whole, the messages that have followed known.
func (t *transcript) messagesAfter(ctx context.Context, known []Message) ([]Message, error) {
	landmark := known[max(len(known)-landmarkMessages, 0):]
	var passed []Message // oldest first
	found := len(landmark) == 0
	for m, err := range t.backward(ctx) {
		if err != nil {
			return nil, err
		}
		passed = slices.Insert(passed, 0, m)
		if len(landmark) > 0 && len(passed) >= len(landmark) &&
			slices.EqualFunc(passed[:len(landmark)], landmark, sameMessage) {
			found = true
			break
		}
	}
	if !found {
		return nil, wire.Fail(wire.CodeInvalidResponse, "Messages that were already shown have "+
			"changed, so the new ones cannot be told apart. Read the Bot again.")
	}
	page, err := t.withWholeTexts(ctx, Page{Messages: passed[len(landmark):]})
	return page.Messages, err
}

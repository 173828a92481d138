package bots

// This file follows one message from its receipt to its reply. A tracker looks at
// the gateway again and again, and each look answers two questions.
//
// What is known of the message? The first three states are the receipt's, and are
// stored. The last two are read from the transcript each time.
//
//	outcome_unknown ──▶ not_delivered ──▶ accepted ──▶ observed ──▶ replied
//	       └─────────────────────────────────▲
//
//	outcome_unknown  the gateway was called, and did not confirm
//	not_delivered    the gateway rejected it; or it can no longer arrive, and neither
//	                 the gateway's record nor the transcript has it
//	accepted         the gateway took it. This overrules not_delivered, and is final
//	observed         it is in the transcript
//	replied          the Bot's text, file or question is tied to it
//
// Is there a reason to stop waiting? The first that holds is given:
//
//	no_wait            it was not delivered, the Bot is gone, or no wait was asked for
//	overtaken          a later message began another turn
//	question           the Bot asks something
//	awaiting_approval  the Bot shows a card that only a person may answer
//	settled            the Bot has replied, or shown something unreadable, and rests
//	no_reply           the Bot worked, and rests without a word
//	timeout            the wait is over
//	interrupted        the request was cancelled, or the companion is stopping

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// restLimit is how long a Bot must stay idle before we assume that it has no more to say.
	restLimit = 2 * time.Second
	// inFlightIfFailed is how long the gateway may still be recording a send that
	// it has answered with an error. It is short enough for a look to wait it out.
	inFlightIfFailed = 2 * time.Second
	// These limits on a reply's text and JSON keep a result small enough for a model.
	replyBytes, replyJSONBytes = 10 << 10, 14 << 10
)

// A replyTracker follows one message through the gateway and the transcript.
type replyTracker struct {
	*Service
	botID   string
	receipt receipts.Receipt
	// interrupting is true if the Bot may still be working on an earlier turn, so that
	// its going idle does not show that it has passed over our message.
	interrupting bool
	// onRest, if set, is called when the Bot is seen to work and then to stop.
	onRest func()

	outcome   wire.Outcome
	turn      *turn     // as the last look found it
	restingAt time.Time // when the Bot was seen to stop; zero before that, and while it works
}

// follow reports what became of the message, waiting up to limit for the Bot to
// finish with it. It cannot fail: the receipt alone is an answer.
func (t *replyTracker) follow(ctx context.Context, limit time.Duration) wire.Outcome {
	o := &t.outcome
	o.RequestID, o.Status = strings.ToLower(t.receipt.ID), t.receipt.Status
	o.Correlation, o.BotID, o.Messages = wire.NotClaimed, t.botID, []wire.Message{}
	watch := t.watch(t.botID, limit)
	defer watch.stop()
	for o.StopReason == "" {
		o.StopReason = t.step(ctx, watch, limit)
	}
	if t.receipt.Retired() {
		o.Since = t.Receipts.Since()
	}
	return *o
}

// step takes one look, and returns the reason to stop. If there is none, it returns
// "" when the next look is due.
func (t *replyTracker) step(ctx context.Context, watch *watch, limit time.Duration) string {
	o, last := &t.outcome, watch.expired()
	wasFinished, wasWorking := t.turn != nil && t.turn.finished, o.State() == wire.StateWorking
	o.Warning = ""
	err := t.look(ctx, last)
	if err != nil {
		o.Warning = wire.Describe(err)
	} else if o.UnknownKinds != nil && o.Status != wire.Replied {
		o.Warning = "The Bot showed something that this version cannot read. Look at it in its app."
	}
	// A turn can be too short to be seen running, so an unreadable message or an oversized
	// entry also shows that the Bot has worked. Other unknown entries may be mere markers.
	tooLarge := wire.HasCode(err, wire.CodeOutputLimit)
	unreadable := t.turn != nil && slices.ContainsFunc(t.turn.reply, isUnreadable)
	t.noteRest(wasWorking, tooLarge || unreadable)
	rested := err == nil && !t.restingAt.IsZero() && time.Since(t.restingAt) >= restLimit
	switch {
	case o.Status == wire.NotDelivered, wire.HasCode(err, wire.CodeBotNotFound):
		return wire.StopNoWait
	case tooLarge && !t.restingAt.IsZero():
		return wire.StopNoWait // its last entry is too large to read, and will stay so
	case err == nil && t.turn.overtaken:
		return wire.StopOvertaken
	case o.Question != nil:
		return wire.StopQuestion
	case o.Approval != "":
		return wire.StopApproval
	case err == nil && t.turn.finished && atRest(o.Activity) && !wasFinished:
		// Within one look, a Bot can be seen idle and then start to reply. Only rest
		// that is seen after the reply counts, so look again at once.
		return ""
	case err == nil && t.turn.finished && atRest(o.Activity), rested && o.UnknownKinds != nil:
		return wire.StopSettled
	case rested && !t.interrupting:
		return wire.StopNoReply
	case limit == 0:
		return wire.StopNoWait
	case last:
		return wire.StopTimeout
	case !watch.next(ctx):
		return wire.StopInterrupted
	}
	return ""
}

// noteRest keeps restingAt up to date. wasWorking says that the previous look saw the Bot
// working. hasWorked says that the transcript shows work, even if no look saw it.
func (t *replyTracker) noteRest(wasWorking, hasWorked bool) {
	if !atRest(t.outcome.Activity) {
		t.restingAt = time.Time{}
	} else if wasWorking || hasWorked && t.restingAt.IsZero() {
		t.restingAt = time.Now()
		if wasWorking && t.onRest != nil {
			t.onRest()
		}
	}
}

func atRest(a wire.Activity) bool { return a.IsRunning != nil && a.State() != wire.StateWorking }

// look brings the receipt and the outcome up to date. After an error the outcome keeps
// what was known. last says that no other look will follow.
func (t *replyTracker) look(ctx context.Context, last bool) error {
	t.advance(t.receipt.Status) // no change, but another request may have learnt more
	v, err := t.visit(ctx, t.botID)
	if err != nil {
		return err
	}
	defer v.leave()
	recorded := t.askGateway(ctx, v)
	if recorded == wire.Accepted {
		t.advance(wire.Accepted)
	}
	snapshot := v.Glance(ctx, v.agent)
	t.outcome.Activity = snapshot.Activity
	page, err := v.Tail(ctx, t.botID, wire.MaxEntries, nil)
	if err != nil {
		return err
	}
	sent := withValidAnchor(t.receipt, page.Entries)
	farEnough := func(e gateway.Entry) bool { return sent.hasNonce(e) || sent.longAfter(e) }
	longTurn := page.Next != nil && !slices.ContainsFunc(page.Entries, farEnough)
	needs := gateway.Needs(snapshot.Activity, page.Entries)
	// Between the first look and the last, the latest page is enough to know that a
	// long turn is still running.
	if longTurn && !atRest(snapshot.Activity) && needs == (wire.Needs{}) && t.turn != nil && !last {
		return nil
	}
	whole, err := v.Extend(ctx, t.botID, &page, farEnough)
	if err != nil {
		return err
	}

	found := findTurn(page.Entries, sent, whole)
	mayBeThere := !whole || slices.ContainsFunc(page.Entries, sent.hasOurText)
	if found.observed {
		t.advance(wire.Accepted) // the transcript overrules any record
	} else if recorded == wire.NotDelivered && !mayBeThere {
		t.advance(wire.NotDelivered)
	}
	if t.receipt.Status != wire.Accepted {
		found = turn{correlation: wire.NotClaimed} // nothing can be a reply to it
	}
	// What the Bot said before we answered its question is not its reply to that.
	t.mu.Lock()
	found.finished = found.finished && t.answeredAt[t.botID] != page.Newest().Fingerprint()
	t.mu.Unlock()
	// If the search gave up, the start of the reply may lie further back.
	snapshot.Truncated = !whole && slices.ContainsFunc(found.reply, isText)
	t.report(snapshot, found)
	return nil
}

// askGateway returns the status that the gateway's own record supports. Retired ids
// are asked about too: the send may be older than our 24 hours of receipts.
func (t *replyTracker) askGateway(ctx context.Context, v visit) string {
	for t.receipt.Status == wire.OutcomeUnknown || t.receipt.Retired() {
		// Read the clock before asking. "Not found" proves something only if the request
		// could no longer arrive when the gateway was asked.
		inFlight := t.receipt.InFlightFor()
		status, missing := v.Acceptance(ctx, t.botID, t.receipt.ID)
		if missing && inFlight <= 0 {
			return wire.NotDelivered
		} else if !missing || inFlight > inFlightIfFailed {
			return status
		}
		pause(ctx, inFlight)
	}
	return wire.OutcomeUnknown
}

// advance moves the stored receipt forward to status. It then adopts the stored receipt,
// which another request may have moved further.
func (t *replyTracker) advance(status string) {
	before := t.receipt.Status
	t.receipt.Status = status
	if t.receipt = t.Receipts.Advance(t.receipt); t.receipt.Status != before {
		t.outcome.Status = t.receipt.Status
	}
}

// report fills in t.outcome from the turn that a look has found.
func (t *replyTracker) report(snapshot wire.Snapshot, found turn) {
	// Once someone else has spoken, what the Bot needs may be for their turn.
	needs := gateway.Needs(snapshot.Activity, found.since)
	found.overtaken = found.overtaken || found.userSpoke && needs != (wire.Needs{})
	if !found.overtaken {
		snapshot.Needs = needs
	}
	// Escaping can double the size of a text, so the JSON has a limit of its own.
	for budget := replyBytes; budget > 0; budget /= 2 {
		snapshot = gateway.Fit(snapshot, gateway.Page{Entries: found.reply}, nil, budget)
		if len(plain.Marshal(snapshot)) <= replyJSONBytes {
			break
		}
	}
	o := &t.outcome
	t.turn, o.Snapshot = &found, snapshot
	inOurTurn := func(e gateway.Entry) bool { return !byBot(e) && !found.userSpoke }
	fromOthers := filter(found.since, inOurTurn)
	o.UnknownKinds = gateway.NonText(slices.Concat(found.reply, fromOthers)).UnknownKinds
	o.Status, o.Correlation, o.OtherMessages = t.receipt.Status, found.correlation, found.others
	spoke := slices.ContainsFunc(found.reply, isContent) || o.Question != nil
	if spoke && found.correlation != wire.NotClaimed {
		o.Status = wire.Replied
	} else if found.observed {
		o.Status = wire.Observed
	}
}

// A turn is what a transcript shows of one message and its reply.
type turn struct {
	observed    bool            // the message itself is there
	since       []gateway.Entry // everything after it
	reply       []gateway.Entry // the Bot's entries that are taken as the reply
	correlation string
	others      int  // how many of the Bot's texts in since are not in reply
	finished    bool // the reply is complete, provided that the Bot is idle
	userSpoke   bool // a user has sent another message since
	overtaken   bool // a user has spoken since, and our message has had its reply
}

// findTurn finds a sent message and its reply among entries. The turn's correlation says
// what evidence ties the two together. whole says that entries reach back to before the
// send.
func findTurn(entries []gateway.Entry, m sentMessage, whole bool) turn {
	t := turn{correlation: wire.NotClaimed}
	own := findMessage(entries, m, whole)
	first := slices.IndexFunc(entries, m.before)
	if t.observed = own >= 0; t.observed {
		t.since = entries[own+1:]
		t.reply, t.correlation = findReply(entries, own)
	} else if first >= 0 {
		t.since = entries[first:]
	}
	said := filter(t.since, byBot)
	shared := !t.observed || len(said) < len(t.since) // others may have spoken to the Bot
	if t.correlation == wire.NotClaimed && shared {
		t.reply = said // whom they answer is not known
	}
	t.userSpoke = t.observed && slices.ContainsFunc(t.since, byUser)
	t.overtaken = t.userSpoke && t.correlation != wire.NotClaimed
	t.others = max(len(filter(said, isText))-len(filter(t.reply, isText)), 0)
	// After a question or an approval there is more to come.
	t.finished = len(t.reply) > 0 && (endsInContent(t.reply) || shared && endsInContent(said))
	return t
}

// findMessage returns the index of m, or -1. It looks for m's nonce. Failing that, it
// matches by text, but only if m was accepted and exactly one entry has that text.
func findMessage(entries []gateway.Entry, m sentMessage, whole bool) int {
	if i := slices.IndexFunc(entries, m.hasNonce); i >= 0 {
		return i
	}
	same := filter(entries, m.hasOurText)
	if !whole || m.Status != wire.Accepted || len(same) != 1 || !m.before(same[0]) {
		return -1
	}
	return slices.IndexFunc(entries, m.hasOurText)
}

// findReply returns the reply to entries[own]: the Bot's entries that the gateway links to
// it or, if there are no links, those that follow it until someone else speaks.
func findReply(entries []gateway.Entry, own int) (reply []gateway.Entry, correlation string) {
	link := entries[own].Link
	linked := func(e gateway.Entry) bool { return byBot(e) && link != "" && e.Link == link }
	hasLinks := slices.ContainsFunc(filter(entries, isKnown), linked)
	otherTurns := map[string]bool{} // by link
	for i, e := range entries {
		if e.Link != "" && e.Link != link && (i < own || !byBot(e)) {
			otherTurns[e.Link] = true
		}
	}
	otherSpoke, resumed := false, false
	for i, e := range entries {
		otherSpoke = otherSpoke || i > own && !byBot(e)
		follows := i > own && !otherSpoke && !otherTurns[e.Link]
		// Order decides only if the gateway has linked nothing to our message, and has
		// not put this entry under another link.
		byOrder := !hasLinks && (e.Link == "" || link == "")
		switch {
		case linked(e):
			correlation = cmp.Or(correlation, wire.ByRequestID)
		case follows && e.Unknown != "" && e.Link == "": // listed, but no evidence of a reply
		// An answer to our turn's question may go on under a new link.
		case follows && (resumed || byOrder):
			correlation = wire.AfterMessage
		default:
			continue
		}
		reply, resumed = append(reply, e), resumed || e.Question != nil && e.Answered
	}
	return reply, cmp.Or(correlation, wire.NotClaimed)
}

// A sentMessage is a receipt, with methods that compare it with a transcript's entries.
type sentMessage receipts.Receipt

// withValidAnchor drops the receipt's sequence number if the Bot's numbering has
// restarted, so that entries are placed by their times instead.
func withValidAnchor(r receipts.Receipt, entries []gateway.Entry) sentMessage {
	numbered := filter(entries, func(e gateway.Entry) bool { return e.Seq != nil })
	for i := 0; i < len(numbered) && r.AfterSeq != nil; i++ {
		seq, at := *numbered[i].Seq, numbered[i].TimestampMS
		wentBack := i > 0 && seq < *numbered[i-1].Seq
		endsEarly := i == len(numbered)-1 && seq < *r.AfterSeq
		reused := seq == *r.AfterSeq && r.AfterMS != nil && at != nil && *at != *r.AfterMS
		if wentBack || endsEarly || reused {
			r.AfterSeq = nil
		}
	}
	return sentMessage(r)
}

// before reports whether the send is known to have come before e.
func (m sentMessage) before(e gateway.Entry) bool {
	if e.Seq != nil && m.AfterSeq != nil {
		return *e.Seq > *m.AfterSeq
	}
	return e.TimestampMS != nil && *e.TimestampMS >= m.At.UnixMilli()
}

// longAfter reports whether the send certainly came after e, so that a search backward can
// stop there. It allows a minute, because a Bot that runs in the cloud stamps entries by
// another clock.
func (m sentMessage) longAfter(e gateway.Entry) bool {
	if e.Seq != nil && m.AfterSeq != nil {
		return *e.Seq <= *m.AfterSeq
	}
	return e.TimestampMS != nil && *e.TimestampMS < m.At.Add(-time.Minute).UnixMilli()
}

func (m sentMessage) hasNonce(e gateway.Entry) bool {
	return byUser(e) && strings.EqualFold(e.Nonce, m.ID)
}

// hasOurText reports whether e could be the message, on a gateway that shows no nonces.
func (m sentMessage) hasOurText(e gateway.Entry) bool {
	return byUser(e) && isText(e) && e.Nonce == "" && e.TextHash == m.TextHash && !m.longAfter(e)
}

func isKnown(e gateway.Entry) bool      { return e.Unknown == "" }
func isUnreadable(e gateway.Entry) bool { return e.Unknown != "" && e.Spoken }
func byBot(e gateway.Entry) bool        { return e.Speaker == "bot" }
func byUser(e gateway.Entry) bool       { return e.Speaker == "user" }
func isText(e gateway.Entry) bool       { return e.Text != "" }
func isContent(e gateway.Entry) bool    { return isText(e) || e.Attachments != nil }

// endsInContent reports whether the last entry that can be read is text or a file.
func endsInContent(entries []gateway.Entry) bool {
	return isContent(gateway.Page{Entries: filter(entries, isKnown)}.Newest())
}

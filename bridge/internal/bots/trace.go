package bots

import (
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

// A turn is what a transcript shows of one message and its reply.
type turn struct {
	found       bool            // the message itself is there
	since       []gateway.Entry // everything after it
	reply       []gateway.Entry // the Bot's entries that correlation vouches for
	correlation string
	others      int  // the Bot's messages since, that are not in reply
	answered    bool // the Bot owes it nothing more, once it is at rest
	interrupted bool // a user has spoken since
	ended       bool // and it has had its reply
}

// trace ties a reply to a send as firmly as the transcript allows, and never
// more. whole says that entries reach back to before the send.
func trace(entries []gateway.Entry, r receipts.Receipt, whole bool) turn {
	t := turn{correlation: wire.NotClaimed}
	own := locate(entries, r, whole)
	if t.found = own >= 0; t.found {
		t.since = entries[own+1:]
		t.reply, t.correlation = replyTo(entries, own)
	} else if first := slices.IndexFunc(entries, func(e gateway.Entry) bool { return after(e, r) }); first >= 0 {
		t.since = entries[first:]
	}
	said := where(t.since, byBot)
	overtaken := !t.found || len(said) < len(t.since)
	if t.correlation == wire.NotClaimed && overtaken {
		t.reply = said // whom they answer is not known
	}
	t.interrupted = t.found && slices.ContainsFunc(t.since, func(e gateway.Entry) bool { return e.Speaker == "user" })
	t.ended = t.interrupted && t.correlation != wire.NotClaimed
	t.others = max(len(where(said, isText))-len(where(t.reply, isText)), 0)
	// After a question or an approval there is more to come.
	t.answered = len(t.reply) > 0 && (endsInText(t.reply) || overtaken && endsInText(said))
	return t
}

// locate returns the index of the message that r sent, or -1. Without a nonce
// its text will do, if it is known to have arrived and there is only one such.
func locate(entries []gateway.Entry, r receipts.Receipt, whole bool) int {
	if i := slices.IndexFunc(entries, func(e gateway.Entry) bool { return carries(e, r) }); i >= 0 {
		return i
	}
	alike := func(e gateway.Entry) bool {
		return e.Speaker == "user" && e.Nonce == "" && e.TextHash == r.TextHash && !longBefore(e, r)
	}
	if same := where(entries, alike); !whole || r.Status != wire.Accepted || len(same) != 1 || !after(same[0], r) {
		return -1
	}
	return slices.IndexFunc(entries, alike)
}

// replyTo takes what the gateway links to entries[own], and what follows it
// unlinked until someone else speaks.
func replyTo(entries []gateway.Entry, own int) (reply []gateway.Entry, correlation string) {
	link := entries[own].Link
	linked := func(e gateway.Entry) bool { return byBot(e) && link != "" && e.Link == link }
	hasLinks := slices.ContainsFunc(entries, linked)
	others := map[string]bool{} // the links of other turns
	for i, e := range entries {
		if e.Link != "" && e.Link != link && (i < own || !byBot(e)) {
			others[e.Link] = true
		}
	}
	correlation = wire.ByRequestID
	overtaken, resumed := false, false
	for i, e := range entries {
		overtaken = overtaken || i > own && !byBot(e)
		follows := i > own && !overtaken && !others[e.Link]
		linksAreSilent := !hasLinks && (e.Link == "" || link == "")
		switch {
		case linked(e):
		// An answer to our turn's question may go on under a new link.
		case follows && (resumed || linksAreSilent):
			correlation = wire.AfterMessage
		default:
			continue
		}
		reply, resumed = append(reply, e), resumed || e.Answered
	}
	if reply == nil {
		return nil, wire.NotClaimed
	}
	return reply, correlation
}

func carries(e gateway.Entry, r receipts.Receipt) bool {
	return e.Speaker == "user" && strings.EqualFold(e.Nonce, r.ID)
}

// after reports whether e is known to be newer than the send.
func after(e gateway.Entry, r receipts.Receipt) bool {
	if e.Seq != nil && r.AfterSeq != nil {
		return *e.Seq > *r.AfterSeq
	}
	return e.TimestampMS != nil && *e.TimestampMS >= r.At.UnixMilli()
}

// longBefore reports whether a search back can stop at e. A Bot that runs in
// the cloud stamps entries by another clock.
func longBefore(e gateway.Entry, r receipts.Receipt) bool {
	if e.Seq != nil && r.AfterSeq != nil {
		return *e.Seq <= *r.AfterSeq
	}
	return e.TimestampMS != nil && *e.TimestampMS < r.At.Add(-time.Minute).UnixMilli()
}

func byBot(e gateway.Entry) bool  { return e.Speaker == "bot" }
func isText(e gateway.Entry) bool { return e.Text != "" }

func endsInText(entries []gateway.Entry) bool {
	return len(entries) > 0 && isText(entries[len(entries)-1])
}

func where(entries []gateway.Entry, keep func(gateway.Entry) bool) []gateway.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e gateway.Entry) bool { return !keep(e) })
}

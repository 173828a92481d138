package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// maxPages bounds a search back through a transcript, at 1000 entries.
const maxPages = 20

// A Page is a stretch of a transcript, oldest first.
type Page struct {
	Entries []Entry
	Next    *int64 // where the page before it ends; nil at the start
}

// Newest returns the page's last entry, or the zero Entry.
func (p Page) Newest() Entry {
	if len(p.Entries) == 0 {
		return Entry{}
	}
	return p.Entries[len(p.Entries)-1]
}

// Read returns a Bot's activity and the messages among its last limit entries,
// or among those before a sequence number.
func (g *Gateway) Read(ctx context.Context, agent Agent, limit int,
	before *int64) (wire.Snapshot, error) {
	s := g.Glance(ctx, agent)
	page, err := g.Tail(ctx, agent.ID, min(limit, wire.MaxEntries), before)
	if err != nil {
		return wire.Snapshot{}, err
	}
	if before == nil {
		s.Needs = Needs(s.Activity, page.Entries)
	}
	return Fit(s, page, before, maxTotalTextBytes), nil
}

// Glance returns a snapshot without messages. Call it before reading the transcript: then
// a Bot that is seen to be idle has already said all that it had to say.
func (g *Gateway) Glance(ctx context.Context, agent Agent) wire.Snapshot {
	activity := agent.Activity
	var other sync.WaitGroup
	other.Go(func() { activity.AsyncTasks = g.count(ctx, "/api/getAsyncTasks", agent.ID, "") })
	activity.Subagents = g.count(ctx, "/api/getSubagents", agent.ID, "running")
	other.Wait()
	return wire.Snapshot{BotID: agent.ID, BotName: agent.Name, Activity: activity}
}

// count counts the rows of a task list that have the wanted status, or all if that is
// empty. It returns nil if the list failed or is odd, which keeps the Bot from being called idle.
func (g *Gateway) count(ctx context.Context, path, botID, wanted string) *int64 {
	r, _ := g.call(ctx, path, map[string]any{"id": botID})
	rows, ok := r.json.([]any)
	if !ok {
		return nil
	}
	var n int64
	for _, row := range rows {
		if status := str(object(row)["status"]); status == "" {
			return nil
		} else if wanted == "" || status == wanted {
			n++
		}
	}
	return &n
}

// Tail returns the limit entries before a sequence number, or the last. It returns
// fewer if that many would be over the size limit.
func (g *Gateway) Tail(ctx context.Context, botID string, limit int, before *int64) (Page, error) {
	args := map[string]any{"id": botID, "limit": limit}
	if before != nil {
		args["beforeSeq"] = *before
	}
	r, err := g.call(ctx, "/api/getAgentTranscriptTail", args)
	switch tooLarge := wire.HasCode(err, wire.CodeOutputLimit); {
	case tooLarge && limit > 1:
		return g.Tail(ctx, botID, limit/2, before)
	case tooLarge && before != nil && *before > 0: // one entry is, so name it and step over it
		unread := Entry{Message: wire.Message{Speaker: "bot"}, Unknown: "oversized-entry"}
		return Page{Entries: []Entry{unread}, Next: new(*before - 1)}, nil
	}
	items, ok := list(r.json, "entries")
	p := Page{Next: whole(r.field("nextBeforeSeq"))}
	// A cursor that does not move back would have a reader page for ever.
	movesBack := p.Next == nil || precedes(*p.Next, before)
	if err := r.require(ok && len(items) <= limit && movesBack, err); err != nil {
		return Page{}, err
	}
	for _, item := range items {
		if e, ok := g.parseEntry(botID, object(item)); ok {
			p.Entries = append(p.Entries, e)
		}
	}
	return p, nil
}

// precedes reports whether seq is a valid cursor that lies further back than before.
func precedes(seq int64, before *int64) bool {
	return seq <= wire.MaxUint && (before == nil || seq < *before)
}

// Extend adds older entries to p until one is far enough back, and reports
// whether it got there, or to the start.
func (g *Gateway) Extend(ctx context.Context, botID string, p *Page,
	farEnough func(Entry) bool) (bool, error) {
	for range maxPages {
		if p.Next == nil || slices.ContainsFunc(p.Entries, farEnough) {
			return true, nil
		}
		older, err := g.Tail(ctx, botID, wire.MaxEntries, p.Next)
		if err != nil {
			return false, err
		}
		p.Entries, p.Next = append(older.Entries, p.Entries...), older.Next
	}
	return false, nil
}

// A rest cursor is the sequence number after a message (0 if unknown), the
// bytes of it already read, and a hash that finds it and ties it to its Bot.
const restForm = wire.RestPrefix + "%d.%d.%s"

func restCursor(botID string, e Entry, offset int) string {
	var before int64
	if e.Seq != nil {
		before = *e.Seq + 1
	}
	return fmt.Sprintf(restForm, before, offset, shortHash(botID, e.Text))
}

// ReadRest returns the next piece of a message that was cut.
func (g *Gateway) ReadRest(ctx context.Context, agent Agent, cursor string) (wire.Snapshot, error) {
	gone := misconfigured("The cursor is damaged or another Bot's, or its message has changed or is over 1000 entries back. Read the Bot again.")
	var from, offset int64
	var hash string
	_, err := fmt.Sscanf(cursor, restForm, &from, &offset, &hash)
	if err != nil || from < 0 || offset < 0 {
		return wire.Snapshot{}, gone
	}
	var before *int64
	if from > 0 {
		before = &from
	}
	// The hash does not cover the offset, so check that excerpt could have given it.
	wanted := func(e Entry) bool {
		return offset < int64(len(e.Text)) && utf8.RuneStart(e.Text[offset]) &&
			plain.Trim(e.Text[offset:]) != "" && shortHash(agent.ID, e.Text) == hash
	}
	s := g.Glance(ctx, agent)
	page, err := g.Tail(ctx, agent.ID, 1, before)
	if err == nil {
		_, err = g.Extend(ctx, agent.ID, &page, wanted)
	}
	i := slices.IndexFunc(page.Entries, wanted)
	if err != nil {
		return s, err
	} else if i < 0 {
		return s, gone
	}
	piece := excerpt(agent.ID, page.Entries[i], int(offset), wire.MaxTextBytes)
	s.Messages, s.Truncated = []wire.Message{piece}, piece.RestCursor != ""
	return s, nil
}

// maxTotalTextBytes is shared by the messages of one snapshot, newest first.
const maxTotalTextBytes = 49152

// Fit fills s with as many of p's messages as the limits of the protocol and
// left bytes of text allow. When it drops any, it moves the cursor so that the
// next page has them.
func Fit(s wire.Snapshot, p Page, before *int64, left int) wire.Snapshot {
	s.NonText = NonText(p.Entries)
	hasNoText := func(e Entry) bool { return e.Text == "" }
	entries := slices.DeleteFunc(slices.Clone(p.Entries), hasNoText)
	s.Messages, s.NextBeforeSequence = []wire.Message{}, p.Next
	for _, e := range slices.Backward(entries) {
		m := excerpt(s.BotID, e, 0, min(left, wire.MaxTextBytes))
		if len(s.Messages) == wire.MaxEntries {
			m.Text = ""
		}
		s.Truncated = s.Truncated || m.Text != e.Text
		if m.Text == "" {
			break
		}
		s.Messages, left = slices.Insert(s.Messages, 0, m), left-len(m.Text)
		if m.Text != cut(e.Text, wire.MaxTextBytes) {
			break
		}
	}

	// resume points the cursor at the oldest kept message that has a sequence.
	resume := func() bool {
		for _, e := range entries[len(entries)-len(s.Messages):] {
			if e.Seq != nil && precedes(*e.Seq, before) {
				s.NextBeforeSequence = e.Seq
				return true
			}
		}
		return false
	}
	if len(s.Messages) < len(entries) {
		resume()
	}
	// Escaping can double the size of a text, so the JSON has its own limit.
	for len(s.Messages) > 0 && len(plain.Marshal(s.Classic())) > wire.MaxSnapshotBytes {
		dropped := entries[len(entries)-len(s.Messages)]
		s.Messages, s.Truncated = s.Messages[1:], true
		if !resume() && dropped.Seq != nil && precedes(*dropped.Seq+1, before) {
			s.NextBeforeSequence = new(*dropped.Seq + 1)
		}
	}
	return s
}

// NonText names the files and the unknown kinds among entries. Each list stops at 20
// names, with an ellipsis if there were more.
func NonText(entries []Entry) (named wire.NonText) {
	for _, e := range entries {
		named.Attachments = append(named.Attachments, e.Attachments...)
		if e.Unknown != "" && !slices.Contains(named.UnknownKinds, e.Unknown) {
			named.UnknownKinds = append(named.UnknownKinds, e.Unknown)
		}
	}
	for _, names := range []*[]string{&named.Attachments, &named.UnknownKinds} {
		if len(*names) > 20 {
			*names = append((*names)[:20], ellipsis)
		}
	}
	return named
}

const ellipsis = "…"

// excerpt returns at most limit bytes of e's text from offset on, and a cursor
// for any rest.
func excerpt(botID string, e Entry, offset, limit int) wire.Message {
	m := e.Message
	if m.Text = cut(e.Text[offset:], limit); m.Text != e.Text[offset:] && m.Text != "" {
		if end := offset + len(m.Text) - len(ellipsis); plain.Trim(e.Text[end:]) != "" {
			m.RestCursor = restCursor(botID, e, end)
		}
	}
	return m
}

// cut shortens text to limit bytes, ellipsis included. It returns "" if not
// one character fits.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	kept := strings.ToValidUTF8(text[:max(limit-len(ellipsis), 0)], "")
	if kept == "" {
		return ""
	}
	return kept + ellipsis
}

package gateway

import (
	"cmp"
	"context"
	"sync"
	"unicode/utf16"

	"codex-grok-mcp/bridge/internal/wire"
)

// An entry is the whole text of a transcript entry, cleaned and masked.
type entry struct {
	wire.Message
	seq *int64
}

// A page is a stretch of a transcript, oldest first.
type page struct {
	entries []entry
	next    *int64 // where the page before it ends
}

// Read returns a Bot's activity and the messages among its last limit entries,
// or among those before a sequence number.
func (g *Gateway) Read(ctx context.Context, agent Agent, limit int, before *int64) (wire.Snapshot, error) {
	activity := wire.Activity{IsRunning: agent.IsRunning, IsComposing: agent.IsComposing, AwaitingUser: agent.AwaitingUser}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var counts sync.WaitGroup
	counts.Go(func() {
		activity.AsyncTasks = g.count(ctx, "/api/getAsyncTasks", agent.ID, func(string) bool { return true })
	})
	counts.Go(func() {
		activity.Subagents = g.count(ctx, "/api/getSubagents", agent.ID, func(status string) bool { return status == "running" })
	})
	tail, err := g.tail(ctx, agent.ID, min(limit, wire.MaxEntries), before)
	if err != nil {
		return wire.Snapshot{}, err
	}
	counts.Wait()
	return fit(wire.Snapshot{BotID: agent.ID, Activity: activity}, tail, before), nil
}

// count counts the active rows of a task list. It returns nil if the list
// failed or is odd, which keeps the Bot from being called idle.
func (g *Gateway) count(ctx context.Context, path, botID string, active func(status string) bool) *int64 {
	var n int64
	_, err := g.call(ctx, path, map[string]any{"id": botID}, func(body any) bool {
		rows, ok := body.([]any)
		for _, row := range rows {
			status := str(object(row)["status"])
			ok = ok && status != ""
			if active(status) {
				n++
			}
		}
		return ok
	})
	if err != nil {
		return nil
	}
	return &n
}

func (g *Gateway) tail(ctx context.Context, botID string, limit int, before *int64) (page, error) {
	args := map[string]any{"id": botID, "limit": limit}
	if before != nil {
		args["beforeSeq"] = *before
	}
	var p page
	_, err := g.call(ctx, "/api/getAgentTranscriptTail", args, func(body any) bool {
		items, ok := list(body, "entries")
		p.next = whole(object(body)["nextBeforeSeq"])
		// A cursor that does not move back would have a reader page for ever.
		if !ok || len(items) > limit || p.next != nil && !precedes(*p.next, before) {
			return false
		}
		for _, item := range items {
			if e, ok := g.parseEntry(botID, object(item)); ok {
				p.entries = append(p.entries, e)
			}
		}
		return true
	})
	return p, err
}

// precedes reports whether seq can be the cursor after the page at before.
func precedes(seq int64, before *int64) bool {
	return seq <= wire.MaxUint && (before == nil || seq < *before)
}

// parseEntry reads an entry, or a wrapper around one. It reports false for
// anything but finished text.
func (g *Gateway) parseEntry(botID string, item map[string]any) (entry, bool) {
	fields := object(item["entry"])
	if fields == nil {
		fields = item
	}
	var text string
	switch kind, named := fields["kind"].(string); {
	case item["streaming"] == true || fields["streaming"] == true:
	case (!named || kind == "message") && (fields["role"] == "user" || fields["role"] == "assistant"):
		text = str(fields["content"])
	case kind == "send-message" && object(fields["message"])["type"] == "text":
		text = str(object(fields["message"])["content"])
	}
	text = g.mask(wire.CleanText(text))
	return entry{
		Message: wire.Message{Speaker: speaker(botID, fields), Text: text, TimestampMS: cmp.Or(whole(fields["timestampMs"]), whole(item["timestampMs"]))},
		seq:     cmp.Or(whole(item["seq"]), whole(fields["seq"])),
	}, wire.Trim(text) != ""
}

func speaker(botID string, fields map[string]any) string {
	author, fromAgent, fromUser := fields["author"], fields["fromAgent"], fields["fromUser"]
	switch {
	case cmp.Or(actorID(author), actorID(fromAgent), actorID(fromUser)) == botID:
		return "bot"
	case isActor(author) || isActor(fromAgent):
		return "peer"
	case actorID(fromUser) != "" || fields["role"] == "user":
		return "user"
	}
	return "bot"
}

func isActor(v any) bool {
	_, isString := v.(string)
	return isString || object(v) != nil
}

func actorID(v any) string {
	id := cmp.Or(str(v), str(object(v)["id"]))
	if len(utf16.Encode([]rune(id))) > wire.MaxIDChars {
		return ""
	}
	return id
}

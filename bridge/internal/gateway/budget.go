package gateway

import (
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/wire"
)

// maxTotalTextBytes is shared by the messages of one snapshot, newest first.
const maxTotalTextBytes = 49152

// fit fills s with as much of p as the limits of the protocol allow. When it
// drops messages, it moves the cursor so that the next page has them.
func fit(s wire.Snapshot, p page, before *int64) wire.Snapshot {
	s.Messages, s.NextBeforeSequence = []wire.Message{}, p.next
	left := maxTotalTextBytes
	for _, e := range slices.Backward(p.entries) {
		capped := cut(e.Text, wire.MaxTextBytes)
		text := cut(capped, left)
		s.Truncated = s.Truncated || text != e.Text
		if text == "" {
			break
		}
		e.Text, left = text, left-len(text)
		s.Messages = slices.Insert(s.Messages, 0, e.Message)
		if text != capped {
			break
		}
	}

	// resume points the cursor at the oldest kept message that has a sequence.
	resume := func() bool {
		for _, e := range p.entries[len(p.entries)-len(s.Messages):] {
			if e.seq != nil && precedes(*e.seq, before) {
				s.NextBeforeSequence = e.seq
				return true
			}
		}
		return false
	}
	if len(s.Messages) < len(p.entries) {
		resume()
	}
	// Escaping can double the size of a text, so the JSON has its own limit.
	for len(s.Messages) > 0 && len(wire.Marshal(s)) > wire.MaxSnapshotBytes {
		dropped := p.entries[len(p.entries)-len(s.Messages)]
		s.Messages, s.Truncated = s.Messages[1:], true
		if !resume() && dropped.seq != nil && precedes(*dropped.seq+1, before) {
			s.NextBeforeSequence = new(*dropped.seq + 1)
		}
	}
	return s
}

// cut shortens text to limit bytes, ellipsis included. It returns "" if not
// one character fits.
func cut(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	kept := strings.ToValidUTF8(text[:max(limit-len(ellipsis), 0)], "")
	if kept == "" {
		return ""
	}
	return kept + ellipsis
}

package gateway

import (
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// maxTotalTextBytes is shared by the messages of one snapshot, newest first.
const maxTotalTextBytes = 49152

// Fit fills s with as many of p's messages as the limits of the protocol and
// left bytes of text allow. When it drops any, it moves the cursor so that the
// next page has them.
func Fit(s wire.Snapshot, p Page, before *int64, left int) wire.Snapshot {
	s.NonText = NonText(p.Entries)
	entries := slices.DeleteFunc(slices.Clone(p.Entries), func(e Entry) bool { return e.Text == "" })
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

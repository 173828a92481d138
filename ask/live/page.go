package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

const (
	maxPageMessages = 40
	// These are bytes of JSON. What is cut can be read by its rest_cursor.
	maxMessageText = 4000
	maxToolText    = 800
	// messageOverhead covers a Message's fields other than its text.
	messageOverhead = 100
)

// A Message is one thing said or done in a session.
type Message struct {
	Role       string `json:"role" enum:"user,grok,tool_call,tool_result"`
	Text       string `json:"text"`
	RestCursor string `json:"rest_cursor,omitzero"`
}

// A cursor is "END", for the messages before that index in the log, or "END.SKIP",
// for the last of those from that byte of its masked text.
type cursor struct{ end, skip int }

var errBadCursor = model.Fail(model.CodeInvalidInput, "The cursor is not one of this session's. Use a next_cursor or rest_cursor from reading it.")

// parseCursor returns the zero cursor for "", which means the end of the log.
func parseCursor(text string) (cursor, error) {
	if text == "" {
		return cursor{}, nil
	}
	first, second, _ := strings.Cut(text, ".")
	end, endErr := strconv.Atoi("0" + first)
	skip, skipErr := strconv.Atoi("0" + second)
	if endErr != nil || skipErr != nil || end == 0 {
		return cursor{}, errBadCursor
	}
	return cursor{end, skip}, nil
}

// A logMessage is a message before it is masked.
type logMessage struct {
	role, text string
	end        int // the index after its last entry
}

// messageOf returns no role for an entry that a reader does not need.
func messageOf(index int, u update) logMessage {
	m := logMessage{text: string(u.Content), end: index + 1}
	switch {
	case u.Kind == "user_message_chunk":
		m.role = "user"
	case u.Kind == "agent_message_chunk":
		m.role = "grok"
	case u.Kind == "tool_call":
		var input any
		json.Unmarshal(u.RawInput, &input) // there may be none
		m.role, m.text = "tool_call", u.Title+describeInput("input", input)
	case u.isToolResult():
		m.role, m.text = "tool_result", u.Status+"\n"+m.text
	case u.Kind == kindTooLarge:
		m.role, m.text = "tool_result", "(An entry of over 4 MiB was not read.)"
	}
	return m
}

// A page collects messages, newest first, until it is full.
type page struct {
	messages []Message
	room     int // in bytes of JSON
	skip     int
	next     string
}

// readPage returns the messages at a cursor, oldest first, and the cursor of those before.
func (s *session) readPage(ctx context.Context, c cursor, room int) ([]Message, string, error) {
	length, err := s.logLength(ctx)
	if err != nil {
		return nil, "", err
	}
	if c.end > length {
		return nil, "", errBadCursor
	}
	c.end = cmp.Or(c.end, length)
	after, err := s.textAfter(ctx, c.end, length)
	if err != nil {
		return nil, "", err
	}
	p := page{messages: []Message{}, room: room, skip: c.skip}
	// The log can hold Grok's text in pieces, with a secret split between two. So a
	// message is held back until the entry before it shows that it is whole.
	var held logMessage
	addHeld := func() bool {
		if held.role == "" {
			return true
		}
		held, after = after.complete(held), continuation{}
		return p.add(held)
	}
	err = s.scanLogBack(ctx, c.end, func(index int, u update) bool {
		switch m := messageOf(index, u); {
		case m.role == "grok" && held.role == "grok" && len(held.text) < maxFrame:
			held.text = m.text + held.text
		case m.role != "" || u.Kind == "turn_completed":
			hasRoom := addHeld()
			if held = m; m.role == "" {
				after = continuation{} // the page ends with a finished turn
			}
			return hasRoom
		}
		return true
	})
	if p.next == "" {
		addHeld()
	}
	slices.Reverse(p.messages)
	return p.messages, p.next, err
}

// A continuation is the text of Grok's that directly follows a page. A page can end
// in the middle of a message, and the first half of a secret would not be masked.
type continuation struct {
	text        string
	isStreaming bool // more may come
}

func (s *session) textAfter(ctx context.Context, end, logLength int) (after continuation, err error) {
	after.isStreaming = !s.isIdle()
	if end < logLength {
		_, err = s.scanLog(ctx, end, func(index int, u update) bool {
			m := messageOf(index, u)
			if m.role == "grok" {
				after.text += m.text
			} else if m.role != "" || u.Kind == "turn_completed" {
				after.isStreaming = false
				return false
			}
			return len(after.text) < maxFrame
		})
	}
	return after, err
}

// complete extends a page's last message, and withholds a line that is still being written.
func (c continuation) complete(m logMessage) logMessage {
	if m.role != "grok" {
		return m
	}
	if m.text += c.text; c.isStreaming {
		if m.text = m.text[:strings.LastIndexByte(m.text, '\n')+1]; m.text == "" {
			return logMessage{}
		}
	}
	return m
}

// add reports false if the page is full without the message.
func (p *page) add(m logMessage) bool {
	if m.role == "" {
		return true
	}
	limit := maxMessageText
	if p.skip > 0 {
		limit = p.room
	} else if strings.HasPrefix(m.role, "tool_") {
		limit = maxToolText
	}
	isFull := len(p.messages) == maxPageMessages || p.skip > 0 || p.room < min(limit, 6*len(m.text))+messageOverhead
	if isFull && len(p.messages) > 0 {
		p.next = strconv.Itoa(m.end)
		return false
	}
	text := mask(m.text)
	text = text[min(p.skip, len(text)):]
	shown := Message{Role: m.role, Text: fit(text, min(limit, p.room-messageOverhead))}
	if len(shown.Text) < len(text) {
		shown.RestCursor = fmt.Sprintf("%d.%d", m.end, p.skip+len(shown.Text))
	}
	p.messages = append(p.messages, shown)
	p.room -= jsonSize(shown) + len(",")
	return true
}

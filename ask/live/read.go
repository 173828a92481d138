package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// Limits in bytes of JSON. Messages get whatever the other fields leave of maxResult.
const (
	maxResult    = 28_000
	maxDecisions = 14_000
	maxLabel     = 300 // a title, a directory or a queued message
	maxID        = 128
)

// maxListed bounds each short list: a result's queue, receipts and decisions, and the messages
// that make up an answer.
const maxListed = 8

// A Summary names a supervised session.
type Summary struct {
	SessionID string `json:"session_id"`
	Directory string `json:"directory"`
	Title     string `json:"title"`
	// Activity is idle, working or needs_input; or unreachable, with a Problem.
	Activity string `json:"activity"`
	Problem  string `json:"problem,omitzero"`
}

func (s listedSession) summary() Summary {
	return Summary{
		SessionID: s.ID,
		Directory: truncate(printable(s.Dir), maxLabel),
		Title:     showText(s.Title, maxLabel),
		Activity:  showID(s.Activity),
	}
}

// showID prepares an id or a state for a caller. It does not mask, because a random id would
// be taken for a secret.
func showID(text string) string { return truncate(printable(text), maxID) }

// List returns the session that each supervised terminal has open.
func List(ctx context.Context, stateDir string) []Summary {
	all := []Summary{}
	for _, t := range terminals(stateDir) {
		id := t.sessionID()
		if id == "" || jsonSize(all) > maxResult {
			continue
		}
		if listed, err := t.lookUp(ctx, id); err != nil {
			all = append(all, Summary{SessionID: id, Activity: "unreachable", Problem: err.Error()})
		} else {
			all = append(all, listed.summary())
		}
	}
	return all
}

// A View is a session's state and one page of its messages.
type View struct {
	Summary
	RunID       string    `json:"run_id,omitzero"`
	Queue       []queued  `json:"queue"`
	QueueLength int       `json:"queue_length"`
	Receipts    []Receipt `json:"receipts"`
	Waiting
	Messages   []Message `json:"messages"`
	NextCursor string    `json:"next_cursor,omitzero"`
}

type queued struct {
	RunID string `json:"run_id"`
	Ours  bool   `json:"ours"`
	Text  string `json:"text"`
}

// Read returns the state of the session id, and a page of its messages. It first waits, for at
// most wait, until the session is idle or needs input. cursor is empty for the newest messages,
// or else a NextCursor or RestCursor from an earlier call.
func Read(ctx context.Context, stateDir, id, cursor string, wait time.Duration) (View, error) {
	at, err := parseCursor(cursor)
	if err != nil {
		return View{}, err
	}
	s, err := attach(ctx, stateDir, id)
	if err != nil {
		return View{}, err
	}
	defer s.close()
	if err := s.fetchRequests(ctx); err != nil {
		return View{}, err
	}
	if err := s.awaitIdleOrInput(ctx, wait); err != nil {
		return View{}, err
	}
	receipts, err := s.recentReceipts(ctx, storeIn(stateDir))
	if err != nil {
		return View{}, err
	}
	v := s.view(receipts)
	v.Messages, v.NextCursor, err = s.readPage(ctx, at, maxResult-jsonSize(v))
	return v, err
}

func (s *session) awaitIdleOrInput(ctx context.Context, wait time.Duration) error {
	_, err := s.watch(ctx, wait, func() bool { return s.isIdle() || len(s.requests) > 0 })
	if err == nil && s.isIdle() {
		_, err = s.awaitLog(ctx)
	}
	return err
}

func (s *session) view(receipts []Receipt) View {
	v := View{
		Summary:     s.summary(),
		RunID:       showID(s.runID),
		Queue:       []queued{},
		QueueLength: len(s.queue),
		Receipts:    receipts,
		Waiting:     s.waiting(),
	}
	switch {
	case len(s.requests) > 0:
		v.Activity = "needs_input"
	case s.isIdle():
		v.Activity = "idle"
	default:
		v.Activity = "working"
	}
	for _, e := range s.queue[:min(len(s.queue), maxListed)] {
		v.Queue = append(v.Queue, queued{
			RunID: showID(e.ID),
			Ours:  e.Owner == clientName,
			Text:  showText(e.Text, maxLabel),
		})
	}
	return v
}

const (
	maxPageMessages = 40
	// maxMessageText and maxToolText are in bytes of JSON. RestCursor reads what they cut off.
	maxMessageText = 4000
	maxToolText    = 800
	// messageOverhead covers a Message's fields other than its text.
	messageOverhead = 100
)

// A Message is one thing said or done in a session.
type Message struct {
	Role string `json:"role" enum:"user,grok,tool_call,tool_result"`
	Text string `json:"text"`
	// RestCursor is set if Text was cut. Pass it to Read for the rest.
	RestCursor string `json:"rest_cursor,omitzero"`
}

// A cursor is a place in a session's log. The form "END" means the messages before the index
// END. The form "END.SKIP" means only the last of those, from byte SKIP of its masked text.
type cursor struct{ end, skip int }

var errBadCursor = model.Fail(model.CodeInvalidInput,
	"The cursor is not one of this session's. Use a next_cursor or rest_cursor from reading it.")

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

// messageOf turns a log entry into a message. Its role is empty if the entry is not shown.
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
	room     int    // bytes of JSON that are left
	skip     int    // the cursor's
	next     string // the cursor of the older messages, once the page is full
}

// readPage returns the messages at a cursor, oldest first, and the cursor of the older ones.
//
// Part of a secret does not look like one, so a message is masked only when it is whole. But
// the log holds Grok's text in pieces, and a cursor can fall between two. readPage therefore
// scans backwards, and holds each message until the entry before it shows where it starts. The
// newest message is completed with the text that follows the cursor.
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

// A continuation is the text that Grok wrote directly after a page's end, which belongs to the
// page's last message.
type continuation struct {
	text        string
	isStreaming bool // more may come
}

func (s *session) textAfter(ctx context.Context, end, logLength int) (continuation, error) {
	var after continuation
	var err error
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

// complete appends the continuation to a page's last message. It withholds a line that is still
// being written, since that may end in part of a secret.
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

// add masks a message and adds as much as fits. It returns false if the page is already full.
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
	const worstEscape = len(`\u0000`)
	mayNotFit := p.room < min(limit, worstEscape*len(m.text))+messageOverhead
	isFull := len(p.messages) == maxPageMessages || p.skip > 0 || mayNotFit
	if isFull && len(p.messages) > 0 {
		p.next = strconv.Itoa(m.end)
		return false
	}
	text := mask(m.text)
	text = text[min(p.skip, len(text)):]
	shown := Message{Role: m.role, Text: truncate(text, min(limit, p.room-messageOverhead))}
	if len(shown.Text) < len(text) {
		shown.RestCursor = fmt.Sprintf("%d.%d", m.end, p.skip+len(shown.Text))
	}
	p.messages = append(p.messages, shown)
	p.room -= jsonSize(shown) + len(",")
	return true
}

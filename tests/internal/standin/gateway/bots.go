package gateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A Bot is a Bot or a group room. With only an id and a name, it is idle.
type Bot struct {
	ID, Name string
	Group    bool

	Running, Composing, AwaitingUser bool
	Tasks, Subagents                 int // how many are running
}

type bot struct {
	Bot
	transcript []any // entry i has sequence number i+1

	turn              *Turn
	prompts           map[string]object // the open ones, by entry id
	messages, replies int               // for entry ids
}

// A Delivery is a message that reached a Bot or a room. A repeated nonce is
// delivered again, so that a test sees every duplicate that the bridge sends.
type Delivery struct{ BotID, Text, Nonce string }

// Add puts Bots at the end of the roster.
func (s *Server) Add(bots ...Bot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range bots {
		s.bots = append(s.bots, &bot{Bot: b, prompts: map[string]object{}})
	}
}

// Remove takes a Bot off the roster.
func (s *Server) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bots = slices.DeleteFunc(s.bots, func(b *bot) bool { return b.ID == id })
}

// Update changes a Bot's name or activity. The function must not call s.
func (s *Server) Update(id string, change func(*Bot)) {
	s.with(id, func(b *bot) {
		change(&b.Bot)
		s.announce(b)
	})
}

// AddRawRow lists any JSON value after the Bots.
func (s *Server) AddRawRow(row string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.oddRows = append(s.oddRows, json.RawMessage(row))
}

// Say adds a message from a Bot to its transcript, linked to no turn.
func (s *Server) Say(id, text string) { s.with(id, func(b *bot) { s.say(b, "", text) }) }

// Type adds a message that a person typed in the app. It is not a Delivery.
func (s *Server) Type(id, text string) {
	s.with(id, func(b *bot) { s.hear(b, Delivery{BotID: id, Text: text}) })
}

// AddRawEntry adds any JSON value to a transcript, with no wrapper around it.
func (s *Server) AddRawEntry(id, entry string) {
	s.with(id, func(b *bot) {
		b.transcript = append(b.transcript, json.RawMessage(entry))
		s.emit("transcript", object{"agentId": id})
	})
}

// ClearTranscript empties a transcript, so that its sequence numbers start again.
func (s *Server) ClearTranscript(id string) {
	s.with(id, func(b *bot) { b.transcript, b.messages, b.replies = nil, 0, 0 })
}

// SetReply has Bots answer each delivery with what reply returns, unless that
// is empty. The answer is in the transcript before the send is accepted.
func (s *Server) SetReply(reply func(Delivery) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reply = reply
}

// Deliveries returns every message delivered so far, in order.
func (s *Server) Deliveries() []Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.deliveries)
}

func (s *Server) with(id string, use func(*bot)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.find(id)
	if b == nil {
		panic("the gateway stand-in has no Bot " + id)
	}
	use(b)
}

func (s *Server) find(id string) *bot {
	if i := slices.IndexFunc(s.bots, func(b *bot) bool { return b.ID == id }); i >= 0 {
		return s.bots[i]
	}
	return nil
}

func (s *Server) say(b *bot, link, text string) {
	entry := object{"kind": "send-message", "message": object{"type": "text", "content": text}}
	if s.personality.EntryIDs {
		entry["id"] = b.nextReplyID()
	}
	s.add(b, link, entry)
}

func (b *bot) nextReplyID() string {
	b.replies++
	return fmt.Sprintf("t%ds%d", b.messages, b.replies)
}

func (s *Server) add(b *bot, link string, entry object) {
	entry["timestampMs"] = time.Now().UnixMilli()
	if s.personality.Links && link != "" {
		entry["requestId"] = link
	}
	b.transcript = append(b.transcript, object{"seq": len(b.transcript) + 1, "entry": entry})
	s.emit("transcript", object{"agentId": b.ID, "entry": entry})
}

// announce tells the streams that a Bot's row has changed.
func (s *Server) announce(b *bot) {
	s.emit("agents", object{"type": "agent-upserted", "agent": b.row()})
}

func (b *bot) row() object {
	return object{
		"id": b.ID, "name": b.Name, "isGroup": b.Group,
		"isRunning": b.Running, "isComposingMessage": b.Composing, "awaitingUserResponse": b.AwaitingUser,
	}
}

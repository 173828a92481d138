package gateway

import (
	"encoding/json"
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
}

// A Delivery is a message that reached a Bot or a room. A repeated nonce is
// delivered again, so that a test sees every duplicate that the bridge sends.
type Delivery struct{ BotID, Text, Nonce string }

// Add puts Bots at the end of the roster.
func (s *Server) Add(bots ...Bot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range bots {
		s.bots = append(s.bots, &bot{Bot: b})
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
	s.with(id, func(b *bot) { change(&b.Bot) })
}

// AddRawRow lists any JSON value after the Bots.
func (s *Server) AddRawRow(row string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.oddRows = append(s.oddRows, json.RawMessage(row))
}

// Say adds a message from a Bot to its transcript.
func (s *Server) Say(id, text string) { s.with(id, func(b *bot) { b.say(text) }) }

// Type adds a message that a person typed in the app. It is not a Delivery.
func (s *Server) Type(id, text string) { s.with(id, func(b *bot) { b.hear(text, "") }) }

// AddRawEntry adds any JSON value to a transcript, with no wrapper around it.
func (s *Server) AddRawEntry(id, entry string) {
	s.with(id, func(b *bot) { b.transcript = append(b.transcript, json.RawMessage(entry)) })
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

func (b *bot) say(text string) {
	b.add(object{"kind": "send-message", "message": object{"type": "text", "content": text}})
}

func (b *bot) hear(text, nonce string) {
	entry := object{"kind": "message", "role": "user", "content": text}
	if nonce != "" {
		entry["clientNonce"] = nonce
	}
	b.add(entry)
}

func (b *bot) add(entry object) {
	entry["timestampMs"] = time.Now().UnixMilli()
	b.transcript = append(b.transcript, object{"seq": len(b.transcript) + 1, "entry": entry})
}

package gateway

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Turn is a Bot's work on one message, delivered or typed. The Bot looks idle
// until Start. The next message or an interrupt aborts the turn, and once it is
// over its methods do nothing.
type Turn struct {
	Delivery // with no Nonce if a person typed it

	server  *Server
	bot     *bot
	link    string
	started bool
	over    chan struct{}
}

// SetScript has script play each later turn, in a goroutine of its own. The
// turn settles when it returns.
func (s *Server) SetScript(script func(*Turn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Turn returns a Bot's latest turn, or nil, for a test to play step by step.
func (s *Server) Turn(id string) (latest *Turn) {
	s.with(id, func(b *bot) { latest = b.turn })
	return latest
}

// Start shows the Bot as running.
func (t *Turn) Start() {
	t.step(func() {
		t.started, t.bot.Running = true, true
		t.server.announce(t.bot)
	})
}

// Say adds a reply.
func (t *Turn) Say(text string) { t.step(func() { t.server.say(t.bot, t.link, text) }) }

// Add adds an entry of any kind, with the turn's link and a sequence number.
func (t *Turn) Add(entry map[string]any) {
	t.step(func() { t.server.add(t.bot, t.link, maps.Clone(entry)) })
}

// Ask adds a question, and returns its id. The Bot awaits the user until it is
// answered or another message comes.
func (t *Turn) Ask(prompt string, options ...string) (id string) {
	t.step(func() { id = t.server.ask(t.bot, t.link, prompt, options) })
	return id
}

// RequestApproval adds a prompt that only a person may answer, and returns its id.
func (t *Turn) RequestApproval(kind string) (id string) {
	t.step(func() { id = t.server.prompt(t.bot, t.link, object{"type": kind}) })
	return id
}

// Settle ends the turn.
func (t *Turn) Settle() { t.step(t.end) }

// Over is closed when the turn has settled or been aborted.
func (t *Turn) Over() <-chan struct{} { return t.over }

func (t *Turn) step(do func()) {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	if t.live() {
		do()
	}
}

func (t *Turn) live() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.over:
		return false
	default:
		return true
	}
}

func (t *Turn) end() {
	close(t.over)
	if t.started {
		t.bot.Running = false
		t.server.announce(t.bot)
	}
}

// hear adds a user's message, and begins its turn.
func (s *Server) hear(b *bot, d Delivery) (entryID string) {
	s.skipPrompts(b)
	turn := s.newTurn(b, d)
	entry := object{"kind": "message", "role": "user", "content": d.Text}
	if s.personality.Trims {
		entry["content"] = strings.TrimSpace(d.Text)
	}
	if s.personality.Nonces && d.Nonce != "" {
		entry["clientNonce"] = d.Nonce
	}
	b.messages, b.replies = b.messages+1, 0
	entryID = fmt.Sprintf("t%du", b.messages)
	if s.personality.EntryIDs {
		entry["id"] = entryID
	}
	s.add(b, turn.link, entry)
	return entryID
}

// newTurn needs the lock, which keeps the script waiting until the caller is done.
func (s *Server) newTurn(b *bot, d Delivery) *Turn {
	if b.turn.live() {
		b.turn.end()
	}
	turn := &Turn{Delivery: d, server: s, bot: b, link: "request-" + rand.Text(), over: make(chan struct{})}
	b.turn = turn
	if script := s.script; script != nil {
		go func() {
			script(turn)
			turn.Settle()
		}()
	}
	return turn
}

// Interrupts returns the id of each Bot that was asked to stop, in order.
func (s *Server) Interrupts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.interrupts)
}

func (s *Server) interrupt(b *bot) any {
	s.interrupts = append(s.interrupts, b.ID)
	wasRunning := b.Running
	if b.turn.live() {
		b.turn.end()
	}
	b.Running = false
	s.announce(b)
	return object{"hadActiveRun": wasRunning}
}

package gateway

import "slices"

// The kinds of prompt that only a person may answer.
const (
	ReviewApproval = "auto-review-approval"
	ToolPermission = "local-tool-permission"
	SecretRequest  = "secret-request"
)

// An Answer is one that the gateway took for a prompt.
type Answer struct{ BotID, EntryID, Value string }

// Ask is Turn.Ask outside any turn.
func (s *Server) Ask(id, prompt string, options ...string) (entryID string) {
	s.with(id, func(b *bot) { entryID = s.ask(b, "", prompt, options) })
	return entryID
}

// RequestApproval is Turn.RequestApproval outside any turn.
func (s *Server) RequestApproval(id, kind string) (entryID string) {
	s.with(id, func(b *bot) { entryID = s.prompt(b, "", object{"type": kind}) })
	return entryID
}

// Choose answers a prompt as a person does in the app. It is not an Answer.
func (s *Server) Choose(id, entryID, value string) {
	s.with(id, func(b *bot) { s.closePrompt(b, entryID, "respondedValue", value) })
}

// Answers returns every answer taken so far, in order.
func (s *Server) Answers() []Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.answers)
}

func (s *Server) ask(b *bot, link, prompt string, labels []string) string {
	options := []object{}
	for _, label := range labels {
		options = append(options, object{"label": label})
	}
	return s.prompt(b, link, object{"type": "widget", "widget": object{"prompt": prompt, "options": options}})
}

func (s *Server) prompt(b *bot, link string, message object) string {
	id := b.nextReplyID()
	entry := object{"id": id, "kind": "send-message", "message": message}
	b.prompts[id], b.AwaitingUser = entry, true
	s.add(b, link, entry)
	s.announce(b)
	return id
}

// respond takes an answer to any open prompt, even an approval, so that a test
// sees it if the bridge ever sends one.
func (s *Server) respond(b *bot, a Answer) any {
	open := s.closePrompt(b, a.EntryID, "respondedValue", a.Value)
	if open {
		s.answers = append(s.answers, a)
	}
	return object{"accepted": open}
}

func (s *Server) skipPrompts(b *bot) {
	for id := range b.prompts {
		s.closePrompt(b, id, "widgetSkipped", true)
	}
}

func (s *Server) closePrompt(b *bot, id, field string, value any) bool {
	entry, open := b.prompts[id]
	if !open {
		return false
	}
	delete(b.prompts, id)
	entry[field], b.AwaitingUser = value, len(b.prompts) > 0
	s.emit("transcript", object{"agentId": b.ID, "entry": entry})
	s.announce(b)
	return true
}

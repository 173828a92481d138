package gateway

import (
	"encoding/json"
	"net/http"
	"slices"
)

type object = map[string]any

// arguments holds the fields of every command.
type arguments struct {
	ID          string `json:"id"`
	AgentID     string `json:"agentId"`
	Prompt      string `json:"prompt"`
	ClientNonce string `json:"clientNonce"`
	AccountSlot string `json:"accountSlot"`
	EntryID     string `json:"entryId"`
	Value       string `json:"value"`
	Limit       int    `json:"limit"`
	BeforeSeq   *int   `json:"beforeSeq"`
}

func failure(status int, text string) (int, any) { return status, object{"error": text} }

// answer carries out a request. The value is JSON, or a handler that streams.
func (s *Server) answer(r *http.Request, route string, body []byte) (status int, value any) {
	var args arguments
	switch {
	case r.Header.Get("Origin") != "":
		return failure(http.StatusForbidden, "no browsers")
	case r.Method == http.MethodGet && r.URL.Path == "/health":
		return http.StatusOK, s.health()
	case r.Header.Get("Authorization") != "Bearer "+s.Token():
		return failure(http.StatusUnauthorized, "bad token")
	case !s.offers(route):
		return failure(http.StatusNotFound, "unknown command")
	case r.Method == http.MethodGet && r.URL.Path == "/events":
		return http.StatusOK, http.HandlerFunc(s.serveEvents)
	case r.Method != http.MethodPost || r.URL.Path != "/api/"+route:
		return failure(http.StatusNotFound, "unknown command")
	case json.Unmarshal(body, &args) != nil:
		return failure(http.StatusBadRequest, "bad arguments")
	}
	switch route {
	case List:
		return http.StatusOK, s.roster()
	case Send:
		d := Delivery{BotID: args.AgentID, Text: args.Prompt, Nonce: args.ClientNonce}
		return s.deliver(d, r.Header.Get("Authorization"))
	case Tail:
		return s.about(args.ID, func(b *bot) any { return b.tail(args.Limit, args.BeforeSeq) })
	case Acceptance:
		return s.acceptanceStatus(args)
	case Respond:
		return s.about(args.AgentID, func(b *bot) any { return s.respond(b, Answer{b.ID, args.EntryID, args.Value}) })
	case Interrupt:
		return s.about(args.ID, s.interrupt)
	case Tasks:
		return s.about(args.ID, func(b *bot) any {
			return slices.Repeat([]object{{"kind": "shell", "id": "task", "label": "A task", "status": "running", "startedAtMs": 1}}, b.Tasks)
		})
	case Subagents:
		return s.about(args.ID, func(b *bot) any {
			return slices.Repeat([]object{{"subagentId": "sub", "subagentType": "general", "title": "A subagent", "status": "running", "startedAtMs": 1}}, b.Subagents)
		})
	}
	return failure(http.StatusNotFound, "unknown command")
}

func (s *Server) about(id string, view func(*bot) any) (int, any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.find(id)
	if b == nil {
		return failure(http.StatusInternalServerError, "no such agent")
	}
	encoded, _ := json.Marshal(view(b)) // under the lock, since an answer changes its question's entry
	return http.StatusOK, json.RawMessage(encoded)
}

func (s *Server) health() object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return object{"ok": true, "isBusy": slices.ContainsFunc(s.bots, func(b *bot) bool { return b.Running })}
}

func (s *Server) roster() []any {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := []any{}
	for _, b := range s.bots {
		rows = append(rows, b.row())
	}
	for _, row := range s.oddRows {
		rows = append(rows, row)
	}
	return rows
}

func (s *Server) deliver(d Delivery, authorization string) (int, any) {
	var turn *Turn
	var reply func(Delivery) string
	status, value := s.about(d.BotID, func(b *bot) any {
		if authorization != "Bearer "+s.token { // a Restart has overtaken the request
			return nil
		}
		record := acceptance{Status: s.sendStatus, BotID: b.ID, Nonce: d.Nonce}
		if record.Status == Accepted {
			record.Echo = new(s.hear(b, d))
			s.deliveries, turn, reply = append(s.deliveries, d), b.turn, s.reply
		}
		s.remember(record)
		return object{"accepted": true}
	})
	if status == http.StatusOK && turn == nil {
		return failure(http.StatusInternalServerError, "the prompt was not accepted")
	}
	if reply != nil { // called without the lock, so that it may use s
		if text := reply(d); text != "" {
			s.with(d.BotID, func(b *bot) { s.say(b, turn.link, text) })
		}
	}
	return status, value
}

func (b *bot) tail(limit int, beforeSeq *int) object {
	end := len(b.transcript)
	if beforeSeq != nil {
		end = max(min(end, *beforeSeq-1), 0)
	}
	start := max(end-max(limit, 0), 0)
	page := object{"entries": append([]any{}, b.transcript[start:end]...)}
	if start > 0 {
		page["nextBeforeSeq"] = start + 1
	}
	return page
}

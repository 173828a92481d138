package gateway

import (
	"net/http"
	"slices"
)

// A Personality is the set of optional features that a gateway has. A new
// Server has only Nonces.
type Personality struct {
	Events     bool // the event stream
	Nonces     bool // a delivered message shows its nonce in the transcript
	Links      bool // a message and the replies of its turn share a requestId
	Acceptance bool // the acceptance query
	EntryIDs   bool // messages have ids; questions and approvals always do
	Control    bool // questions can be answered, and runs interrupted
	Trims      bool // a message is stored without the space around it
}

// The most that a gateway is reported to offer, and little.
var (
	Full    = Personality{Events: true, Nonces: true, Links: true, Acceptance: true, EntryIDs: true, Control: true, Trims: true}
	Minimal = Personality{EntryIDs: true, Control: true, Trims: true}
)

// SetPersonality applies to later requests and entries.
func (s *Server) SetPersonality(p Personality) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.personality = p
}

func (s *Server) offers(route string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch route {
	case Events:
		return s.personality.Events
	case Acceptance:
		return s.personality.Acceptance
	case Respond, Interrupt:
		return s.personality.Control
	}
	return true
}

// AcceptancesKept is how many sends the acceptance query remembers at first.
const AcceptancesKept = 256

// What the acceptance query can say of a send that it remembers.
const (
	Accepted = "accepted"
	Pending  = "pending"
	Rejected = "rejected"
)

type acceptance struct {
	Status string  `json:"status"`
	BotID  string  `json:"agentId"`
	Nonce  string  `json:"clientNonce"`
	Echo   *string `json:"echoEntryId"`
}

// SetSendStatus decides what becomes of later sends. Unless it is Accepted, a
// send is remembered with that status, is not delivered, and fails with 500.
func (s *Server) SetSendStatus(status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendStatus = status
}

// SetAcceptance replaces or adds the record of a nonce, and delivers nothing.
func (s *Server) SetAcceptance(botID, nonce, status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remember(acceptance{Status: status, BotID: botID, Nonce: nonce})
}

// KeepAcceptances has the acceptance query remember n sends.
func (s *Server) KeepAcceptances(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = n
}

// ForgetAcceptances drops every record, as enough later sends would.
func (s *Server) ForgetAcceptances() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acceptances, s.forgetful = nil, true
}

// AcceptanceOf returns what the query says of a nonce: Accepted, Pending,
// Rejected, "not-found" or "unknown-durability".
func (s *Server) AcceptanceOf(nonce string) string {
	outcome, record := s.lookUp(nonce)
	if record != nil {
		return record.Status
	}
	return outcome
}

func (s *Server) remember(a acceptance) {
	if a.Nonce == "" {
		return
	}
	s.acceptances = append(slices.DeleteFunc(s.acceptances, func(old acceptance) bool { return old.Nonce == a.Nonce }), a)
	if len(s.acceptances) > s.kept {
		s.acceptances, s.forgetful = s.acceptances[1:], true
	}
}

func (s *Server) lookUp(nonce string) (outcome string, record *acceptance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.acceptances {
		if a.Nonce == nonce {
			return "found", &a
		}
	}
	if s.forgetful {
		return "unknown-durability", nil
	}
	return "not-found", nil
}

func (s *Server) acceptanceStatus(args arguments) (int, any) {
	if args.AccountSlot != "host" || args.ClientNonce == "" {
		return failure(http.StatusBadRequest, "bad arguments")
	}
	outcome, record := s.lookUp(args.ClientNonce)
	if record == nil {
		return http.StatusOK, object{"outcome": outcome}
	}
	return http.StatusOK, object{"outcome": outcome, "record": record}
}

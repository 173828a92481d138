package live

import (
	"context"
	"slices"
	"strings"
	"time"
)

// A message's states, in order of how much is known.
const (
	stateUnknown      = "unknown"       // its sender ended before the leader confirmed it
	stateSubmitted    = "submitted"     // the leader has it, and Grok has not been shown it
	stateNotDelivered = "not_delivered" // its turn ended, or the session stayed idle, without it
	stateWithdrawn    = "withdrawn"
	stateObserved     = "observed" // it is in the conversation
	stateAnswered     = "answered" // and its turn has ended by itself
)

// settleTime is far longer than the log lags behind the stream.
const settleTime = time.Second

// A Receipt says how far a message has come.
type Receipt struct {
	RequestID string    `json:"request_id"`
	Mode      string    `json:"mode" enum:"follow_up,steer"`
	SentAt    time.Time `json:"sent_at"`
	State     string    `json:"state" enum:"unknown,submitted,not_delivered,withdrawn,observed,answered"`
	// StopReason is set once the turn that observed the message has ended.
	StopReason string `json:"stop_reason,omitzero"`
}

func (r Receipt) progress() int {
	rank := slices.Index([]string{stateUnknown, stateSubmitted, stateNotDelivered, stateWithdrawn, stateObserved, stateAnswered}, r.State)
	if r.StopReason != "" {
		rank++
	}
	return rank
}

func (r Receipt) isUnseen() bool { return r.State == stateUnknown || r.State == stateSubmitted }

func (r Receipt) isFinal() bool {
	return r.StopReason != "" || r.State == stateNotDelivered || r.State == stateWithdrawn
}

// A trace follows one message through the log. Only the log shows that a steer was
// delivered, or that the user's settings turned a follow-up into a steer.
type trace struct {
	record
	found, ended bool
	hasPrompt    bool     // the turn being visited has a user's message
	answer       []string // Grok's messages since, unmasked
	isMidMessage bool
	hasDropped   bool // part of the answer was not kept
}

func (t *trace) visit(index int, u update) {
	switch {
	case t.ended || index < t.LogIndex:
	case u.Kind == "turn_completed" && u.PromptID == runIDOf(t.RequestID) && !t.hasPrompt && t.isUnseen():
		// The turn ended before it took its prompt, as when a hook blocks that.
		t.ended, t.State = true, stateNotDelivered
	case u.Kind == "turn_completed" && (t.found || u.PromptID == runIDOf(t.RequestID)):
		t.ended, t.State, t.StopReason = true, stateObserved, identifier(u.StopReason)
		if u.StopReason == "end_turn" {
			t.State = stateAnswered
		}
	case !t.found:
		t.hasPrompt = u.Kind == "user_message_chunk" || t.hasPrompt && u.Kind != "turn_completed"
		// No other message of ours can hold this line: outgoing defuses copies of it.
		t.found = u.Kind == "user_message_chunk" && strings.Contains("\n"+string(u.Content), "\n"+senderLine(t.RequestID))
		if t.found && t.StopReason == "" {
			t.State = stateObserved
		}
	case u.Kind == "agent_message_chunk":
		t.addText(string(u.Content))
	case messageOf(index, u).role != "":
		t.isMidMessage = false
		t.hasDropped = t.hasDropped || u.Kind == kindTooLarge
	}
}

// addText joins the pieces of a message, and keeps only the last few messages.
func (t *trace) addText(text string) {
	if !t.isMidMessage {
		t.answer, t.isMidMessage = append(t.answer, ""), true
	}
	if len(t.answer) > maxListed {
		t.answer, t.hasDropped = slices.Delete(t.answer, 0, 1), true
	}
	if last := &t.answer[len(t.answer)-1]; len(*last) < maxFrame {
		*last += text
	}
}

// A tracer brings traces up to date, reading each entry of the log once.
type tracer struct {
	session *session
	traces  []*trace
	next    int // in the log
}

func (s *session) trace(records ...record) *tracer {
	tr := &tracer{session: s}
	for i, r := range records {
		tr.traces = append(tr.traces, &trace{record: r})
		if i == 0 || r.LogIndex < tr.next {
			tr.next = r.LogIndex
		}
	}
	return tr
}

func (tr *tracer) scan(ctx context.Context) (err error) {
	tr.next, err = tr.session.scanLog(ctx, tr.next, func(index int, u update) (isOpen bool) {
		for _, t := range tr.traces {
			t.visit(index, u)
			isOpen = isOpen || !t.ended
		}
		return isOpen
	})
	return err
}

// update calls a message not delivered only if the session has stayed idle for
// settleTime, and its log still lacks it. That is how a cancel drops a steer.
func (tr *tracer) update(ctx context.Context) error {
	s := tr.session
	turnsEnded := s.turnsEnded
	hasBeenActive := func() bool { return !s.isIdle() || s.turnsEnded != turnsEnded }
	if err := tr.scan(ctx); err != nil || !slices.ContainsFunc(tr.traces, (*trace).isUnseen) || !s.isIdle() {
		return err
	}
	if _, err := s.await(ctx, settleTime, hasBeenActive); err != nil {
		return err
	}
	if hasBeenActive() {
		return tr.scan(ctx)
	}
	if err := s.refresh(ctx); err != nil {
		return err
	}
	if isCurrent, err := s.awaitLog(ctx); !isCurrent {
		return err
	}
	if err := tr.scan(ctx); err != nil || hasBeenActive() {
		return err
	}
	for _, t := range tr.traces {
		if t.isUnseen() {
			t.State = stateNotDelivered
		}
	}
	return nil
}

// recentReceipts returns the session's latest, newest first.
func (s *session) recentReceipts(ctx context.Context, st store) ([]Receipt, error) {
	var records []record
	err := st.locked(ctx, func() (err error) {
		records, err = st.recent(s.ID)
		return err
	})
	tr := s.trace(slices.DeleteFunc(slices.Clone(records), record.isFinal)...)
	if err == nil && len(tr.traces) > 0 {
		err = tr.update(ctx)
	}
	receipts := []Receipt{}
	for _, r := range records {
		if i := slices.IndexFunc(tr.traces, func(t *trace) bool { return t.RequestID == r.RequestID }); i >= 0 {
			r = tr.traces[i].record
			st.advance(ctx, r)
		}
		receipts = append(receipts, r.Receipt)
	}
	return receipts, err
}

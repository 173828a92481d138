package live

import (
	"context"
	"slices"
	"strings"
	"time"
)

// The states of a message. A stored state only ever moves down this list, so later evidence
// from the log can overrule not_delivered, but nothing can undo observed.
//
//	unknown ──▶ submitted ──▶ observed ──▶ answered
//	                ├───▶ not_delivered
//	                └───▶ withdrawn
const (
	stateUnknown      = "unknown"       // the receipt is written, and the leader has not confirmed
	stateSubmitted    = "submitted"     // the leader has it, and Grok has not been shown it
	stateNotDelivered = "not_delivered" // its turn ended, or the session stayed idle, without it
	stateWithdrawn    = "withdrawn"     // Control removed it from the queue
	stateObserved     = "observed"      // it is in the conversation
	stateAnswered     = "answered"      // the turn that observed it has ended normally
)

// logLagLimit is how long the log is given to catch up with the stream. It needs far less.
const logLagLimit = time.Second

// A Receipt says how far a message has come.
type Receipt struct {
	RequestID string    `json:"request_id"`
	Mode      string    `json:"mode" enum:"follow_up,steer"`
	SentAt    time.Time `json:"sent_at"`
	State     string    `json:"state" enum:"unknown,submitted,not_delivered,withdrawn,observed,answered"`
	// StopReason is set once the turn that observed the message has ended.
	StopReason string `json:"stop_reason,omitzero"`
}

// progress ranks a receipt by how much is known, so that store.advance never goes backwards.
func (r Receipt) progress() int {
	rank := slices.Index([]string{
		stateUnknown, stateSubmitted, stateNotDelivered, stateWithdrawn, stateObserved,
		stateAnswered,
	}, r.State)
	if r.StopReason != "" {
		rank++
	}
	return rank
}

// isPending reports whether the message may still appear in the conversation.
func (r Receipt) isPending() bool { return r.State == stateUnknown || r.State == stateSubmitted }

func (r Receipt) isFinal() bool {
	return r.StopReason != "" || r.State == stateNotDelivered || r.State == stateWithdrawn
}

// A trace follows one message through the log. The log is used, and not the stream, because
// only the log shows that a steer was delivered, or that the user's settings turned a
// follow-up into a steer.
//
// A trace starts at the record's LogIndex, and looks for a user's message that has its
// senderLine. From there it collects Grok's text as the answer, until a turn ends.
type trace struct {
	record
	found        bool     // the message has been seen in the log
	ended        bool     // its turn has ended, so later entries do not matter
	hasPrompt    bool     // the turn being visited has a user's message
	answer       []string // Grok's messages since ours, unmasked
	isMidMessage bool     // the next piece of text continues the last of answer
	hasDropped   bool     // part of the answer was not kept
}

func (t *trace) visit(index int, u update) {
	endsTurn := u.Kind == "turn_completed"
	endsOwnTurn := endsTurn && u.PromptID == runIDOf(t.RequestID)
	switch {
	case t.ended || index < t.LogIndex:
	case endsOwnTurn && !t.hasPrompt && t.isPending():
		// The turn ended without taking its prompt, as when one of the user's hooks blocks it.
		t.ended, t.State = true, stateNotDelivered
	case endsOwnTurn || endsTurn && t.found:
		t.ended, t.State, t.StopReason = true, stateObserved, showID(u.StopReason)
		if u.StopReason == "end_turn" {
			t.State = stateAnswered
		}
	case !t.found:
		isFromUser := u.Kind == "user_message_chunk"
		t.hasPrompt = isFromUser || t.hasPrompt && !endsTurn
		// No other message of ours can hold this line, because prepareOutgoing alters any copy.
		t.found = isFromUser &&
			strings.Contains("\n"+string(u.Content), "\n"+senderLine(t.RequestID))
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
	next    int // the index of the first entry that has not been read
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

// update reads the new entries of the log, and decides whether any message was lost.
//
// A cancel drops a waiting steer without a trace, so loss can only be inferred. A message is
// declared not delivered only if the session stays idle for logLagLimit, the leader confirms
// that it is idle, the log has caught up, and the message is still not in it.
func (tr *tracer) update(ctx context.Context) error {
	s := tr.session
	turnsEnded := s.turnsEnded
	hasBeenActive := func() bool { return !s.isIdle() || s.turnsEnded != turnsEnded }
	if err := tr.scan(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(tr.traces, (*trace).isPending) || !s.isIdle() {
		return nil
	}
	if _, err := s.await(ctx, logLagLimit, hasBeenActive); err != nil {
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
		if t.isPending() {
			t.State = stateNotDelivered
		}
	}
	return nil
}

// recentReceipts brings the session's latest receipts up to date, and returns them newest first.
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
		i := slices.IndexFunc(tr.traces, func(t *trace) bool { return t.RequestID == r.RequestID })
		if i >= 0 {
			r = tr.traces[i].record
			st.advance(ctx, r)
		}
		receipts = append(receipts, r.Receipt)
	}
	return receipts, err
}

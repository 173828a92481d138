package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// maxAnswer bounds Sent.Answer, in bytes of JSON. It leaves room in a result for maxDecisions.
const maxAnswer = 13_000

// A SendRequest is a message for a session.
type SendRequest struct {
	SessionID string
	Text      string
	Mode      string // follow_up, the default, or steer
	RequestID string // makes a repeated call safe; generated if empty
}

// Sent is what has become of a message.
type Sent struct {
	Receipt
	// Repeated is true if the request id had already been used, so this call sent nothing.
	Repeated bool `json:"repeated"`
	// RunID names the message while it is in the queue.
	RunID string `json:"run_id,omitzero"`
	// Answer is what Grok said after the message, masked. It is set once State is "answered".
	Answer string `json:"answer,omitzero"`
	// AnswerCut is true if Answer is not all that Grok said.
	AnswerCut bool `json:"answer_cut,omitzero"`
	Waiting
}

// newRequestID returns a random id. It is short, because the user sees it and a long random
// text would be masked.
func newRequestID() string { return strings.ToLower(rand.Text()[:12]) }

// runIDOf returns the id of a message's turn. The prefix keeps a caller from choosing the id
// of one of the user's own prompts.
func runIDOf(requestID string) string { return runIDPrefix + requestID }

const runIDPrefix = "codex-"

func isRequestID(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return len(id) <= 64 && strings.Trim(id, allowed) == ""
}

// Send delivers a message to a session. It then waits, for at most wait, until the message's
// turn ends or the session needs input.
//
// A message is delivered at most once. Repeating a call with the same RequestID, from any
// process, sends nothing and reports on the first message. Reusing the id for a different
// message is an error.
func Send(ctx context.Context, stateDir string, req SendRequest, wait time.Duration) (Sent, error) {
	req.Mode = cmp.Or(req.Mode, "follow_up")
	req.RequestID = cmp.Or(req.RequestID, newRequestID())
	if !isRequestID(req.RequestID) {
		return Sent{}, model.Fail(model.CodeInvalidInput,
			"A request_id is up to 64 letters, digits, dots, hyphens and underscores. "+
				"Nothing was sent.")
	}
	text, err := prepareOutgoing(req.RequestID, req.Text)
	if err != nil {
		return Sent{}, err
	}
	s, err := attach(ctx, stateDir, req.SessionID)
	if err != nil {
		return Sent{}, fmt.Errorf("%w This call sent nothing.", err)
	}
	defer s.close()

	st := storeIn(stateDir)
	r := record{Version: recordVersion, SessionID: s.ID, Digest: digest(s.ID, req.Mode, req.Text)}
	r.Receipt = Receipt{RequestID: req.RequestID, Mode: req.Mode, State: stateUnknown}
	var repeated, recorded bool
	err = st.locked(ctx, func() (err error) {
		if repeated, err = s.claim(ctx, st, &r); err != nil || repeated {
			return err
		}
		recorded = true
		return s.deliver(ctx, st, &r, text)
	})
	if err != nil && !recorded {
		return Sent{}, err
	} else if err == nil {
		var sent Sent
		if sent, err = s.follow(ctx, st, r, wait); err == nil {
			sent.Repeated = repeated
			return sent, nil
		}
	}
	return Sent{}, fmt.Errorf(
		"%w The message may have been delivered. "+
			"To find out, repeat the call with request_id %s, which sends nothing.",
		err, req.RequestID)
}

// claim reserves r's request id by storing r. If the id already has a record of the same
// message, claim loads that into r instead. The store must be locked.
func (s *session) claim(ctx context.Context, st store, r *record) (repeated bool, err error) {
	old, found, err := st.find(r.RequestID)
	switch {
	case err != nil:
		return false, err
	case found && old.Digest != r.Digest:
		return false, model.Fail(codeRequestConflict,
			"That request_id was used for another text, mode or session. Nothing was sent. "+
				"Use a new id for a new message.")
	case found:
		*r = old
		return true, nil
	}
	if r.LogIndex, err = s.logLength(ctx); err != nil {
		return false, err
	}
	r.SentAt = time.Now().UTC()
	return false, st.create(*r)
}

// deliver sends a claimed message, and returns once the leader has it. The store must be locked.
func (s *session) deliver(ctx context.Context, st store, r *record, text string) (err error) {
	runID := runIDOf(r.RequestID)
	if r.Mode == "steer" {
		err = s.steer(ctx, runID, text)
	} else if err = s.prompt(runID, text); err == nil {
		err = s.confirm(ctx, func() bool { return s.isQueued(runID) || s.hasTaken(runID) })
	}
	if err == nil {
		r.State = stateSubmitted
		st.write(*r) // if this fails, the stored state stays unknown, which is safe
	}
	return err
}

func (s *session) steer(ctx context.Context, id, text string) error {
	return s.call(ctx, methodSteer, object{"text": text, "interjectionId": id}, nil)
}

// follow waits for the outcome of a message, saves it, and returns it.
func (s *session) follow(
	ctx context.Context, st store, r record, wait time.Duration,
) (Sent, error) {
	deadline := time.Now().Add(wait)
	if wait > 0 {
		if err := s.fetchRequests(ctx); err != nil {
			return Sent{}, err
		}
	}
	tr := s.trace(r)
	t := tr.traces[0]
	// Each read makes the leader load its whole log. So the pauses are short only just after
	// a turn has ended, when the log is about to show that.
	pause := refreshInterval
	if s.isIdle() || s.turnsEnded > 0 {
		pause = shortestPause
	}
	for ; ; pause = min(2*pause, refreshInterval) {
		turnsEnded := s.turnsEnded
		if err := tr.update(ctx); err != nil {
			return Sent{}, err
		}
		if t.isFinal() || len(s.requests) > 0 || !time.Now().Before(deadline) {
			break
		}
		hasChanged := func() bool { return s.turnsEnded != turnsEnded || len(s.requests) > 0 }
		_, err := s.await(ctx, min(time.Until(deadline), pause), hasChanged)
		if hasChanged() {
			pause = shortestPause
		} else if err == nil && pause == refreshInterval {
			err = s.catchUp(ctx)
		}
		if err != nil {
			return Sent{}, err
		}
	}
	st.advance(ctx, t.record)
	sent := Sent{Receipt: t.Receipt, Waiting: s.waiting()}
	if runID := runIDOf(r.RequestID); s.isQueued(runID) {
		sent.RunID = runID
	}
	if t.State == stateAnswered {
		sent.Answer, sent.AnswerCut = t.showAnswer()
	}
	return sent, nil
}

// showAnswer masks the answer, and returns as many of its last messages as fit in maxAnswer.
// If not even the last one fits, it returns the start of that.
func (t *trace) showAnswer() (answer string, isCut bool) {
	for _, text := range slices.Backward(t.answer) {
		longer := strings.TrimSpace(mask(text) + "\n\n" + answer)
		if head := truncate(longer, maxAnswer); head != longer {
			return cmp.Or(answer, head), true
		}
		answer = longer
	}
	return answer, t.hasDropped
}

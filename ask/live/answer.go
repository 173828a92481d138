package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// A reply answers a request.
type reply struct {
	result  object
	outcome string
	// evidence is text that the tool's result holds only if this reply was the one taken.
	evidence []string
	// steer is feedback that the reply itself cannot carry.
	steer string
}

// Answer answers a question or a plan, and returns once the session has taken the
// answer. The outcome is answered, approved or sent_back.
func Answer(ctx context.Context, stateDir, id, decisionID string, answers []string) (outcome string, err error) {
	s, err := attach(ctx, stateDir, id)
	if err != nil {
		return "", err
	}
	defer s.close()
	if err := s.fetchRequests(ctx); err != nil {
		return "", err
	}
	i := slices.IndexFunc(s.requests, func(r request) bool { return identifier(r.ToolCallID) == decisionID })
	if i < 0 {
		return "", model.Fail(codeDecisionClosed, "That decision is not open: the user may have answered it first, or it has timed out. Nothing was sent. Read the session again.")
	}
	var a reply
	r := s.requests[i]
	switch r.method {
	case methodQuestion:
		a, err = r.answerQuestions(answers)
	case methodPlan:
		a, err = r.answerPlan(answers)
	default:
		err = model.Fail(codeUserOnly, "That is a permission prompt, which only the user can answer, in the terminal. Nothing was sent.")
	}
	if err != nil {
		return "", err
	}
	return a.outcome, s.reply(ctx, r, a)
}

// reply is the only place that answers the leader. The leader drops a late reply
// without a word, so the tool's result has to show whose answer it took.
func (s *session) reply(ctx context.Context, r request, a reply) error {
	var result update
	s.onUpdate = func(u update) {
		if u.isToolResult() && u.ToolCallID == r.ToolCallID {
			result = u
		}
	}
	if a.steer != "" {
		if err := s.steer(ctx, runIDOf(newRequestID()), a.steer); err != nil {
			return err
		}
	}
	if err := s.checkConsent(); err != nil {
		return err
	}
	if err := s.leader.send(object{"id": r.replyID, "result": a.result}); err != nil {
		return err
	}
	runID := s.runID
	if err := s.confirm(ctx, func() bool { return result.Kind != "" || s.stopReasons[runID] != "" }); err != nil {
		return err
	}
	isApproved := result.RawOutput.Type == "ExitPlanMode"
	isMissing := func(text string) bool { return !strings.Contains(string(result.Content), text) }
	if result.Status != "completed" || isApproved != (a.outcome == "approved") || slices.ContainsFunc(a.evidence, isMissing) {
		return model.Fail(codeDecisionClosed, "The decision closed, but its result does not show this answer: the user may have answered first. Read the session again.")
	}
	return nil
}

func refuseAnswer(why string) error {
	return model.Fail(codeAnswerMisfit, why+" Nothing was sent, and the decision is still open.")
}

func (r request) answerPlan(answers []string) (reply, error) {
	if len(answers) != 1 {
		return reply{}, refuseAnswer(`A plan takes one answer: "approve", or the feedback to send it back with.`)
	}
	if word := strings.ToLower(strings.TrimSpace(answers[0])); word == "approve" || word == "approved" {
		return reply{result: object{"outcome": "approved"}, outcome: "approved"}, nil
	}
	requestID := newRequestID()
	feedback, err := outgoing(requestID, answers[0])
	a := reply{result: object{"outcome": "cancelled", "feedback": feedback}, outcome: "sent_back"}
	if strings.TrimSpace(r.PlanContent) == "" {
		a.steer = feedback // the Grok CLI drops feedback on an empty plan
	} else {
		a.evidence = []string{senderLine(requestID)}
	}
	return a, err
}

// answerQuestions checks what the Grok CLI does not: that each answer fits its question.
func (r request) answerQuestions(answers []string) (reply, error) {
	if len(answers) != len(r.Questions) {
		return reply{}, refuseAnswer(fmt.Sprintf("The decision takes one answer for each question: %d, not %d.", len(r.Questions), len(answers)))
	}
	chosen, notes := object{}, object{}
	a := reply{result: object{"outcome": "accepted", "answers": chosen, "annotations": notes}, outcome: "answered"}
	for i, q := range r.Questions {
		labels, isAmbiguous := q.labelsIn(answers[i])
		if isAmbiguous {
			return reply{}, refuseAnswer(fmt.Sprintf("Several options of question %d read the same once masked. Describe the one you mean, or leave it to the user.", i+1))
		} else if len(labels) > 1 && !q.MultiSelect {
			return reply{}, refuseAnswer(fmt.Sprintf("Question %d takes one option, not %d.", i+1, len(labels)))
		} else if labels == nil {
			requestID := newRequestID()
			text, err := outgoing(requestID, answers[i])
			if err != nil {
				return reply{}, err
			}
			labels, notes[q.Question] = []string{"Other"}, object{"notes": text}
			a.evidence = append(a.evidence, senderLine(requestID))
		}
		chosen[q.Question] = labels
		a.evidence = append(a.evidence, `"`+q.Question+`"="`+strings.Join(labels, ", ")+`"`)
	}
	return a, nil
}

// labelsIn returns the options that an answer names, one to a line, or nil for free
// text. The labels are the session's own, and not the caller's spelling of them.
// isAmbiguous is true if a line names several, as "[masked]" can.
func (q question) labelsIn(answer string) (labels []string, isAmbiguous bool) {
	for line := range strings.Lines(strings.TrimSpace(answer)) {
		var named []string
		for _, o := range q.Options {
			if strings.TrimSpace(mask(o.Label)) == strings.TrimSpace(line) && !slices.Contains(named, o.Label) {
				named = append(named, o.Label)
			}
		}
		if named == nil {
			return nil, false
		}
		isAmbiguous = isAmbiguous || len(named) > 1
		if !slices.Contains(labels, named[0]) {
			labels = append(labels, named[0])
		}
	}
	return labels, isAmbiguous
}

package live

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// The leader sends these requests to every client of a session, and the first reply wins.
const (
	methodQuestion   = "_x.ai/ask_user_question"
	methodPlan       = "_x.ai/exit_plan_mode"
	methodPermission = "session/request_permission"
)

// A request is a question, a plan or a permission prompt that the terminal is showing.
type request struct {
	method string
	// replyID is never kept for a permission prompt, so that nothing can reply to one.
	replyID json.RawMessage

	ToolCallID  string
	Questions   []question
	PlanContent string
	ToolCall    struct{ ToolCallID, Title string } // the call that needs permission
}

type question struct {
	Question    string
	Options     []option
	MultiSelect bool
}

type option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitzero"`
}

// openRequest records a request from the leader, replacing any earlier copy of it.
func (s *session) openRequest(m message) {
	r := request{method: m.Method}
	if m.ID == nil || json.Unmarshal(m.Params, &r) != nil {
		return
	}
	if r.method == methodPermission {
		r.ToolCallID = r.ToolCall.ToolCallID
	} else {
		r.replyID = m.ID
	}
	s.closeRequest(r.ToolCallID)
	s.requests = append(s.requests, r)
}

func (s *session) closeRequest(toolCallID string) {
	s.requests = slices.DeleteFunc(s.requests, func(r request) bool {
		return r.ToolCallID == toolCallID
	})
}

// fetchRequests gets the requests that were opened before we attached. The leader repeats
// them only to a client that resumes the session. A resume adds an entry to the log, so it
// is sent only if the session needs input.
func (s *session) fetchRequests(ctx context.Context) error {
	if s.Activity != "needs_input" || len(s.requests) > 0 {
		return nil
	}
	err := s.call(ctx, "session/resume", object{
		"cwd":        s.Dir,
		"mcpServers": []object{},
		// Without these flags, a resume can silently turn always-approve back on.
		"_meta": object{"yoloMode": false, "autoMode": false},
	}, nil)
	// The requests follow the reply. Listing the sessions reads any that have arrived,
	// and shows whether the user has answered meanwhile.
	for deadline := time.Now().Add(callTimeout / 5); err == nil; {
		s.listedSession, err = s.leader.resident(ctx, s.ID)
		needsInput := s.Activity == "needs_input"
		if err != nil || len(s.requests) > 0 || !needsInput || time.Now().After(deadline) {
			break
		}
		_, err = s.await(ctx, consentInterval, func() bool { return len(s.requests) > 0 })
	}
	return err
}

// Waiting lists the questions, plans and permission prompts that block a session.
type Waiting struct {
	Decisions []decision `json:"decisions"`
	// ForUser names the tool calls that await permission, which only the user can give.
	ForUser []string `json:"waiting_for_user,omitzero"`
}

// A decision is a question or a plan as a caller sees it: masked, and cut to fit.
type decision struct {
	ID        string          `json:"decision_id"`
	Kind      string          `json:"kind" enum:"question,plan"`
	Questions []shownQuestion `json:"questions,omitzero"`
	Plan      string          `json:"plan,omitzero"`
	// Cut is true if part of the decision did not fit. The terminal shows all of it.
	Cut bool `json:"cut,omitzero"`
}

type shownQuestion struct {
	Question    string   `json:"question"`
	Options     []option `json:"options,omitzero"`
	MultiSelect bool     `json:"multi_select,omitzero"`
}

func (s *session) waiting() Waiting {
	w := Waiting{Decisions: []decision{}}
	for _, r := range s.requests[:min(len(s.requests), maxListed)] {
		if r.method == methodPermission {
			w.ForUser = append(w.ForUser, showText(r.ToolCall.Title, maxLabel))
		} else {
			w.Decisions = append(w.Decisions, r.decision(maxDecisions-jsonSize(w)))
		}
	}
	return w
}

func (r request) decision(room int) decision {
	d := decision{ID: showID(r.ToolCallID), Kind: "question"}
	if r.method == methodPlan {
		plan := mask(r.PlanContent)
		d.Kind, d.Plan = "plan", truncate(plan, room)
		d.Cut = d.Plan != plan
		return d
	}
	for _, q := range r.Questions {
		shown := shownQuestion{Question: mask(q.Question), MultiSelect: q.MultiSelect}
		for _, o := range q.Options {
			shown.Options = append(shown.Options, option{mask(o.Label), mask(o.Description)})
		}
		if room -= jsonSize(shown) + len(","); room < 0 {
			d.Cut = true
			break
		}
		d.Questions = append(d.Questions, shown)
	}
	return d
}

// A reply is our response to a request, and how to tell whether the session took it.
type reply struct {
	result  object // the JSON-RPC result
	outcome string // what Answer returns
	// evidence lists texts that the tool's result contains only if it used this reply.
	evidence []string
	// steer is feedback that has to be sent as a steer, because the reply cannot carry it.
	steer string
}

// Answer answers a question or a plan in the session id, and returns once the session shows
// that it took this answer. The outcome is "answered", "approved" or "sent_back".
//
// decisionID is from a [Waiting]. A question takes one answer for each of its questions: an
// option's label, several labels on a line each, or free text. A plan takes "approve", or
// feedback. A permission prompt cannot be answered.
func Answer(
	ctx context.Context, stateDir, id, decisionID string, answers []string,
) (outcome string, err error) {
	s, err := attach(ctx, stateDir, id)
	if err != nil {
		return "", err
	}
	defer s.close()
	if err := s.fetchRequests(ctx); err != nil {
		return "", err
	}
	i := slices.IndexFunc(s.requests, func(r request) bool {
		return showID(r.ToolCallID) == decisionID
	})
	if i < 0 {
		return "", model.Fail(codeDecisionClosed,
			"That decision is not open: the user may have answered it first, "+
				"or it has timed out. Nothing was sent. Read the session again.")
	}
	var a reply
	r := s.requests[i]
	switch r.method {
	case methodQuestion:
		a, err = r.answerQuestions(answers)
	case methodPlan:
		a, err = r.answerPlan(answers)
	default:
		err = model.Fail(codeUserOnly,
			"That is a permission prompt, which only the user can answer, in the terminal. "+
				"Nothing was sent.")
	}
	if err != nil {
		return "", err
	}
	return a.outcome, s.reply(ctx, r, a)
}

// reply sends a reply, and is the only function that does. The leader silently drops a reply
// that comes after the user's, so reply then checks the tool's result for the evidence.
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
	hasEnded := func() bool { return result.Kind != "" || s.stopReasons[runID] != "" }
	if err := s.confirm(ctx, hasEnded); err != nil {
		return err
	}
	isApproved := result.RawOutput.Type == "ExitPlanMode"
	isMissing := func(text string) bool { return !strings.Contains(string(result.Content), text) }
	if result.Status != "completed" || isApproved != (a.outcome == "approved") ||
		slices.ContainsFunc(a.evidence, isMissing) {
		return model.Fail(codeDecisionClosed,
			"The decision closed, but its result does not show this answer: "+
				"the user may have answered first. Read the session again.")
	}
	return nil
}

func refuseAnswer(why string) error {
	return model.Fail(codeAnswerMisfit, why+" Nothing was sent, and the decision is still open.")
}

// answerPlan builds the reply that approves a plan, or sends it back with feedback.
func (r request) answerPlan(answers []string) (reply, error) {
	if len(answers) != 1 {
		return reply{}, refuseAnswer(
			`A plan takes one answer: "approve", or the feedback to send it back with.`)
	}
	word := strings.ToLower(strings.TrimSpace(answers[0]))
	if word == "approve" || word == "approved" {
		return reply{result: object{"outcome": "approved"}, outcome: "approved"}, nil
	}
	requestID := newRequestID()
	feedback, err := prepareOutgoing(requestID, answers[0])
	a := reply{result: object{"outcome": "cancelled", "feedback": feedback}, outcome: "sent_back"}
	if strings.TrimSpace(r.PlanContent) == "" {
		a.steer = feedback // the Grok CLI drops feedback on an empty plan
	} else {
		a.evidence = []string{senderLine(requestID)}
	}
	return a, err
}

// answerQuestions builds the reply to a set of questions. It checks that each answer fits its
// question, because the Grok CLI does not.
func (r request) answerQuestions(answers []string) (reply, error) {
	if len(answers) != len(r.Questions) {
		return reply{}, refuseAnswer(fmt.Sprintf(
			"The decision takes one answer for each question: %d, not %d.",
			len(r.Questions), len(answers)))
	}
	chosen, notes := object{}, object{}
	a := reply{
		result:  object{"outcome": "accepted", "answers": chosen, "annotations": notes},
		outcome: "answered",
	}
	for i, q := range r.Questions {
		labels, isAmbiguous := q.labelsIn(answers[i])
		if isAmbiguous {
			return reply{}, refuseAnswer(fmt.Sprintf(
				"Several options of question %d read the same once masked. "+
					"Describe the one you mean, or leave it to the user.",
				i+1))
		} else if len(labels) > 1 && !q.MultiSelect {
			return reply{}, refuseAnswer(fmt.Sprintf(
				"Question %d takes one option, not %d.", i+1, len(labels)))
		} else if labels == nil {
			requestID := newRequestID()
			text, err := prepareOutgoing(requestID, answers[i])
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

// labelsIn returns the options that an answer names, one to a line, or nil for free text.
// The caller saw masked labels, so they are compared masked and returned unmasked.
// isAmbiguous is true if one line matches several options, as "[masked]" can.
func (q question) labelsIn(answer string) (labels []string, isAmbiguous bool) {
	for line := range strings.Lines(strings.TrimSpace(answer)) {
		var named []string
		for _, o := range q.Options {
			isNamed := strings.TrimSpace(mask(o.Label)) == strings.TrimSpace(line)
			if isNamed && !slices.Contains(named, o.Label) {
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

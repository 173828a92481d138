package live

import (
	"context"
	"encoding/json"
	"slices"
	"time"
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
	ToolCall    struct{ ToolCallID, Title string } // what needs permission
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
	s.requests = slices.DeleteFunc(s.requests, func(r request) bool { return r.ToolCallID == toolCallID })
}

// fetchRequests gets the requests that were opened before we attached. Only a resume
// sends them again. That adds to the log, so it is done only if the session needs input.
func (s *session) fetchRequests(ctx context.Context) error {
	if s.Activity != "needs_input" || len(s.requests) > 0 {
		return nil
	}
	// Without this _meta, a resume can turn always-approve back on, unseen.
	err := s.call(ctx, "session/resume", object{"cwd": s.Dir, "mcpServers": []object{}, "_meta": object{"yoloMode": false, "autoMode": false}}, nil)
	// The requests follow the reply. Listing the sessions reads any that have arrived,
	// and shows whether the user has answered meanwhile.
	for deadline := time.Now().Add(callLimit / 5); err == nil; {
		s.listedSession, err = s.leader.resident(ctx, s.ID)
		if err != nil || len(s.requests) > 0 || s.Activity != "needs_input" || time.Now().After(deadline) {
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

type decision struct {
	ID        string          `json:"decision_id"`
	Kind      string          `json:"kind" enum:"question,plan"`
	Questions []shownQuestion `json:"questions,omitzero"`
	Plan      string          `json:"plan,omitzero"`
	// Cut is true if there is more to it than fits. The terminal shows it all.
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
			w.ForUser = append(w.ForUser, incoming(r.ToolCall.Title, maxLine))
		} else {
			w.Decisions = append(w.Decisions, r.decision(maxDecisions-jsonSize(w)))
		}
	}
	return w
}

func (r request) decision(room int) decision {
	d := decision{ID: identifier(r.ToolCallID), Kind: "question"}
	if r.method == methodPlan {
		plan := mask(r.PlanContent)
		d.Kind, d.Plan = "plan", fit(plan, room)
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

package live

import (
	"context"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// Controlled is the confirmed effect of an action.
type Controlled struct {
	Outcome string `json:"outcome" enum:"cancelled,ended_first,withdrawn,plan_on,plan_off,goal_set,goal_shown,no_goal,goal_cleared"`
	// RunID is the turn that is running afterwards.
	RunID      string `json:"run_id,omitzero"`
	Goal       string `json:"goal,omitzero"`
	GoalStatus string `json:"goal_status,omitzero"`
}

// Control carries out one action, and returns once the session shows its effect.
// cancel and withdraw take runID, and set_goal takes text.
func Control(ctx context.Context, stateDir, id, action, runID, text string) (c Controlled, err error) {
	if (runID != "") != (action == "cancel" || action == "withdraw") || (text != "") != (action == "set_goal") {
		return c, model.Fail(model.CodeInvalidInput, "cancel and withdraw need run_id, set_goal needs text, and no other action takes either. Nothing was sent.")
	}
	s, err := attach(ctx, stateDir, id)
	if err != nil {
		return c, err
	}
	defer s.close()
	switch action {
	case "cancel":
		c.Outcome, err = s.cancel(ctx, runID)
	case "withdraw":
		c.Outcome, err = "withdrawn", s.withdraw(ctx, storeIn(stateDir), runID)
	case "plan_on", "plan_off":
		c.Outcome, err = action, s.setPlanMode(ctx, action == "plan_on")
	case "set_goal":
		c.Outcome, err = "goal_set", s.setGoal(ctx, text)
	case "show_goal":
		c, err = s.showGoal(ctx)
	case "clear_goal":
		c.Outcome, err = s.clearGoal(ctx)
	default:
		err = model.Fail(model.CodeInvalidInput, "There is no such action. Nothing was sent.")
	}
	c.RunID = identifier(s.runID)
	return c, err
}

// cancel checks runID first, since the leader cancels whichever is running.
func (s *session) cancel(ctx context.Context, runID string) (outcome string, err error) {
	if runID != s.runID {
		return "", model.Fail(codeStaleRun, "That run is not the one that is running now. Nothing was cancelled. Read the session again.")
	}
	if err := s.notify("session/cancel", object{}); err != nil {
		return "", err
	}
	err = s.confirm(ctx, func() bool { return s.stopReasons[runID] != "" })
	if s.runID == runID {
		s.runID = "" // the queue is announced a moment later
	}
	if s.stopReasons[runID] != "cancelled" {
		return "ended_first", err
	}
	return "cancelled", err
}

func (s *session) withdraw(ctx context.Context, st store, runID string) error {
	if !slices.ContainsFunc(s.queue, func(e queueEntry) bool { return e.ID == runID && e.Owner == clientName }) {
		return model.Fail(codeNotQueued, "No message of ours is queued under that run_id: it has started, has gone, or is the user's. Nothing was withdrawn. Read the session again.")
	}
	// An entry that the user has edited has a later version, and stays.
	if err := s.notify("_x.ai/queue/remove", object{"id": runID, "expectedVersion": 0}); err != nil {
		return err
	}
	if err := s.confirm(ctx, func() bool { return !s.isQueued(runID) }); err != nil {
		return err
	} else if s.hasTaken(runID) {
		return model.Fail(codeNotQueued, "The session took the message just before it could be withdrawn. Read the session again.")
	}
	r, err := st.read(record{Receipt: Receipt{RequestID: strings.TrimPrefix(runID, runIDPrefix)}, SessionID: s.ID}.fileName())
	if err == nil {
		r.State = stateWithdrawn
		st.advance(ctx, r)
	}
	return nil
}

type sessionState struct {
	PlanMode struct{ State string }
	Goal     struct{ Objective, Status string }
}

func (s *session) state(ctx context.Context) (state sessionState, err error) {
	err = s.call(ctx, "_x.ai/session/state", object{"cwd": s.Dir}, &state)
	return state, err
}

// awaitState confirms a change from the saved state, which follows the stream by a moment.
func (s *session) awaitState(ctx context.Context, done func(sessionState) bool) error {
	for deadline := time.Now().Add(callLimit); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if state, err := s.state(ctx); err != nil || done(state) {
			return err
		}
	}
	return errUnconfirmed
}

// setPlanMode checks the state, since the leader accepts even a mode that it does not have.
func (s *session) setPlanMode(ctx context.Context, on bool) error {
	isDone := func(state sessionState) bool {
		return on == (state.PlanMode.State == "Pending" || state.PlanMode.State == "Active")
	}
	if state, err := s.state(ctx); err != nil || isDone(state) {
		return err
	}
	mode := "default"
	if on {
		mode = "plan"
	}
	if err := s.call(ctx, "session/set_mode", object{"modeId": mode}, nil); err != nil {
		return err
	}
	return s.awaitState(ctx, isDone)
}

// goalCommand sends /goal, the only command we send. Queued, it could wait for
// ever behind a goal's own turn, or become a steer, so the session must be idle.
func (s *session) goalCommand(requestID, argument string) error {
	if !s.isIdle() {
		return model.Fail(codeSessionBusy, "A goal is set or cleared only while the session is idle. Nothing was sent. Wait for it, or cancel its run, which also pauses a goal.")
	}
	return s.prompt(runIDOf(requestID), "/goal "+argument)
}

// setGoal's objective starts with the sender line, so it is never a word such as "clear".
func (s *session) setGoal(ctx context.Context, text string) error {
	requestID := newRequestID()
	objective, err := outgoing(requestID, text)
	if err != nil {
		return err
	}
	if err := s.goalCommand(requestID, objective); err != nil {
		return err
	}
	return s.awaitState(ctx, func(state sessionState) bool {
		return strings.HasPrefix(state.Goal.Objective, strings.TrimSpace(senderLine(requestID)))
	})
}

func (s *session) showGoal(ctx context.Context) (Controlled, error) {
	state, err := s.state(ctx)
	if state.Goal.Objective == "" {
		return Controlled{Outcome: "no_goal"}, err
	}
	return Controlled{Outcome: "goal_shown", Goal: incoming(state.Goal.Objective, maxAnswer), GoalStatus: identifier(state.Goal.Status)}, err
}

func (s *session) clearGoal(ctx context.Context) (outcome string, err error) {
	hasNone := func(state sessionState) bool { return state.Goal.Objective == "" }
	if state, err := s.state(ctx); err != nil || hasNone(state) {
		return "no_goal", err
	}
	if err := s.goalCommand(newRequestID(), "clear"); err != nil {
		return "", err
	}
	return "goal_cleared", s.awaitState(ctx, hasNone)
}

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
	// RunID is the id of the turn that is running after the action, if any.
	RunID      string `json:"run_id,omitzero"`
	Goal       string `json:"goal,omitzero"`
	GoalStatus string `json:"goal_status,omitzero"`
}

// Control carries out one action in the session id, and returns once the session shows its
// effect. The actions are:
//
//	cancel               stop the running turn, which must be runID
//	withdraw             remove the queued follow-up runID, which must be from Send
//	plan_on, plan_off    switch plan mode
//	set_goal             start the goal in text, if the session is idle
//	show_goal            return the goal
//	clear_goal           clear the goal, if the session is idle
//
// runID and text must be empty for an action that does not take them.
func Control(
	ctx context.Context, stateDir, id, action, runID, text string,
) (c Controlled, err error) {
	takesRunID, takesText := action == "cancel" || action == "withdraw", action == "set_goal"
	if (runID != "") != takesRunID || (text != "") != takesText {
		return c, model.Fail(model.CodeInvalidInput,
			"cancel and withdraw need run_id, set_goal needs text, "+
				"and no other action takes either. Nothing was sent.")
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
	c.RunID = showID(s.runID)
	return c, err
}

// cancel stops the turn runID. It checks that this is the running turn, because the leader's
// method takes no id and cancels whichever turn is running.
func (s *session) cancel(ctx context.Context, runID string) (outcome string, err error) {
	if runID != s.runID {
		return "", model.Fail(codeStaleRun,
			"That run is not the one that is running now. Nothing was cancelled. "+
				"Read the session again.")
	}
	if err := s.notify("session/cancel", object{}); err != nil {
		return "", err
	}
	err = s.confirm(ctx, func() bool { return s.stopReasons[runID] != "" })
	if s.runID == runID {
		s.runID = "" // the leader announces the new queue only a moment later
	}
	if s.stopReasons[runID] != "cancelled" {
		return "ended_first", err
	}
	return "cancelled", err
}

// withdraw removes one of our follow-ups from the queue, and updates its receipt.
func (s *session) withdraw(ctx context.Context, st store, runID string) error {
	isOurs := func(e queueEntry) bool { return e.ID == runID && e.Owner == clientName }
	if !slices.ContainsFunc(s.queue, isOurs) {
		return model.Fail(codeNotQueued,
			"No message of ours is queued under that run_id: it has started, has gone, "+
				"or is the user's. Nothing was withdrawn. Read the session again.")
	}
	// If the user has edited the entry, its version is no longer 0 and the leader keeps it.
	err := s.notify("_x.ai/queue/remove", object{"id": runID, "expectedVersion": 0})
	if err != nil {
		return err
	}
	if err := s.confirm(ctx, func() bool { return !s.isQueued(runID) }); err != nil {
		return err
	} else if s.hasTaken(runID) {
		return model.Fail(codeNotQueued,
			"The session took the message just before it could be withdrawn. "+
				"Read the session again.")
	}
	r, err := st.read(recordFileName(strings.TrimPrefix(runID, runIDPrefix), s.ID))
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

// awaitState polls the session's saved state until done. That state lags behind the stream.
func (s *session) awaitState(ctx context.Context, done func(sessionState) bool) error {
	deadline := time.Now().Add(callTimeout)
	for ; time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if state, err := s.state(ctx); err != nil || done(state) {
			return err
		}
	}
	return errUnconfirmed
}

// setPlanMode switches plan mode. It confirms the change in the saved state, because the
// leader reports success even for a mode that it does not have.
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

// goalCommand sends /goal, which is the only slash command that we send. The session must be
// idle: a queued command could wait for ever behind a goal's own turn, or become a steer.
func (s *session) goalCommand(requestID, argument string) error {
	if !s.isIdle() {
		return model.Fail(codeSessionBusy,
			"A goal is set or cleared only while the session is idle. Nothing was sent. "+
				"Wait for it, or cancel its run, which also pauses a goal.")
	}
	return s.prompt(runIDOf(requestID), "/goal "+argument)
}

// setGoal starts a goal. The objective begins with a senderLine, so a caller's text can
// never be read as a subcommand such as "clear".
func (s *session) setGoal(ctx context.Context, text string) error {
	requestID := newRequestID()
	objective, err := prepareOutgoing(requestID, text)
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
	return Controlled{
		Outcome:    "goal_shown",
		Goal:       showText(state.Goal.Objective, maxAnswer),
		GoalStatus: showID(state.Goal.Status),
	}, err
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

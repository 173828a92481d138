package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

const (
	// consentInterval is how often a wait checks that the session is still supervised.
	consentInterval = 100 * time.Millisecond
	// refreshInterval is how often a wait makes up for any message that was lost.
	refreshInterval = 2 * time.Second
	// clientName marks our entries in a session's queue.
	clientName = "codex-grok-mcp"
)

var (
	errNotSupervised = model.Fail(codeSessionNotFound, "No supervised terminal has that session open: it has ended, its user has stopped supervision, or it was not started by `codex-grok-mcp live`. List the sessions again.")
	errMovedOn       = model.Fail(codeSessionMoved, "The terminal has left that session for another, as /new does. List the sessions again.")
	errUnconfirmed   = model.Fail(codeUnconfirmed, "The Grok session did not confirm the request in time, so it may or may not have taken effect. Read the session before trying again.")
)

type object = map[string]any

// A session is a connection to the session that a supervised terminal has open, and
// what its stream has said so far. It is for one goroutine, and must be closed.
type session struct {
	listedSession
	terminal terminal
	leader   *leader

	// What observe has learnt.
	hasQueue    bool
	runID       string            // of the running turn, or ""
	queue       []queueEntry      // the turns that wait
	stopReasons map[string]string // by run id; "" for one that was seen to run and has not ended
	lastRun     string            // the latest that was seen to run or to end
	turnsEnded  int
	steered     []string  // the ids of messages that became steers
	requests    []request // open questions, plans and permission prompts

	// onUpdate, if set, is given each update in the stream.
	onUpdate func(update)
}

type queueEntry struct{ ID, Owner, Text string }

// attach connects to a session and follows its stream. That changes nothing in it.
func attach(ctx context.Context, stateDir, id string) (*session, error) {
	all := terminals(stateDir)
	i := slices.IndexFunc(all, func(t terminal) bool { return id != "" && t.sessionID() == id })
	if i < 0 {
		return nil, explainAbsence(ctx, all, id)
	}
	l, err := dial(ctx, all[i].Socket)
	if err != nil {
		return nil, err
	}
	s := &session{listedSession: listedSession{ID: id}, terminal: all[i], leader: l, stopReasons: map[string]string{}}
	l.observe = s.observe
	if err := s.subscribe(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() { s.leader.close() }

// explainAbsence returns errMovedOn for a session that a supervised terminal has left,
// and errNotSupervised for any other.
func explainAbsence(ctx context.Context, all []terminal, id string) error {
	for _, t := range all {
		if _, err := t.lookUp(ctx, id); err == nil {
			return errMovedOn
		}
	}
	return errNotSupervised
}

// lookUp finds a session without naming it to the leader.
func (t terminal) lookUp(ctx context.Context, id string) (listedSession, error) {
	l, err := dial(ctx, t.Socket)
	if err != nil {
		return listedSession{}, err
	}
	defer l.close()
	return l.resident(ctx, id)
}

func (l *leader) resident(ctx context.Context, id string) (listedSession, error) {
	all, err := l.residentSessions(ctx)
	if err != nil {
		return listedSession{}, err
	} else if i := slices.IndexFunc(all, func(s listedSession) bool { return s.ID == id }); i >= 0 {
		return all[i], nil
	}
	return listedSession{}, model.Fail(codeLeaderGone, "The terminal's leader process does not hold the session now; it may be loading it. Look at the terminal, and list the sessions again.")
}

// subscribe starts the session's stream. It first checks that this leader holds the
// session, since a leader also reads those of the user's other terminals.
func (s *session) subscribe(ctx context.Context) error {
	if _, err := s.leader.resident(ctx, s.ID); err != nil {
		return err
	}
	return s.refresh(ctx)
}

// refresh asks for the queue and the activity. The activity comes second, since the
// first message that names the session is what starts its stream.
func (s *session) refresh(ctx context.Context) error {
	s.hasQueue = false
	for pause := repeatAfter; !s.hasQueue; pause *= 2 {
		if pause > callLimit {
			return errLeaderGone
		}
		// No method returns the queue, but removing an entry that is not there announces it.
		if err := s.notify("_x.ai/queue/remove", object{"id": clientName + ":none", "expectedVersion": 0}); err != nil {
			return err
		}
		if _, err := s.await(ctx, pause, func() bool { return s.hasQueue }); err != nil {
			return err
		}
	}
	listed, err := s.leader.resident(ctx, s.ID)
	if err == nil {
		s.listedSession = listed
	}
	return err
}

// checkConsent comes before everything that is sent to the session.
func (s *session) checkConsent() error {
	if !s.terminal.isSupervised() {
		return errNotSupervised
	}
	switch s.terminal.sessionID() {
	case s.ID:
		return nil
	case "":
		return errNotSupervised
	}
	return errMovedOn
}

func (s *session) call(ctx context.Context, method string, params object, result any) error {
	if err := s.checkConsent(); err != nil {
		return err
	}
	params["sessionId"] = s.ID
	return s.leader.call(ctx, method, params, result)
}

func (s *session) notify(method string, params object) error {
	if err := s.checkConsent(); err != nil {
		return err
	}
	params["sessionId"] = s.ID
	return s.leader.notify(method, params)
}

// prompt starts a turn, or queues it. The reply, which comes when the turn ends, is
// not used: it says "cancelled" of a prompt that was delivered as a steer.
func (s *session) prompt(runID, text string) error {
	if err := s.checkConsent(); err != nil {
		return err
	}
	_, err := s.leader.begin("session/prompt", object{
		"sessionId": s.ID,
		"prompt":    []object{{"type": "text", "text": text}},
		"_meta":     object{"promptId": runID, "clientIdentifier": clientName},
	})
	return err
}

// await follows the stream until done, and reports false if the limit came first.
func (s *session) await(ctx context.Context, limit time.Duration, done func() bool) (bool, error) {
	deadline, checked := time.Now().Add(limit), time.Now()
	for !done() {
		if time.Since(checked) >= consentInterval {
			if err := s.checkConsent(); err != nil {
				return false, err
			}
			checked = time.Now()
		}
		left := time.Until(deadline)
		if left <= 0 || ctx.Err() != nil {
			return false, ctx.Err()
		}
		if m, err := s.leader.poll(ctx, min(left, consentInterval)); err == nil {
			s.observe(m)
		} else if !errors.Is(err, errTooLarge) {
			return false, err
		}
	}
	return true, nil
}

// watch is like await, but asks for the state again every refreshInterval, since the
// leader can lose a notification.
func (s *session) watch(ctx context.Context, limit time.Duration, done func() bool) (bool, error) {
	for deadline := time.Now().Add(limit); ; {
		isDone, err := s.await(ctx, min(time.Until(deadline), refreshInterval), done)
		if isDone || err != nil || !time.Now().Before(deadline) {
			return isDone, err
		}
		if err := s.catchUp(ctx); err != nil {
			return false, err
		}
	}
}

func (s *session) catchUp(ctx context.Context) error {
	if err := s.refresh(ctx); err != nil {
		return err
	}
	return s.fetchRequests(ctx)
}

// confirm waits for the effect of something that was just sent.
func (s *session) confirm(ctx context.Context, done func() bool) error {
	isDone, err := s.watch(ctx, callLimit, done)
	if err == nil && !isDone {
		return errUnconfirmed
	}
	return err
}

// observe takes in one message from the stream. It never replies.
func (s *session) observe(m message) {
	var params struct {
		SessionID       string
		Entries         []queueEntry
		RunningPromptID string
		InterjectionID  string
		Update          update
	}
	// A field of an unexpected type is skipped, and the rest is still decoded.
	if json.Unmarshal(m.Params, &params); params.SessionID != s.ID {
		return // a subagent's, or about no session
	}
	switch m.Method {
	case "_x.ai/queue/changed":
		s.hasQueue, s.queue, s.runID = true, params.Entries, params.RunningPromptID
		if _, seen := s.stopReasons[s.runID]; !seen && s.runID != "" {
			s.stopReasons[s.runID], s.lastRun = "", s.runID
		}
	case "_x.ai/session/interjection":
		s.steered = append(s.steered, params.InterjectionID)
	case methodQuestion, methodPlan, methodPermission:
		s.openRequest(m)
	case "session/update", "_x.ai/session_notification":
		s.observeUpdate(params.Update)
	}
}

func (s *session) observeUpdate(u update) {
	switch u.Kind {
	case "turn_completed":
		s.stopReasons[u.PromptID] = u.StopReason
		s.turnsEnded++
		s.lastRun = cmp.Or(s.runID, u.PromptID)
	case "interaction_resolved":
		s.closeRequest(u.ResolvedCallID)
	}
	if s.onUpdate != nil {
		s.onUpdate(u)
	}
}

func (s *session) isIdle() bool { return s.runID == "" && len(s.queue) == 0 }

func (s *session) isQueued(runID string) bool {
	return slices.ContainsFunc(s.queue, func(e queueEntry) bool { return e.ID == runID })
}

// hasTaken reports whether a prompt has left the queue for a turn, or as a steer.
func (s *session) hasTaken(runID string) bool {
	_, ran := s.stopReasons[runID]
	return ran || slices.Contains(s.steered, runID)
}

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
	// refreshInterval is how often a wait asks for the state, in case a notification was lost.
	refreshInterval = 2 * time.Second
	// clientName marks our entries in a session's queue.
	clientName = "codex-grok-mcp"
)

var (
	errNotSupervised = model.Fail(codeSessionNotFound,
		"No supervised terminal has that session open: "+
			"it has ended, its user has stopped supervision, "+
			"or it was not started by `codex-grok-mcp live`. List the sessions again.")
	errSessionMoved = model.Fail(codeSessionMoved,
		"The terminal has left that session for another, as /new does. List the sessions again.")
	errUnconfirmed = model.Fail(codeUnconfirmed,
		"The Grok session did not confirm the request in time, "+
			"so it may or may not have taken effect. Read the session before trying again.")
)

// object is a JSON object.
type object = map[string]any

// A session is a connection to the Grok session that a supervised terminal has open, with
// the state that its stream has reported so far. It is not safe for concurrent use, and
// must be closed.
//
// The stream is read only while a method waits, and observe updates the fields from it.
// There are three ways to wait: await only listens, watch also asks for the state in case a
// notification was lost, and confirm is watch with a timeout as an error.
type session struct {
	listedSession
	terminal terminal
	leader   *leader

	// observe sets these.
	hasQueue    bool              // the queue has been announced since refresh last asked
	runID       string            // of the running turn, or ""
	queue       []queueEntry      // the turns that wait
	stopReasons map[string]string // by run id; "" while that turn is running
	lastRun     string            // the id of the latest turn that was seen to run or to end
	turnsEnded  int
	steered     []string  // the ids of messages that became steers
	requests    []request // open questions, plans and permission prompts

	// onUpdate, if set, is given each update in the stream.
	onUpdate func(update)
}

type queueEntry struct{ ID, Owner, Text string }

// attach connects to a session and subscribes to its stream, which changes nothing in it.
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
	s := &session{
		listedSession: listedSession{ID: id},
		terminal:      all[i],
		leader:        l,
		stopReasons:   map[string]string{},
	}
	l.observe = s.observe
	if err := s.subscribe(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() { s.leader.close() }

// explainAbsence returns errSessionMoved for a session that a supervised terminal has left,
// and errNotSupervised for any other.
func explainAbsence(ctx context.Context, all []terminal, id string) error {
	for _, t := range all {
		if _, err := t.lookUp(ctx, id); err == nil {
			return errSessionMoved
		}
	}
	return errNotSupervised
}

// lookUp finds a session in the terminal's leader, without subscribing to it.
func (t terminal) lookUp(ctx context.Context, id string) (listedSession, error) {
	l, err := dial(ctx, t.Socket)
	if err != nil {
		return listedSession{}, err
	}
	defer l.close()
	return l.resident(ctx, id)
}

// resident returns a session's entry, or an error if this leader has not loaded the session.
func (l *leader) resident(ctx context.Context, id string) (listedSession, error) {
	all, err := l.residentSessions(ctx)
	if err != nil {
		return listedSession{}, err
	} else if i := slices.IndexFunc(all, func(s listedSession) bool { return s.ID == id }); i >= 0 {
		return all[i], nil
	}
	return listedSession{}, model.Fail(codeLeaderGone,
		"The terminal's leader process does not hold the session now; it may be loading it. "+
			"Look at the terminal, and list the sessions again.")
}

// subscribe starts the session's stream. It first checks that this leader holds the
// session, since a leader also reads those of the user's other terminals.
func (s *session) subscribe(ctx context.Context) error {
	if _, err := s.leader.resident(ctx, s.ID); err != nil {
		return err
	}
	return s.refresh(ctx)
}

// refresh asks for the queue, and then for the activity. The request for the queue is what
// subscribes to the stream, so in this order no change of activity can be missed.
func (s *session) refresh(ctx context.Context) error {
	s.hasQueue = false
	for pause := repeatAfter; !s.hasQueue; pause *= 2 {
		if pause > callTimeout {
			return errLeaderGone
		}
		// No method returns the queue, but a request to remove a missing entry makes the
		// leader announce it.
		missing := object{"id": clientName + ":none", "expectedVersion": 0}
		if err := s.notify("_x.ai/queue/remove", missing); err != nil {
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

// checkConsent fails unless the terminal is still supervised, and still has this session open.
// It must be called before anything is sent to the session.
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
	return errSessionMoved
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

// prompt starts a turn, or queues it. The leader's reply is ignored: it comes only when the
// turn ends, and says "cancelled" for a prompt that was in fact delivered as a steer.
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

// await reads the stream until done returns true, and reports false if limit passes first.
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

// catchUp asks again for everything that a lost notification could have reported.
func (s *session) catchUp(ctx context.Context) error {
	if err := s.refresh(ctx); err != nil {
		return err
	}
	return s.fetchRequests(ctx)
}

// confirm waits for the effect of something that was just sent.
func (s *session) confirm(ctx context.Context, done func() bool) error {
	isDone, err := s.watch(ctx, callTimeout, done)
	if err == nil && !isDone {
		return errUnconfirmed
	}
	return err
}

// observe updates the session's state from one message of the stream. It never replies.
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
		return // the message is about a subagent, or about no session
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

package live

import (
	"context"
	"time"
)

// These are bytes of JSON. The rest of maxResult is for messages.
const (
	maxResult    = 28_000
	maxDecisions = 14_000
	maxLine      = 300 // a title, a directory or a queued message
	maxID        = 128
)

// maxListed bounds a result's queue and its receipts.
const maxListed = 8

// A Summary names a supervised session.
type Summary struct {
	SessionID string `json:"session_id"`
	Directory string `json:"directory"`
	Title     string `json:"title"`
	// Activity is idle, working or needs_input; or unreachable, with a Problem.
	Activity string `json:"activity"`
	Problem  string `json:"problem,omitzero"`
}

func (s listedSession) summary() Summary {
	return Summary{SessionID: s.ID, Directory: fit(printable(s.Dir), maxLine), Title: incoming(s.Title, maxLine), Activity: identifier(s.Activity)}
}

// identifier passes on an id or a state. Masking would take a random one for a secret.
func identifier(text string) string { return fit(printable(text), maxID) }

// List returns the session that each supervised terminal has open.
func List(ctx context.Context, stateDir string) []Summary {
	all := []Summary{}
	for _, t := range terminals(stateDir) {
		id := t.sessionID()
		if id == "" || jsonSize(all) > maxResult {
			continue
		}
		if listed, err := t.lookUp(ctx, id); err != nil {
			all = append(all, Summary{SessionID: id, Activity: "unreachable", Problem: err.Error()})
		} else {
			all = append(all, listed.summary())
		}
	}
	return all
}

// A View is a session's state and one page of its messages.
type View struct {
	Summary
	RunID       string    `json:"run_id,omitzero"`
	Queue       []queued  `json:"queue"`
	QueueLength int       `json:"queue_length"`
	Receipts    []Receipt `json:"receipts"`
	Waiting
	Messages   []Message `json:"messages"`
	NextCursor string    `json:"next_cursor,omitzero"`
}

type queued struct {
	RunID string `json:"run_id"`
	Ours  bool   `json:"ours"`
	Text  string `json:"text"`
}

// Read returns a session as it is once it rests or needs someone, or once wait has passed.
func Read(ctx context.Context, stateDir, id, cursor string, wait time.Duration) (View, error) {
	at, err := parseCursor(cursor)
	if err != nil {
		return View{}, err
	}
	s, err := attach(ctx, stateDir, id)
	if err != nil {
		return View{}, err
	}
	defer s.close()
	if err := s.fetchRequests(ctx); err != nil {
		return View{}, err
	}
	if err := s.awaitRest(ctx, wait); err != nil {
		return View{}, err
	}
	receipts, err := s.recentReceipts(ctx, storeIn(stateDir))
	if err != nil {
		return View{}, err
	}
	v := s.view(receipts)
	v.Messages, v.NextCursor, err = s.readPage(ctx, at, maxResult-jsonSize(v))
	return v, err
}

func (s *session) awaitRest(ctx context.Context, wait time.Duration) error {
	_, err := s.watch(ctx, wait, func() bool { return s.isIdle() || len(s.requests) > 0 })
	if err == nil && s.isIdle() {
		_, err = s.awaitLog(ctx)
	}
	return err
}

func (s *session) view(receipts []Receipt) View {
	v := View{Summary: s.summary(), RunID: identifier(s.runID), Queue: []queued{}, QueueLength: len(s.queue), Receipts: receipts, Waiting: s.waiting()}
	switch {
	case len(s.requests) > 0:
		v.Activity = "needs_input"
	case s.isIdle():
		v.Activity = "idle"
	default:
		v.Activity = "working"
	}
	for _, e := range s.queue[:min(len(s.queue), maxListed)] {
		v.Queue = append(v.Queue, queued{identifier(e.ID), e.Owner == clientName, incoming(e.Text, maxLine)})
	}
	return v
}

// Package bots is everything that the bridge can do to a Bot. Sessions, classic
// frames and direct mode all end here, so each rule is enforced once.
//
// A transport reads a request with ParseClassic or ParseSession, and hands it to
// Service.Queue. From there:
//
//  1. The table in operations.go gives the operation's handler and the access
//     that it needs. Restrictions.permit refuses what the VM's operator forbids.
//  2. A write or a check waits for the earlier ones to the same Bot (joinLine).
//  3. The handler finds the gateway anew, looks the Bot up in the roster, and acts.
//  4. An ask or a check then follows its message to the reply (reply.go), looking
//     again whenever the gateway's events hint at a change (watch.go).
//
// Three invariants keep a message from being delivered twice. Its receipt is on
// disk before the gateway is called. Nothing is ever sent again. And
// "not delivered" is said only once the request can no longer arrive.
package bots

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// maxAtGateway bounds the operations that use the gateway at once.
	maxAtGateway = 16
	// A gateway that is restarting lists no Bots, or only some. It is asked
	// again, every rosterRetry, for up to rosterGrace.
	rosterGrace, rosterRetry = 5 * time.Second, 200 * time.Millisecond
)

// A Service carries out requests. It is safe for concurrent use.
type Service struct {
	// Open finds the gateway anew for each operation, so a restart costs nothing.
	Open func() (*gateway.Gateway, error)
	// OnGateway, if set, learns whether each operation could reach the gateway.
	OnGateway func(error)
	// OnSend learns of each send that the gateway accepts. It is set if Receipts is.
	OnSend func()

	Restrictions Restrictions
	// Receipts is nil in direct mode, which has only the classic operations.
	Receipts *receipts.Store

	setUp     sync.Once
	atGateway chan struct{} // holds a value for each operation that is using the gateway

	mu           sync.Mutex
	lastInLine   map[string]chan struct{} // by Bot; closed when its newest place is left
	openAsks     map[string]int           // by Bot: how many asks await its reply
	answeredAt   map[string]string        // by Bot: the newest entry when we answered its question
	missingSince map[string]time.Time     // for each Bot seen lately; zero while it is listed
	watches      map[*watch]bool
	stopEvents   context.CancelFunc // ends the event stream that the watches share
}

func (s *Service) init() {
	s.atGateway, s.lastInLine = make(chan struct{}, maxAtGateway), map[string]chan struct{}{}
	s.openAsks, s.answeredAt, s.watches = map[string]int{}, map[string]string{}, map[*watch]bool{}
	s.missingSince = map[string]time.Time{}
}

// A visit is one operation's use of the gateway, which stays pinned until leave
// is called.
type visit struct {
	*gateway.Gateway
	roster []gateway.Agent // the Bots that may be reached
	agent  gateway.Agent   // the one that the operation is about, if any
	leave  func()
}

// visit finds the gateway and, unless botID is empty, that Bot. If the roster
// looks like that of a gateway in mid-restart, it waits for a better one.
func (s *Service) visit(ctx context.Context, botID string) (visit, error) {
	v, err := s.fetchRoster(ctx)
	if err == nil && s.seemsIncomplete(v.roster, botID) {
		for giveUp := time.Now().Add(rosterGrace); time.Now().Before(giveUp) && ctx.Err() == nil; {
			v.leave()
			pause(ctx, rosterRetry)
			if v, err = s.fetchRoster(ctx); err == nil && !s.seemsIncomplete(v.roster, botID) {
				break
			}
		}
	}
	v.roster = filter(v.roster, func(a gateway.Agent) bool { return s.Restrictions.shows(a.ID) })
	i := slices.IndexFunc(v.roster, func(a gateway.Agent) bool { return a.ID == botID })
	if i >= 0 {
		v.agent = v.roster[i]
	} else if err == nil && botID != "" {
		err = wire.NoSuchBot()
	}
	if err != nil {
		v.leave()
	}
	return v, err
}

// seemsIncomplete reports whether a roster has lost, within rosterGrace, the Bot that is
// wanted or, if botID is empty, any Bot. For one Bot, an empty roster is always suspect.
func (s *Service) seemsIncomplete(roster []gateway.Agent, botID string) (incomplete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, since := range s.missingSince {
		s.missingSince[id] = cmp.Or(since, time.Now())
	}
	for _, agent := range roster {
		s.missingSince[agent.ID] = time.Time{}
	}
	for id, since := range s.missingSince {
		if !since.IsZero() && time.Since(since) > rosterGrace {
			delete(s.missingSince, id)
		} else if !since.IsZero() && (botID == "" || botID == id) {
			incomplete = true
		}
	}
	return incomplete || botID != "" && len(roster) == 0
}

// fetchRoster waits for room at the gateway and lists its Bots. The visit must be
// left even after an error.
func (s *Service) fetchRoster(ctx context.Context) (v visit, err error) {
	select {
	case s.atGateway <- struct{}{}:
		v.leave = func() { <-s.atGateway }
	case <-ctx.Done():
		return visit{leave: func() {}}, gaveUp(ctx)
	}
	if v.Gateway, err = s.Open(); err == nil {
		v.roster, err = v.Roster(ctx)
	}
	if s.OnGateway != nil && ctx.Err() == nil {
		s.OnGateway(err)
	}
	return v, err
}

// requireBot fails unless the Bot is in the roster.
func (s *Service) requireBot(ctx context.Context, botID string) error {
	v, err := s.visit(ctx, botID)
	if err == nil {
		v.leave()
	}
	return err
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// joinLine puts a request at the back of a Bot's line. wait returns once everyone
// ahead has left, or fails after startLimit. leave may be called at any time, and again.
func (s *Service) joinLine(botID string) (wait func(context.Context) error, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ahead, mine := s.lastInLine[botID], make(chan struct{})
	if ahead == nil {
		ahead = make(chan struct{})
		close(ahead)
	}
	s.lastInLine[botID] = mine
	wait = func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, startLimit)
		defer cancel()
		select {
		case <-ahead:
			return nil
		case <-ctx.Done():
			return gaveUp(ctx)
		}
	}
	return wait, sync.OnceFunc(func() {
		go func() {
			<-ahead // giving up must not let those behind overtake
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.lastInLine[botID] == mine {
				delete(s.lastInLine, botID)
			}
			close(mine)
		}()
	})
}

// markBusy makes other asks refuse a Bot until free is called. A Bot may not show
// as running until some time after it has taken a message.
func (s *Service) markBusy(botID string) (free func()) {
	s.countAsks(botID, 1)
	return sync.OnceFunc(func() { s.countAsks(botID, -1) })
}

// countAsks changes the number of asks that await a Bot's reply, and returns it.
func (s *Service) countAsks(botID string, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.openAsks[botID] += change; s.openAsks[botID] == 0 {
		delete(s.openAsks, botID)
	}
	return s.openAsks[botID]
}

// gaveUp is the error of a request whose context ended while it was waiting.
func gaveUp(ctx context.Context) error {
	if ctx.Err() == context.DeadlineExceeded {
		return wire.Fail(wire.CodeTimeout, "Other requests kept the gateway busy until the time limit. Wait a moment.")
	}
	return wire.Fail(wire.CodeCancelled, "The request was cancelled, or the companion is stopping.")
}

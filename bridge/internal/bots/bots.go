// Package bots is everything that the bridge can do to a Bot. Every transport
// ends here, so each rule is enforced once.
package bots

import (
	"context"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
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

	lines      lines
	watchers   watchers
	answeredAt sync.Map // by Bot: the last sequence number when its question was answered
	setUp      sync.Once
	atGateway  chan struct{} // one for each operation that is using it
}

const (
	// startLimit is how long a request may take to get as far as acting on a
	// Bot, which has 10 s more.
	startLimit = 20 * time.Second
	// answerLimit bounds a request, beyond the wait that it asks for.
	answerLimit = 28 * time.Second
)

// Queue gives a request whose arguments wire has checked its place in line, and
// returns the work, which must be run. Messages to one Bot, and checks on them,
// are dealt with in the order of these calls.
func (s *Service) Queue(req wire.Request, args wire.Value) func(context.Context) (any, error) {
	var botID string
	if target, ok := args.(interface{ Bot() string }); ok {
		botID = target.Bot()
	}
	p := place{leave: func() {}}
	if wire.Changes(req.Op) || req.Op == wire.OpCheck {
		p = s.lines.join(botID)
	}
	return func(ctx context.Context) (any, error) {
		defer p.leave()
		if err := s.Restrictions.permit(req.Op, botID); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, wire.PatienceOf(args).Wait()+answerLimit)
		defer cancel()
		return s.do(ctx, req, args, p)
	}
}

func (s *Service) do(ctx context.Context, req wire.Request, args wire.Value, p place) (any, error) {
	switch args := args.(type) {
	case *wire.SendArgs:
		return s.send(ctx, req, args, p)
	case *wire.AskArgs:
		return s.ask(ctx, req, args, p)
	case *wire.CheckArgs:
		return s.check(ctx, args, p)
	case *wire.WaitArgs:
		return s.wait(ctx, args)
	case *wire.AnswerArgs:
		return s.answer(ctx, args, p)
	case *wire.ReadArgs:
		snapshot, err := s.read(ctx, args)
		if req.V < wire.SessionVersion {
			snapshot = snapshot.Classic()
		}
		return snapshot, err
	case *wire.Target:
		if req.Op == wire.OpInterrupt {
			return s.interrupt(ctx, args, p)
		}
		return s.recent(ctx, args.BotID)
	}
	if req.Op == wire.OpStatus {
		return s.status(ctx)
	}
	return s.list(ctx)
}

// withRoster pins the gateway, and calls use with the Bots that may be reached.
func (s *Service) withRoster(ctx context.Context, use func(context.Context, *gateway.Gateway, []gateway.Agent) error) error {
	leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	var roster []gateway.Agent
	g, err := s.Open()
	if err == nil {
		roster, err = g.Roster(ctx)
	}
	if s.OnGateway != nil && ctx.Err() == nil {
		s.OnGateway(err)
	}
	if err != nil {
		return err
	}
	return use(ctx, g, slices.DeleteFunc(roster, func(agent gateway.Agent) bool { return !s.Restrictions.shows(agent.ID) }))
}

// withBot is withRoster for one Bot.
func (s *Service) withBot(ctx context.Context, id string, use func(context.Context, *gateway.Gateway, gateway.Agent) error) error {
	return s.withRoster(ctx, func(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent) error {
		i := slices.IndexFunc(roster, func(agent gateway.Agent) bool { return agent.ID == id })
		if i < 0 {
			return wire.NoSuchBot()
		}
		return use(ctx, g, roster[i])
	})
}

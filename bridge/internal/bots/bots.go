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
	// OnSend, if set, learns of each send that the gateway accepts.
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

	recentReceipts = 20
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

func (s *Service) do(ctx context.Context, req wire.Request, args wire.Value, p place) (result any, err error) {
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
		recent, err := s.Receipts.Recent(args.BotID, recentReceipts)
		if err == nil && len(recent) == 0 { // a wrong id must not read as "nothing was sent"
			err = s.withBot(ctx, args.BotID, func(context.Context, *gateway.Gateway, gateway.Agent) error { return nil })
		}
		return wire.Receipts{Receipts: recent, Since: s.Receipts.Since()}, err
	}
	err = s.withRoster(ctx, func(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent) (err error) {
		list := wire.Roster{Bots: []wire.Bot{}}
		for _, agent := range roster {
			list.Bots = append(list.Bots, agent.Bot)
		}
		if result = list; req.Op == wire.OpStatus {
			result, err = s.status(ctx, g, len(roster))
		}
		return err
	})
	return result, err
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

func (s *Service) status(ctx context.Context, g *gateway.Gateway, botCount int) (wire.Status, error) {
	health, err := g.Health(ctx)
	// Upstream's client calls a companion outdated unless it lists the first four.
	capabilities := []string{wire.OpStatus, wire.OpList, wire.OpRead, wire.OpSend, wire.OpAsk, wire.OpCheck, wire.OpReceipts, wire.OpWait}
	if s.Restrictions.ReadOnly {
		capabilities = append(capabilities, "read_only")
	} else if s.Restrictions.AllowControl {
		capabilities = append(capabilities, wire.OpAnswer, wire.OpInterrupt)
	}
	return wire.Status{
		CompanionVersion: wire.Version,
		ProtocolVersions: []int{1, 2, 3, wire.SessionVersion},
		Capabilities:     capabilities,
		GatewayHealthy:   health.OK,
		GatewayBusy:      health.Busy,
		BotCount:         botCount,
	}, err
}

func (s *Service) read(ctx context.Context, args *wire.ReadArgs) (snapshot wire.Snapshot, err error) {
	err = s.withBot(ctx, args.BotID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) (err error) {
		if args.RestCursor != "" {
			snapshot, err = g.ReadRest(ctx, agent, args.RestCursor)
		} else {
			snapshot, err = g.Read(ctx, agent, args.Limit, args.BeforeSequence)
		}
		return err
	})
	return snapshot, err
}

// wait keeps upstream's meaning: a Bot that has not started yet is idle.
func (s *Service) wait(ctx context.Context, args *wire.WaitArgs) (w wire.Waited, err error) {
	watch := s.watch(args.BotID, args.Wait())
	defer watch.stop()
	for {
		if w.Snapshot, err = s.read(ctx, &args.ReadArgs); err != nil {
			return w, err
		}
		state := w.State()
		w.Observations, w.ObservedWorking = w.Observations+1, w.ObservedWorking || state == wire.StateWorking
		if w.EndOfWait() != wire.StopTimeout || watch.expired() {
			return w, nil
		}
		if err := watch.next(ctx); err != nil {
			return w, err
		}
	}
}

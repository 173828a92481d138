package bots

import (
	"context"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// The operations in this file change nothing.

const recentReceipts = 20

func (s *Service) status(ctx context.Context) (wire.Status, error) {
	status := wire.Status{
		CompanionVersion: plain.Version,
		ProtocolVersions: []int{1, 2, 3, wire.SessionVersion},
		// Upstream's client calls a companion outdated unless it lists the first four.
		Capabilities: []string{wire.OpStatus, wire.OpList, wire.OpRead, wire.OpSend, wire.OpAsk, wire.OpCheck, wire.OpReceipts, wire.OpWait},
	}
	if s.Restrictions.ReadOnly {
		status.Capabilities = append(status.Capabilities, "read_only")
	} else if s.Restrictions.AllowControl {
		status.Capabilities = append(status.Capabilities, wire.OpAnswer, wire.OpInterrupt)
	}
	err := s.withRoster(ctx, func(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent) error {
		health, err := g.Health(ctx)
		status.GatewayHealthy, status.GatewayBusy, status.BotCount = health.OK, health.Busy, len(roster)
		return err
	})
	return status, err
}

func (s *Service) list(ctx context.Context) (wire.Roster, error) {
	list := wire.Roster{Bots: []wire.Bot{}}
	err := s.withRoster(ctx, func(_ context.Context, _ *gateway.Gateway, roster []gateway.Agent) error {
		for _, agent := range roster {
			list.Bots = append(list.Bots, agent.Bot)
		}
		return nil
	})
	return list, err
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
		w.Observations++
		w.ObservedWorking = w.ObservedWorking || w.State() == wire.StateWorking
		if w.EndOfWait() != wire.StopTimeout || watch.expired() {
			return w, nil
		}
		if err := watch.next(ctx); err != nil {
			return w, err
		}
	}
}

func (s *Service) recent(ctx context.Context, botID string) (wire.Receipts, error) {
	recent, err := s.Receipts.Recent(botID, recentReceipts)
	if err == nil && len(recent) == 0 { // a wrong id must not read as "nothing was sent"
		err = s.withBot(ctx, botID, func(context.Context, *gateway.Gateway, gateway.Agent) error { return nil })
	}
	return wire.Receipts{Receipts: recent, Since: s.Receipts.Since()}, err
}

package bots

import (
	"context"

	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/release"
)

// The handlers in this file change nothing.

func (s *Service) status(ctx context.Context, v visit, _ *wire.NoArgs) (any, error) {
	health, err := v.Health(ctx)
	return wire.Status{
		CompanionVersion: release.Version, ProtocolVersions: []int{1, 2, 3, wire.SessionVersion},
		Capabilities: s.capabilities(), BotCount: len(v.roster),
		GatewayHealthy: health.OK, GatewayBusy: health.Busy,
	}, err
}

// capabilities names the operations, then what stands in their way. Plain writes
// are listed even under --read-only, or upstream's client would call us outdated.
func (s *Service) capabilities() (names []string) {
	for _, op := range operations() {
		if op.access != controlAccess || s.Restrictions.permit(op.access, "") == nil {
			names = append(names, op.name)
		}
	}
	if s.Restrictions.ReadOnly {
		names = append(names, "read_only")
	}
	if s.Receipts != nil && s.Receipts.SendsRefused() {
		names = append(names, wire.SendsRefused)
	}
	return names
}

func (s *Service) list(ctx context.Context, v visit, _ *wire.NoArgs) (any, error) {
	list := wire.Roster{Bots: []wire.Bot{}}
	for _, agent := range v.roster {
		list.Bots = append(list.Bots, agent.Bot)
	}
	return list, nil
}

func (s *Service) read(ctx context.Context, req request,
	args *wire.ReadArgs) (wire.Snapshot, error) {
	v, err := s.visit(ctx, args.BotID)
	if err != nil {
		return wire.Snapshot{}, err
	}
	defer v.leave()
	if args.RestCursor != "" {
		return v.ReadRest(ctx, v.agent, args.RestCursor)
	}
	snapshot, err := v.Read(ctx, v.agent, args.Limit, args.BeforeSequence)
	if req.V < wire.SessionVersion {
		snapshot = snapshot.Classic()
	}
	return snapshot, err
}

// wait keeps upstream's meaning: a Bot that has not started yet is idle. Once it
// has seen the Bot, it outlasts a gateway that is down for a while.
func (s *Service) wait(ctx context.Context, req request,
	args *wire.WaitArgs) (w wire.Waited, err error) {
	watch := s.watch(args.BotID, args.Wait())
	defer watch.stop()
	for {
		if w.Snapshot, err = s.read(ctx, req, &args.ReadArgs); err == nil {
			w.Observations++
			w.ObservedWorking = w.ObservedWorking || w.State() == wire.StateWorking
		}
		hopeless := w.Observations == 0 || wire.HasCode(err, wire.CodeBotNotFound) ||
			wire.HasCode(err, wire.CodeOutputLimit)
		if hopeless || w.EndOfWait() != wire.StopTimeout || watch.expired() {
			return w, err
		}
		if !watch.next(ctx) {
			return w, gaveUp(ctx)
		}
	}
}

func (s *Service) recentReceipts(ctx context.Context, _ request, args *wire.Target) (any, error) {
	recent, err := s.Receipts.Recent(args.BotID, 20)
	if err == nil && len(recent) == 0 { // a wrong id must not read as "nothing was sent"
		err = s.requireBot(ctx, args.BotID)
	}
	return wire.Receipts{Receipts: recent, Since: s.Receipts.Since()}, err
}

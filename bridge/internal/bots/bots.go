// Package bots is everything that the bridge can do to a Bot. Every transport
// ends here, so each rule is enforced once.
package bots

import (
	"context"
	"slices"

	"codex-grok-mcp/bridge/internal/gateway"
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
}

// Do carries out a request whose arguments wire has checked.
func (s *Service) Do(ctx context.Context, req wire.Request, args wire.Value) (any, error) {
	if s.Restrictions.ReadOnly && req.Op == wire.OpSend {
		return nil, wire.Fail(wire.CodeNotPermitted, "The VM's operator made the companion read-only.")
	}
	g, roster, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	switch args := args.(type) {
	case *wire.ReadArgs:
		return s.read(ctx, g, roster, args)
	case *wire.SendArgs:
		return s.send(ctx, g, roster, req.ID, args)
	}
	if req.Op == wire.OpStatus {
		return s.status(ctx, g, roster)
	}
	list := wire.Roster{Bots: []wire.Bot{}}
	for _, agent := range roster {
		list.Bots = append(list.Bots, agent.Bot)
	}
	return list, nil
}

// connect pins the gateway and fetches the Bots that may be reached.
func (s *Service) connect(ctx context.Context) (g *gateway.Gateway, roster []gateway.Agent, err error) {
	if g, err = s.Open(); err == nil {
		roster, err = g.Roster(ctx)
	}
	if s.OnGateway != nil && ctx.Err() == nil {
		s.OnGateway(err)
	}
	return g, slices.DeleteFunc(roster, func(agent gateway.Agent) bool { return !s.Restrictions.shows(agent.ID) }), err
}

func find(roster []gateway.Agent, id string) (gateway.Agent, error) {
	i := slices.IndexFunc(roster, func(agent gateway.Agent) bool { return agent.ID == id })
	if i < 0 {
		return gateway.Agent{}, wire.NoSuchBot()
	}
	return roster[i], nil
}

func (s *Service) status(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent) (wire.Status, error) {
	health, err := g.Health(ctx)
	// Upstream's client calls a companion outdated unless it lists these four.
	capabilities := []string{wire.OpStatus, wire.OpList, wire.OpRead, wire.OpSend}
	if s.Restrictions.ReadOnly {
		capabilities = append(capabilities, "read_only")
	}
	return wire.Status{
		CompanionVersion: wire.Version,
		ProtocolVersions: []int{1, 2, 3},
		Capabilities:     capabilities,
		GatewayHealthy:   health.OK,
		GatewayBusy:      health.Busy,
		BotCount:         len(roster),
	}, err
}

func (s *Service) read(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent, args *wire.ReadArgs) (wire.Snapshot, error) {
	agent, err := find(roster, args.BotID)
	if err != nil {
		return wire.Snapshot{}, err
	}
	return g.Read(ctx, agent, args.Limit, args.BeforeSequence)
}

func (s *Service) send(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent, id string, args *wire.SendArgs) (wire.Sent, error) {
	agent, err := find(roster, args.BotID)
	if err != nil {
		return wire.Sent{}, err
	}
	// Abandoning the call now would only make its outcome unknown.
	id, err = g.Send(context.WithoutCancel(ctx), agent.ID, args.Message, id)
	if err == nil && s.OnSend != nil {
		s.OnSend()
	}
	return wire.Sent{Accepted: true, RequestID: id}, err
}

// Package bots is everything that the bridge can do to a Bot. Every transport
// ends here, so each rule is enforced once.
package bots

import (
	"context"
	"slices"
	"sync"
	"time"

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

	lines     lines
	setUp     sync.Once
	atGateway chan struct{} // one for each operation that is using it
}

// startLimit is how long a request may take to get as far as its last call to
// the gateway, which has 10 s more.
const startLimit = 20 * time.Second

// Queue gives a request whose arguments wire has checked its place in line, and
// returns the work, which must be run. Sends to one Bot are made in the order
// of these calls.
func (s *Service) Queue(req wire.Request, args wire.Value) func(context.Context) (any, error) {
	send, ordered := args.(*wire.SendArgs)
	var p place
	if ordered {
		p = s.lines.join(send.BotID)
	}
	return func(ctx context.Context) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, startLimit)
		defer cancel()
		if ordered {
			defer p.leave()
			if err := p.wait(ctx); err != nil {
				return nil, err
			}
		}
		return s.do(ctx, req, args)
	}
}

func (s *Service) do(ctx context.Context, req wire.Request, args wire.Value) (any, error) {
	if s.Restrictions.ReadOnly && wire.Changes(req.Op) {
		return nil, wire.Fail(wire.CodeNotPermitted, "The VM's operator made the companion read-only.")
	}
	leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	g, roster, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	switch args := args.(type) {
	case *wire.ReadArgs:
		return s.read(ctx, g, roster, req, args)
	case *wire.SendArgs:
		return s.send(ctx, g, roster, req, args)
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
		ProtocolVersions: []int{1, 2, 3, wire.SessionVersion},
		Capabilities:     capabilities,
		GatewayHealthy:   health.OK,
		GatewayBusy:      health.Busy,
		BotCount:         len(roster),
	}, err
}

func (s *Service) read(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent, req wire.Request, args *wire.ReadArgs) (wire.Snapshot, error) {
	agent, err := find(roster, args.BotID)
	if err != nil {
		return wire.Snapshot{}, err
	}
	snapshot, err := g.Read(ctx, agent, args.Limit, args.BeforeSequence)
	snapshot.BotName = nameFor(req, agent)
	return snapshot, err
}

// nameFor is empty for a classic request, whose result has no room for a name.
func nameFor(req wire.Request, agent gateway.Agent) string {
	if req.V < wire.SessionVersion {
		return ""
	}
	return agent.Name
}

func (s *Service) send(ctx context.Context, g *gateway.Gateway, roster []gateway.Agent, req wire.Request, args *wire.SendArgs) (wire.Sent, error) {
	agent, err := find(roster, args.BotID)
	if err != nil {
		return wire.Sent{}, err
	}
	// Abandoning the call now would only make its outcome unknown.
	id, err := g.Send(context.WithoutCancel(ctx), agent.ID, args.Message, req.ID)
	if err == nil && s.OnSend != nil {
		s.OnSend()
	}
	return wire.Sent{Accepted: true, RequestID: id, BotName: nameFor(req, agent)}, err
}

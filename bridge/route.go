package bridge

import (
	"context"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
)

// A route carries one request to the Bots' operations and brings the result
// back, decoded and checked.
type route interface {
	call(ctx context.Context, op string, args wire.Value, result any) error
	// release gives back whatever the route holds for a call yet to be made.
	release()
}

// connect returns the route for one operation, which must release it.
func (c *Client) connect(ctx context.Context) (route, error) {
	set, err := c.load()
	if err != nil {
		return nil, err
	} else if set.direct != nil {
		return directRoute{&bots.Service{Open: func() (*gateway.Gateway, error) { return set.direct, nil }}}, nil
	}
	r, err := c.reach(ctx, set.pairing)
	if names := routine.Names(c.ConfigDir); err == errOffline && names != nil {
		return nil, companionOffline{names}
	}
	if _, classic := r.(*classicRoute); !classic || c.SessionsOnly == nil {
		return r, err
	}
	forbidden, err := c.SessionsOnly()
	if forbidden {
		err = wire.Fail(wire.CodeUpgradeRequired, "GROK_MCP_SESSIONS_ONLY is set, and the relay or the companion offers no sessions. Update them, or unset it.")
	}
	if err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

// over runs one operation on the best route.
func over[T any](ctx context.Context, c *Client, operation func(route) (T, error)) (result T, err error) {
	r, err := c.connect(ctx)
	if err != nil {
		return result, err
	}
	defer r.release()
	return operation(r)
}

// directRoute runs the companion's operations in this process.
type directRoute struct{ service *bots.Service }

func (r directRoute) call(ctx context.Context, op string, args wire.Value, result any) error {
	value, err := r.service.Queue(wire.Request{ID: wire.NewUUID(), Op: op}, args)(ctx)
	if err != nil {
		return err
	}
	return verify.Exact(plain.Marshal(value), result)
}

func (directRoute) release() {}

func needSession(r route, feature string) (sessionRoute, error) {
	switch r := r.(type) {
	case sessionRoute:
		return r, nil
	case directRoute:
		return sessionRoute{}, wire.Fail(wire.CodeUpgradeRequired, feature+" needs a companion, which direct mode lacks. Pair with one.")
	}
	return sessionRoute{}, wire.Fail(wire.CodeUpgradeRequired, feature+" needs a session, and the relay or the companion offers none. Update the relay and the companion to this project's.")
}

// onSession makes one call that needs a session.
func (c *Client) onSession(ctx context.Context, feature, op string, args wire.Value, result any) error {
	_, err := over(ctx, c, func(r route) (any, error) {
		if _, err := needSession(r, feature); err != nil {
			return nil, err
		}
		return nil, r.call(ctx, op, args, result)
	})
	return err
}

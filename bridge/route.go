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

// A route is a way to reach the gateway's Bots: a sessionRoute, a classicRoute or a
// directRoute.
type route interface {
	// call makes one request, and decodes and checks the response into result.
	call(ctx context.Context, op string, args wire.Value, result any) error
	// release frees any socket that the route has opened and not used.
	release()
}

// connect picks the route for one operation. The caller must release it.
func (c *Client) connect(ctx context.Context) (route, error) {
	config, err := c.loadConfig()
	if err != nil {
		return nil, err
	} else if config.direct != nil {
		open := func() (*gateway.Gateway, error) { return config.direct, nil }
		return directRoute{&bots.Service{Open: open}}, nil
	}
	r, err := c.connectToCompanion(ctx, config.pairing)
	if names := routine.Names(c.ConfigDir); err == errOffline && names != nil {
		return nil, offlineWithRoutinesError{names}
	}
	if _, classic := r.(*classicRoute); !classic || c.SessionsOnly == nil {
		return r, err
	}
	forbidden, err := c.SessionsOnly()
	if forbidden {
		err = wire.Fail(wire.CodeUpgradeRequired,
			"GROK_MCP_SESSIONS_ONLY is set, and the relay or the companion offers no sessions. "+
				"Update them, or unset it.")
	}
	if err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

// withRoute runs operation on the best route, and then releases the route.
func withRoute[T any](
	ctx context.Context, c *Client, operation func(route) (T, error),
) (result T, err error) {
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

// requireSession returns r if it is a session. Otherwise its error says that feature
// needs one.
func requireSession(r route, feature string) (sessionRoute, error) {
	switch r := r.(type) {
	case sessionRoute:
		return r, nil
	case directRoute:
		return sessionRoute{}, wire.Fail(wire.CodeUpgradeRequired,
			feature+" needs a companion, which direct mode lacks. Pair with one.")
	}
	return sessionRoute{}, wire.Fail(wire.CodeUpgradeRequired,
		feature+" needs a session, and the relay or the companion offers none. "+
			"Update the relay and the companion to this project's.")
}

// callOnSession makes one request that only a session can carry.
func (c *Client) callOnSession(
	ctx context.Context, feature, op string, args wire.Value, result any,
) error {
	_, err := withRoute(ctx, c, func(r route) (any, error) {
		if _, err := requireSession(r, feature); err != nil {
			return nil, err
		}
		return nil, r.call(ctx, op, args, result)
	})
	return err
}

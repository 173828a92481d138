package bots

import (
	"context"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// An access says whether an operation writes, and so which restriction it is
// under. The zero value is the strictest, for an operation that nobody classified.
type access int

const (
	controlAccess access = iota // a write that also needs --allow-control
	writeAccess                 // refused by --read-only
	checkAccess                 // a read that waits behind the Bot's earlier writes
	readAccess
)

// An operation is one row of the table below.
type operation struct {
	name           string
	access         access
	classicVersion int // its "v" in a classic frame; 0 if it needs a session
	newArgs        func() wire.Value
	run            func(*Service, context.Context, request, wire.Value) (any, error)
}

// operations is all that a workstation can ask for. Parsing, dispatch, restrictions
// and capabilities read this table, and nothing else. It is a function so that a
// program that never talks to a Bot does not build the table as it starts.
func operations() []operation {
	return []operation{
		declare(wire.OpStatus, readAccess, 3, withVisit((*Service).status)),
		declare(wire.OpList, readAccess, 1, withVisit((*Service).list)),
		declare(wire.OpRead, readAccess, 2, (*Service).read),
		declare(wire.OpSend, writeAccess, 1, (*Service).send),
		declare(wire.OpAsk, writeAccess, 0, (*Service).ask),
		declare(wire.OpCheck, checkAccess, 0, (*Service).check),
		declare(wire.OpReceipts, readAccess, 0, (*Service).recentReceipts),
		declare(wire.OpWait, readAccess, 0, (*Service).wait),
		declare(wire.OpAnswer, controlAccess, 0, withVisit((*Service).answer)),
		declare(wire.OpInterrupt, controlAccess, 0, withVisit((*Service).interrupt)),
	}
}

// declare makes a row. The type of the operation's arguments comes from its handler.
func declare[Args, Result any](name string, needs access, classicVersion int,
	handler func(*Service, context.Context, request, *Args) (Result, error)) operation {
	return operation{name, needs, classicVersion,
		func() wire.Value { return any(new(Args)).(wire.Value) },
		func(s *Service, ctx context.Context, req request, args wire.Value) (any, error) {
			return handler(s, ctx, req, any(args).(*Args))
		}}
}

// withVisit adapts a handler that needs the gateway from start to end, and never waits.
func withVisit[Args any](handler func(*Service, context.Context, visit, *Args) (any, error),
) func(*Service, context.Context, request, *Args) (any, error) {
	return func(s *Service, ctx context.Context, req request, args *Args) (any, error) {
		ctx, cancel := context.WithDeadline(ctx, req.startBy)
		defer cancel()
		v, err := s.visit(ctx, req.botID)
		if err != nil {
			return nil, err
		}
		defer v.leave()
		return handler(s, ctx, v, args)
	}
}

// lookUp returns the zero operation for an unknown name.
func lookUp(name string) operation {
	for _, op := range operations() {
		if op.name == name {
			return op
		}
	}
	return operation{}
}

// IsWrite reports whether op may do something to a Bot, and so must never be
// repeated unasked.
func IsWrite(op string) bool { return lookUp(op).access <= writeAccess }

// ClassicVersion returns the "v" that op has in a classic frame, or 0.
func ClassicVersion(op string) int { return lookUp(op).classicVersion }

// ParseClassic reads the plaintext of a classic frame. The arguments come back as
// a pointer to their type.
func ParseClassic(data []byte) (req wire.Request, args wire.Value, err error) {
	if wire.Decode(data, &req) != nil || req.V != ClassicVersion(req.Op) {
		return req, nil, plain.ErrMalformed
	}
	args = lookUp(req.Op).newArgs()
	err = wire.Decode(req.Args, args)
	// These two arguments exist only on a session.
	if send, ok := args.(*wire.SendArgs); ok && send.RequestID != "" {
		err = plain.ErrMalformed
	} else if read, ok := args.(*wire.ReadArgs); ok && read.RestCursor != "" {
		err = plain.ErrMalformed
	}
	return req, args, err
}

// ParseSession returns a pointer to the arguments of a request from a session.
func ParseSession(req wire.Request) (args wire.Value, err error) {
	if op := lookUp(req.Op); op.newArgs != nil {
		args = op.newArgs()
	} else if req.Op == wire.OpCancel { // which the session itself carries out
		args = new(wire.CancelArgs)
	}
	return args, req.DecodeArgs(args)
}

const (
	// startLimit is how long a request may take to get as far as acting on a Bot.
	startLimit = 20 * time.Second
	// responseLimit bounds a request, beyond the wait that it asks for.
	responseLimit = 28 * time.Second
)

// A request is what a handler gets beside its arguments.
type request struct {
	wire.Request
	botID string // empty if it is about none
	// leaveLine lets the next write to the Bot begin before this request has
	// ended. It may be called more than once.
	leaveLine func()
	// startBy is the deadline for the steps that come before acting on the Bot.
	startBy time.Time
}

// Queue gives a parsed request its place in line, and returns the work, which must
// be run. Writes to one Bot, and checks on them, happen in the order of these calls.
func (s *Service) Queue(req wire.Request, args wire.Value) func(context.Context) (any, error) {
	s.setUp.Do(s.init)
	op, botID := lookUp(req.Op), ""
	if target, ok := args.(interface{ Bot() string }); ok {
		botID = target.Bot()
	}
	waitInLine, leaveLine := func(context.Context) error { return nil }, func() {}
	if op.access != readAccess {
		waitInLine, leaveLine = s.joinLine(botID)
	}
	return func(ctx context.Context) (any, error) {
		defer leaveLine()
		startBy := time.Now().Add(startLimit)
		ctx, cancel := context.WithTimeout(ctx, wire.WaitLimitOf(args).Wait()+responseLimit)
		defer cancel()
		if err := s.Restrictions.permit(op.access, botID); err != nil {
			return nil, err
		}
		if err := waitInLine(ctx); err != nil {
			return nil, err
		}
		return op.run(s, ctx, request{req, botID, leaveLine, startBy}, args)
	}
}

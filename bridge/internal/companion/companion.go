// Package companion serves a pairing from inside the VM. It keeps one socket
// open to the relay, answers the requests that arrive on it, and listens on
// nothing.
//
// The relay is not trusted, so a request passes these steps in order:
//
//  1. socket.receive sorts the relay's messages by workstation and protocol.
//  2. acceptPart (a session) or acceptClassic (a lone frame) decrypts the
//     request, which proves that its sender holds the pairing's key.
//  3. A request that is stale or repeated is refused. A session's nonces rule
//     out a repeat; classic frames need seenRequests and the replay ledger.
//  4. companion.start hands it to package bots, which applies the restrictions
//     and calls the gateway.
//
// Other processes learn of a companion only through files: lease.go says which
// process it is, and state.go how it is doing.
package companion

import (
	"context"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/release"
)

const (
	minBackoff = 250 * time.Millisecond
	maxBackoff = 15 * time.Second
	// A socket that lasts this long resets the backoff.
	healthyAfter = 5 * time.Second

	maxRunning = 1024
	maxWaiting = 256
)

// Config is what a companion is given.
type Config struct {
	Pairing      pairing.Pairing
	Restrictions bots.Restrictions
	Hardening    harden.Report
	StateDir     string
	Getenv       func(string) string // for finding the gateway
	Log          *log.Logger         // gets changes of state, and sends that the ledger refuses
}

type companion struct {
	Config
	service *bots.Service
	replay  *receipts.Replay
	seen    seenRequests
	state   *state

	// Each request in progress holds a slot. Those that wait for a Bot have slots
	// of their own, so that they cannot shut out the rest.
	slots, waitSlots chan struct{}
	running          sync.WaitGroup
}

// Run serves until ctx ends, and then lets running requests finish.
func Run(ctx context.Context, cfg Config) {
	cfg.Log.Printf("companion %s: restrictions %s, hardening %s",
		release.Version, plain.Marshal(cfg.Restrictions), plain.Marshal(cfg.Hardening))
	status := ReadStatus(cfg.StateDir, 0)
	status.Running, status.PID, status.Version = true, os.Getpid(), release.Version
	status.Restrictions, status.Hardening = &cfg.Restrictions, &cfg.Hardening
	c := &companion{
		Config:    cfg,
		seen:      seenRequests{byID: map[string]seenRequest{}},
		replay:    receipts.NewReplay(cfg.StateDir, cfg.Pairing.Channel()),
		state:     newState(cfg.StateDir, cfg.Log, status),
		slots:     make(chan struct{}, maxRunning),
		waitSlots: make(chan struct{}, maxWaiting),
	}
	defer c.state.close()
	secrets := cfg.Pairing.Secrets()
	open := func() (*gateway.Gateway, error) { return gateway.Discover(cfg.Getenv, secrets...) }
	c.service = &bots.Service{
		Open:         open,
		OnGateway:    c.state.setGateway,
		OnSend:       c.state.noteSend,
		Restrictions: cfg.Restrictions,
		Receipts:     receipts.Open(cfg.StateDir),
	}
	_, err := open()
	c.state.setGateway(err)

	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		conn, err := link.Dial(ctx, nil, c.Pairing, channel.Bridge, channel.Shared)
		if err == nil {
			c.state.setRelay(nil)
			since := time.Now()
			s := &socket{c, conn, map[uint32]*peer{}}
			if err = s.serve(ctx); time.Since(since) > healthyAfter || err == errLateAnswer {
				backoff = minBackoff
			}
		}
		if ctx.Err() != nil {
			break
		}
		c.state.setRelay(err)
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		case <-ctx.Done():
		}
	}
	c.running.Wait()
}

// start runs a request, or refuses it if too many are running. Either way it
// calls respond once.
func (c *companion) start(ctx context.Context, req wire.Request, args wire.Value,
	respond func(any, error)) {
	slots := c.slots
	if wire.WaitLimitOf(args).WaitMS > 0 {
		slots = c.waitSlots
	}
	select {
	case slots <- struct{}{}:
	default:
		respond(nil, wire.Fail(wire.CodeBusy, "The companion has its limit of 1024 requests, or 256 waits, in progress. Wait a moment."))
		return
	}
	work := c.service.Queue(req, args)
	c.running.Go(func() {
		respond(work(ctx))
		<-slots
	})
}

// encodeResponse puts an error in place of a response that is over limit bytes.
// Only a session's response has room for the error's words.
func encodeResponse(req wire.Request, result any, err error, limit int) []byte {
	if response := plain.Marshal(req.Answer(result, err)); len(response) <= limit {
		return response
	}
	tooLarge := wire.Fail(wire.CodeOutputLimit, "The answer is over the limit of 4 MiB. Ask for less.")
	return plain.Marshal(req.Answer(nil, tooLarge))
}

// isFresh reports whether a request's timestamp is recent. The check stops a relay from
// holding a request back and releasing it later.
func isFresh(req wire.Request) bool {
	age := time.Now().UnixMilli() - req.IssuedAtMS
	return -wire.MaxSkewMS <= age && age <= wire.MaxSkewMS
}

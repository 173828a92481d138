// Package companion serves a pairing from inside the VM: it keeps one socket
// open to the relay and answers the requests that arrive on it. It listens on
// nothing.
package companion

import (
	"context"
	"errors"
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
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

const (
	minBackoff = 250 * time.Millisecond
	maxBackoff = 15 * time.Second
	// A socket that lasts this long resets the backoff.
	healthyAfter = 5 * time.Second

	maxRunning = 16
)

// Config is what a companion is given.
type Config struct {
	Pairing      pairing.Pairing
	Restrictions bots.Restrictions
	Hardening    harden.Report
	StateDir     string
	Getenv       func(string) string // for finding the gateway
	Log          *log.Logger         // gets each change of state, and nothing else
}

type companion struct {
	Config
	service *bots.Service
	replay  *receipts.Replay
	seen    seenRequests
	state   *state

	slots   chan struct{} // one for each running request
	running sync.WaitGroup
}

// Run serves until ctx ends, and then lets running requests finish.
func Run(ctx context.Context, cfg Config) {
	cfg.Log.Printf("companion %s: restrictions %s, hardening %s", wire.Version, wire.Marshal(cfg.Restrictions), wire.Marshal(cfg.Hardening))
	status := ReadStatus(cfg.StateDir, 0)
	status.Running, status.PID, status.Version = true, os.Getpid(), wire.Version
	status.Restrictions, status.Hardening = cfg.Restrictions, &cfg.Hardening
	c := &companion{
		Config: cfg,
		replay: receipts.NewReplay(cfg.StateDir, cfg.Pairing.Channel()),
		state:  newState(cfg.StateDir, cfg.Log, status),
		slots:  make(chan struct{}, maxRunning),
	}
	defer c.state.close()
	c.service = &bots.Service{
		Open:         func() (*gateway.Gateway, error) { return gateway.Discover(cfg.Getenv, cfg.Pairing.Secrets()...) },
		OnGateway:    c.state.setGateway,
		OnSend:       c.state.noteSend,
		Restrictions: cfg.Restrictions,
	}
	_, err := c.service.Open()
	c.state.setGateway(err)

	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		conn, err := link.Dial(ctx, c.Pairing, channel.Bridge)
		if err == nil {
			c.state.setRelay(nil)
			since := time.Now()
			if err = c.serve(ctx, conn); time.Since(since) > healthyAfter || err == errLateAnswer {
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

// serve answers on one socket until it fails, and says why it did.
func (c *companion) serve(ctx context.Context, conn *websocket.Conn) error {
	defer conn.Abort()
	messages, failed := make(chan websocket.Message), make(chan error, 1)
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			m, err := conn.Read()
			if err != nil {
				failed <- err
				return
			}
			select {
			case messages <- m:
			case <-done:
			}
		}
	}()

	for {
		select {
		case m := <-messages:
			reply := func(frame []byte) { conn.Write(websocket.Message{Data: frame}) }
			if m.Binary || !c.acceptClassic(ctx, m.Data, reply) {
				conn.Close(channel.ClosePeerRejected, "invalid frame")
				return wire.Fail(wire.CodeInvalidResponse, "A frame was refused: its sender has another key, or a newer protocol.")
			}
		case err := <-failed:
			return explainLoss(err)
		case <-ctx.Done():
			c.running.Wait() // so that a send in flight can still report its outcome
			conn.Close(websocket.CloseGoingAway, "stopping")
			return nil
		}
	}
}

var errLateAnswer = wire.Fail(wire.CodeUnavailable, "The relay closed the socket, because a caller had left before its answer.")

func explainLoss(err error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	switch {
	case ok && closed.Code == channel.CloseReplaced:
		return wire.Fail(wire.CodeUnavailable, "Another companion took over this pairing. Stop one of them.")
	case ok && closed.Code == channel.ClosePeerUnavailable:
		return errLateAnswer
	}
	return wire.Fail(wire.CodeUnavailable, "The connection to the relay was lost.")
}

// start runs work unless too much is running already.
func (c *companion) start(work func()) bool {
	select {
	case c.slots <- struct{}{}:
		c.running.Go(func() { work(); <-c.slots })
		return true
	default:
		return false
	}
}

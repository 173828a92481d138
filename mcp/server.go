// Package mcp serves the Model Context Protocol over stdio. It knows nothing
// of Grok.
//
// One Server speaks both eras of the protocol and picks one for each request:
// the legacy revisions, which open with initialize, and the stateless revision
// 2026-07-28, whose requests carry their own version and capabilities. Tools,
// prompts, roots and confirmation forms are written once and work in both.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	maxLineBytes = 4 << 20
	maxOpenCalls = 256
	maxBatch     = 256
	// Codex sends SIGKILL two seconds after SIGTERM.
	shutdownGrace = 1900 * time.Millisecond
)

// A Server describes what is offered to clients.
type Server struct {
	Name, Version string
	Instructions  string
	// Tools is asked on every request, so the list may change while serving.
	Tools   func() []Tool
	Prompts []Prompt
}

// conn is the state of one Serve.
type conn struct {
	server  *Server
	forms   forms
	awaited sync.Map       // idKey of a request of ours → chan object
	active  sync.WaitGroup // goroutines that still owe a reply

	writeMu sync.Mutex
	out     *json.Encoder
	hangUp  context.CancelCauseFunc

	mu     sync.Mutex
	legacy peer                               // what initialize settled
	calls  map[string]context.CancelCauseFunc // open tool calls, by request id
}

// Serve answers requests from in until it ends or ctx is cancelled. It then
// cancels the open calls and gives them a moment to clean up.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	c := &conn{
		server: s,
		out:    json.NewEncoder(out),
		hangUp: hangUp,
		legacy: peer{version: legacyVersions[0]},
		calls:  map[string]context.CancelCauseFunc{},
	}
	c.out.SetEscapeHTML(false)
	go func() { hangUp(c.readLoop(ctx, in)) }()
	<-ctx.Done()

	// startCall checks ctx under mu, so no call starts after this point.
	c.mu.Lock()
	finished := make(chan struct{})
	go func() { c.active.Wait(); close(finished) }()
	c.mu.Unlock()
	select {
	case <-finished:
	case <-time.After(shutdownGrace):
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (c *conn) readLoop(ctx context.Context, in io.Reader) error {
	lines := newLineReader(in)
	for ctx.Err() == nil {
		line, err := lines.next()
		switch {
		case errors.Is(err, errLineTooLong):
			c.write(failure(leadingID(line), codeInvalidRequest, err.Error()))
		case err != nil:
			return err
		case len(line) == 0:
		case line[0] == '[' && validJSON(line):
			c.handleBatch(ctx, line)
		default:
			c.handle(ctx, line, func(r *response) {
				if r != nil {
					c.write(r)
				}
			})
		}
	}
	return nil
}

// handle takes one message and calls reply exactly once, with nil if there is
// nothing to say. Only a tool call replies after handle has returned.
func (c *conn) handle(ctx context.Context, line []byte, reply func(*response)) {
	m, refusal := parseMessage(line)
	switch {
	case refusal != nil:
		reply(refusal)
	case m.method == "":
		c.deliver(m)
		reply(nil)
	case m.id == nil:
		if m.method == "notifications/cancelled" {
			c.cancelCall(m.params["requestId"])
		}
		reply(nil)
	default:
		c.handleRequest(ctx, m, reply)
	}
}

func (c *conn) handleBatch(ctx context.Context, line []byte) {
	c.mu.Lock()
	allowed := c.legacy.version == versionWithBatches
	c.mu.Unlock()
	var items []json.RawMessage
	if !allowed || json.Unmarshal(line, &items) != nil || len(items) == 0 || len(items) > maxBatch {
		c.write(failure(nil, codeInvalidRequest, "a batch needs protocol version "+versionWithBatches+" and 1 to 256 messages"))
		return
	}
	var mu sync.Mutex
	var replies []*response
	owed := len(items)
	collect := func(r *response) {
		mu.Lock()
		defer mu.Unlock()
		if r != nil {
			replies = append(replies, r)
		}
		if owed--; owed == 0 && len(replies) > 0 {
			c.write(replies)
		}
	}
	for _, item := range items {
		if m, _ := parseMessage(item); m.method == "initialize" && m.id != nil {
			collect(failure(m.id, codeInvalidRequest, "initialize cannot be part of a batch"))
			continue
		}
		c.handle(ctx, item, collect)
	}
}

// write sends one message. A client that cannot be written to is gone.
func (c *conn) write(message any) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if err := c.out.Encode(message); err != nil {
		c.hangUp(err)
	}
}

// Package mcp serves the Model Context Protocol over stdio. It knows nothing of Grok.
//
// Declare each tool's input as a struct, give the tool a handler with [Handle], list
// the tools in a [Server], and call [Server.Serve]. A handler reaches the client through
// its [Call]: to report progress, to learn the workspace, or to have a person confirm.
//
// # Two eras
//
// The legacy revisions of the protocol open with initialize, which fixes the version and
// the client's capabilities for the connection. In the stateless revision, 2026-07-28,
// every request carries its own. A Server picks the era anew for each request, and
// leaves out the fields that the request's version does not know. Tools and prompts are
// written once and work in both eras.
//
// # Flow
//
//  1. One goroutine reads lines and parses each as a JSON-RPC message (jsonrpc.go).
//  2. That goroutine answers every request but a tool call by itself (methods.go).
//  3. Each tool call gets its own goroutine and a context that the client can cancel
//     (call.go). Its arguments are checked before its handler runs (validate.go).
//  4. Any goroutine may write to the client, one whole line at a time (encode.go).
//
// # Invariants
//
//   - A request gets one response. A call that the client cancelled gets none.
//   - No progress is reported for a call after its response.
//   - A handler's panic fails only that call.
//   - The length of a line, the size of a batch, and the numbers of open calls and of
//     unanswered forms all have limits. Passing one gets an error, and serving goes on.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"
)

const (
	maxLineBytes = 4 << 20
	maxOpenCalls = 256
	maxBatch     = 256

	// writeBufferBytes holds a tool list without growing. Unused pages cost no memory.
	writeBufferBytes = 64 << 10

	// shutdownGrace ends just before the SIGKILL that Codex sends two seconds after SIGTERM.
	shutdownGrace = 1900 * time.Millisecond
)

// A Server describes what is offered to clients.
type Server struct {
	Name, Version string
	Instructions  string
	// Tools is called for every request that lists or calls a tool, so the list may
	// change while the server runs.
	Tools   func() []Tool
	Prompts []Prompt
}

// A conn is the state of one call to Serve.
type conn struct {
	server  *Server
	hangUp  context.CancelCauseFunc // makes Serve return
	forms   formTable
	awaited sync.Map       // our unanswered requests: idKey → chan object
	active  sync.WaitGroup // the tool calls that have not replied yet

	writeMu     sync.Mutex // guards the next two fields
	out         io.Writer
	writeBuffer []byte

	mu     sync.Mutex                         // guards the next two fields
	legacy peer                               // the client, as initialize described it
	calls  map[string]context.CancelCauseFunc // the open tool calls, by idKey
}

// Serve answers requests from in until it ends or ctx is cancelled. It then
// cancels the open calls and gives them a moment to clean up.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	c := &conn{
		server:      s,
		out:         out,
		writeBuffer: make([]byte, 0, writeBufferBytes),
		hangUp:      hangUp,
		legacy:      peer{version: legacyVersions[0]},
		calls:       map[string]context.CancelCauseFunc{},
	}
	go func() { hangUp(c.readLoop(ctx, in)) }()
	<-ctx.Done()

	// register checks ctx while it holds mu, so no call can start once mu is taken here.
	c.mu.Lock()
	finished := make(chan struct{})
	go func() { c.active.Wait(); close(finished) }()
	c.mu.Unlock()
	select {
	case <-finished:
	case <-time.After(shutdownGrace):
	}
	err := context.Cause(ctx)
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c *conn) readLoop(ctx context.Context, in io.Reader) error {
	growStack()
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

// growStack enlarges the goroutine's stack while it is still shallow. Growing it later,
// deep in a request, would make the runtime look up every function on the stack, and
// so map their tables from all over the binary into memory.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	runtime.KeepAlive(&frame)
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

// handleBatch answers a list of messages with one list of responses, which is written
// when the last of them is ready. Only one version of the protocol has batches.
func (c *conn) handleBatch(ctx context.Context, line []byte) {
	c.mu.Lock()
	allowed := c.legacy.version == versionWithBatches
	c.mu.Unlock()
	var items []json.RawMessage
	allowed = allowed && json.Unmarshal(line, &items) == nil
	if !allowed || len(items) == 0 || len(items) > maxBatch {
		const rule = "a batch needs protocol version " + versionWithBatches +
			" and 1 to 256 messages"
		c.write(failure(nil, codeInvalidRequest, rule))
		return
	}
	var mu sync.Mutex
	var replies []any
	pending := len(items)
	collect := func(r *response) {
		mu.Lock()
		defer mu.Unlock()
		if r != nil {
			replies = append(replies, r)
		}
		if pending--; pending == 0 && len(replies) > 0 {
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

// write sends one message. It ends the connection if the client cannot be written to.
func (c *conn) write(message any) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	line := encoder{Buffer: bytes.NewBuffer(c.writeBuffer)}
	line.value(message)
	line.WriteByte('\n')
	if line.err != nil {
		c.hangUp(line.err)
	} else if _, err := c.out.Write(line.Bytes()); err != nil {
		c.hangUp(err)
	}
}

// notify sends the client a notification.
func (c *conn) notify(method string, params fields) {
	c.write(request{JSONRPC: "2.0", Method: method, Params: params})
}

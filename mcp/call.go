package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"
)

var errCancelledByClient = errors.New("cancelled by the client")

// A Call is one running tool call, through which its handler reaches the
// client.
type Call struct {
	ctx     context.Context
	conn    *conn
	peer    peer
	params  object
	started time.Time

	mu       sync.Mutex
	progress int
	done     bool
}

// Progress tells a client that asked for it what the call is doing.
func (call *Call) Progress(text string) {
	token := call.params.child("_meta")["progressToken"]
	call.mu.Lock()
	defer call.mu.Unlock()
	if idKey(token) == "" || call.done || call.ctx.Err() != nil {
		return
	}
	call.progress++
	call.conn.write(request{JSONRPC: "2.0", Method: "notifications/progress",
		Params: fields{"progressToken": token, "progress": call.progress, "message": text}})
}

// Elapsed is how much of the client's patience the call has used.
func (call *Call) Elapsed() time.Duration { return time.Since(call.started) }

// sandboxMeta is a capability of ours that has Codex send its working directory.
const sandboxMeta = "codex/sandbox-state-meta"

// Workspace is the directory that the client has sent with the call, or "".
// Workspaces also asks a client that has roots.
func (call *Call) Workspace() string {
	meta := call.params.child("_meta")
	if cwd, err := url.Parse(meta.child(sandboxMeta).text("sandboxCwd")); err == nil && cwd.Path != "" {
		return cwd.Path
	}
	if paths := slices.Sorted(maps.Keys(meta.child("x-codex-turn-metadata").child("workspaces"))); len(paths) > 0 {
		return paths[0]
	}
	return ""
}

func (c *conn) startCall(ctx context.Context, p peer, m message, reply func(*response)) {
	tools, name := c.server.Tools(), m.params.text("name")
	i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		reply(failure(m.id, codeInvalidParams, "unknown tool "+excerpt(name)))
		return
	}
	if m.params.has("arguments") && m.params.child("arguments") == nil {
		reply(failure(m.id, codeInvalidParams, "arguments must be an object"))
		return
	}
	ctx, release, refusal := c.register(ctx, m.id)
	if refusal != nil {
		reply(refusal)
		return
	}
	go func() {
		defer c.active.Done()
		call := &Call{ctx: ctx, conn: c, peer: p, params: m.params, started: time.Now()}
		r := call.run(tools[i], m.id)
		call.mu.Lock()
		call.done = true
		call.mu.Unlock()
		if errors.Is(context.Cause(ctx), errCancelledByClient) {
			r = nil
		}
		release()
		reply(r)
	}()
}

// register makes a call cancellable by its id until release is called.
func (c *conn) register(ctx context.Context, id json.RawMessage) (_ context.Context, release func(), refusal *response) {
	key := idKey(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, nil, failure(id, codeInternal, "the server is stopping")
	case c.calls[key] != nil:
		return nil, nil, failure(id, codeInvalidRequest, "this id belongs to a call that is still open")
	case len(c.calls) >= maxOpenCalls:
		return nil, nil, failure(id, codeInternal, "the limit of 256 open calls is reached")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	c.calls[key] = cancel
	c.active.Add(1)
	return ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, key)
		cancel(nil)
	}, nil
}

func (c *conn) cancelCall(id json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.calls[idKey(id)]; cancel != nil {
		cancel(errCancelledByClient)
	}
}

func (call *Call) run(tool Tool, id json.RawMessage) (r *response) {
	// Codex does not restart a server that dies, and one process serves many
	// tasks. The panic's value may hold user text, so it is not passed on.
	defer func() {
		if recover() != nil {
			r = failure(id, codeInternal, "internal fault in "+tool.Name)
		}
	}()
	result, err := tool.run(call.ctx, call, call.params.child("arguments"))
	if form, ok := errors.AsType[*inputRequired](err); ok {
		return call.conn.success(call.peer, id, form.result)
	}
	if errors.Is(err, errNoForms) && call.peer.modern() {
		r = failure(id, codeMissingCapability, err.Error())
		r.Error.Data = fields{"requiredCapabilities": fields{"elicitation": fields{"form": fields{}}}}
		return r
	}
	if err != nil {
		return call.conn.success(call.peer, id, fields{"content": []fields{textItem(err.Error())}, "isError": true})
	}
	content := []fields{textItem(result.Text)}
	if result.Note != "" {
		content = append(content, textItem(result.Note))
	}
	body := fields{"content": content}
	if result.Data != nil && call.peer.version >= versionWithStructure {
		// Data is encoded here, so that a value that cannot be fails this call alone.
		var data bytes.Buffer
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		if encoder.Encode(result.Data) != nil {
			return failure(id, codeInternal, "the result of "+tool.Name+" could not be encoded")
		}
		body["structuredContent"] = json.RawMessage(data.Bytes())
	}
	return call.conn.success(call.peer, id, body)
}

func textItem(text string) fields { return fields{"type": "text", "text": text} }

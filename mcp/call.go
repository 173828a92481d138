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

	mu       sync.Mutex // guards the next two fields
	progress int        // the number of progress notifications sent
	done     bool       // the handler has returned
}

// Progress tells the client what the call is doing, if the client asked for progress.
func (call *Call) Progress(text string) {
	token := call.params.child("_meta")["progressToken"]
	call.mu.Lock()
	defer call.mu.Unlock()
	if idKey(token) == "" || call.done || call.ctx.Err() != nil {
		return
	}
	call.progress++
	call.conn.notify("notifications/progress",
		fields{"progressToken": token, "progress": call.progress, "message": text})
}

// Elapsed returns the time since the call arrived, which counts against the client's timeout.
func (call *Call) Elapsed() time.Duration { return time.Since(call.started) }

// sandboxMeta names a server capability that makes Codex send its working directory
// with every call. The directory arrives in _meta under the same name.
const sandboxMeta = "codex/sandbox-state-meta"

// Workspace returns the directory that the client sent with the call, or "".
// Unlike [Call.Workspaces], it never asks the client for its roots.
func (call *Call) Workspace() string {
	meta := call.params.child("_meta")
	cwd, err := url.Parse(meta.child(sandboxMeta).text("sandboxCwd"))
	if err == nil && cwd.Path != "" {
		return cwd.Path
	}
	workspaces := meta.child("x-codex-turn-metadata").child("workspaces")
	if paths := slices.Sorted(maps.Keys(workspaces)); len(paths) > 0 {
		return paths[0]
	}
	return ""
}

// startCall runs a tools/call request in a new goroutine, which calls reply when it ends.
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

// register counts a call as open, and returns a context that cancelCall can cancel by the
// call's id. The caller must call release when the handler returns, and c.active.Done
// once it has replied.
func (c *conn) register(
	ctx context.Context, id json.RawMessage,
) (_ context.Context, release func(), refusal *response) {
	key := idKey(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, nil, failure(id, codeInternal, "the server is stopping")
	case c.calls[key] != nil:
		const taken = "this id belongs to a call that is still open"
		return nil, nil, failure(id, codeInvalidRequest, taken)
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

// run calls the tool's handler and turns its outcome into a response.
func (call *Call) run(tool Tool, id json.RawMessage) (r *response) {
	// Codex does not restart a server that dies, and one process serves many
	// tasks. The panic's value may hold user text, so it is not passed on.
	defer func() {
		if recover() != nil {
			r = failure(id, codeInternal, "internal fault in "+tool.Name)
		}
	}()
	result, err := tool.run(call.ctx, call, call.params.child("arguments"))
	if question, ok := errors.AsType[*inputRequired](err); ok {
		return call.conn.success(call.peer, id, question.result)
	}
	if errors.Is(err, errNoForms) && call.peer.stateless() {
		r = failure(id, codeMissingCapability, err.Error())
		required := fields{"elicitation": fields{"form": fields{}}}
		r.Error.Data = fields{"requiredCapabilities": required}
		return r
	}
	if err != nil {
		body := fields{"content": []fields{textItem(err.Error())}, "isError": true}
		return call.conn.success(call.peer, id, body)
	}
	content := []fields{textItem(result.Text)}
	if result.Note != "" {
		content = append(content, textItem(result.Note))
	}
	body := fields{"content": content}
	if result.Data != nil && call.peer.version >= versionWithStructure {
		// Encode Data now: a failure in conn.write would end the whole connection.
		data := encoder{Buffer: new(bytes.Buffer)}
		if data.byReflection(result.Data); data.err != nil {
			return failure(id, codeInternal, "the result of "+tool.Name+" could not be encoded")
		}
		body["structuredContent"] = encoded(data.String())
	}
	return call.conn.success(call.peer, id, body)
}

func textItem(text string) fields { return fields{"type": "text", "text": text} }

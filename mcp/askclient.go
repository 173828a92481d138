package mcp

import (
	"context"
	"crypto/rand"
	"time"
)

// This file has the two ways in which a call asks its client something.

// askClient is the legacy way: it sends a request, and waits for the result, which
// is nil if the client gave an error. If it stops waiting, it cancels the request,
// so that no form is left on the screen.
func (call *Call) askClient(method string, params fields, limit time.Duration) (result object, inTime bool) {
	id, answered := rand.Text(), make(chan object, 1)
	call.conn.awaited.Store(`"`+id, answered)
	defer call.conn.awaited.Delete(`"` + id)
	call.conn.write(request{JSONRPC: "2.0", ID: id, Method: method, Params: params})

	ctx, cancel := context.WithTimeout(call.ctx, limit)
	defer cancel()
	select {
	case result = <-answered:
		return result, true
	case <-ctx.Done():
		call.conn.write(request{JSONRPC: "2.0", Method: "notifications/cancelled", Params: fields{"requestId": id}})
		return nil, false
	}
}

// deliver hands the client's response to the askClient that waits for it, if one does.
func (c *conn) deliver(m message) {
	if answered, ok := c.awaited.LoadAndDelete(idKey(m.id)); ok {
		answered.(chan object) <- m.result
	}
}

// inputRequired carries a question out of a handler, to be the call's result.
type inputRequired struct{ result fields }

func (*inputRequired) Error() string { return "waiting for the client" }

// needInput is the stateless way. The client repeats the call, with state and with
// its answer under name.
func needInput(state, name, method string, params fields) error {
	return &inputRequired{fields{
		"resultType":    "input_required",
		"requestState":  state,
		"inputRequests": fields{name: fields{"method": method, "params": params}},
	}}
}

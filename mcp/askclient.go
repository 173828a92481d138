package mcp

import (
	"context"
	"crypto/rand"
	"time"
)

// A tool call sometimes needs something from the client: its roots, or a person's answer
// to a form. The two eras of the protocol ask in different ways.
//
// In the legacy era the server sends a request of its own, and the call waits for the
// response (askClient). In the stateless era the server sends no requests. The call ends
// with an input_required result that holds the question (needInput), and the client
// repeats the whole call with the answer attached.

// askClient sends a legacy client a request and waits for the result, which is nil if
// the client responded with an error. If the time runs out or the call is cancelled,
// askClient cancels the request, so that no form is left on the screen.
func (call *Call) askClient(
	method string, params fields, timeout time.Duration,
) (result object, inTime bool) {
	id, answered := rand.Text(), make(chan object, 1)
	key := stringIDKey(id)
	call.conn.awaited.Store(key, answered)
	defer call.conn.awaited.Delete(key)
	call.conn.write(request{JSONRPC: "2.0", ID: id, Method: method, Params: params})

	ctx, cancel := context.WithTimeout(call.ctx, timeout)
	defer cancel()
	select {
	case result = <-answered:
		return result, true
	case <-ctx.Done():
		call.conn.notify("notifications/cancelled", fields{"requestId": id})
		return nil, false
	}
}

// deliver passes a response from the client to the askClient that awaits it, if any.
func (c *conn) deliver(m message) {
	if answered, ok := c.awaited.LoadAndDelete(idKey(m.id)); ok {
		answered.(chan object) <- m.result
	}
}

// inputRequired is the error by which a handler passes on a question for a stateless
// client. Call.run turns it into the call's result.
type inputRequired struct{ result fields }

func (*inputRequired) Error() string { return "waiting for the client" }

// needInput returns the error that asks a stateless client a question. The client then
// repeats the call, with state as its requestState and the answer under name.
func needInput(state, name, method string, params fields) error {
	return &inputRequired{fields{
		"resultType":    "input_required",
		"requestState":  state,
		"inputRequests": fields{name: fields{"method": method, "params": params}},
	}}
}

package bridge

import (
	"context"
	"fmt"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

const (
	// The companion may make two gateway calls in a row, of 10 s each at most.
	answerTimeout = 25 * time.Second
	// reconnectPause lets a companion that lost its socket dial again.
	reconnectPause = 400 * time.Millisecond
)

// classicRoute is upstream's protocol: a new socket for every request.
type classicRoute struct {
	pairing pairing.Pairing
	client  *Client
	first   *heldSocket // the socket that turned out classic, until a request takes it
}

func (r *classicRoute) release() {
	if r.first != nil {
		r.first.release()
	}
}

func (r *classicRoute) call(ctx context.Context, op string, args wire.Value, result any) error {
	err := r.attempt(ctx, op, args, result)
	// When another process leaves before its answer, the relay drops the
	// companion, which is back in a moment. Only a look-up is tried again.
	if err == errOffline && !bots.IsWrite(op) {
		time.Sleep(reconnectPause)
		err = r.attempt(ctx, op, args, result)
	}
	if snapshot, ok := result.(*wire.Snapshot); ok { // upstream's companion masks nothing
		for i, m := range snapshot.Messages {
			snapshot.Messages[i].Text = wire.Mask(m.Text, r.pairing.Secrets())
		}
	}
	return err
}

func (r *classicRoute) attempt(ctx context.Context, op string, args wire.Value, result any) (err error) {
	req := wire.Request{V: bots.ClassicVersion(op), ID: wire.NewUUID(), IssuedAtMS: time.Now().UnixMilli(), Op: op, Args: plain.Marshal(args)}
	if size := len(plain.Marshal(req)); size > link.MaxClassicBytes {
		return wire.Fail(wire.CodeConfigInvalid, fmt.Sprintf("The message is too large to send: with JSON escapes it takes %d bytes, over the limit of %d. Shorten it.", size, link.MaxClassicBytes))
	}
	socket := r.first
	if r.first = nil; socket == nil {
		if socket, err = r.client.dialInTurn(ctx, r.pairing, ""); err != nil {
			return err
		}
	}

	// The exchange outlives a cancelled caller: a relay drops the companion if
	// its answer finds nobody there.
	var response wire.Response
	done := make(chan error, 1)
	go func() {
		defer socket.release()
		var err error
		response, err = r.exchange(socket.Conn, req)
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		return afterWriting(op, req.ID, interrupted(ctx))
	}
	if err != nil {
		return afterWriting(op, req.ID, err)
	}
	if !response.OK {
		return refused(op, req.ID, explainClassic(op, response.Error))
	}
	if response.Op != op || verify.Exact(response.Result, result) != nil {
		return afterWriting(op, req.ID, errMalformed)
	}
	return nil
}

func (r *classicRoute) exchange(conn *websocket.Conn, req wire.Request) (wire.Response, error) {
	limit := time.AfterFunc(answerTimeout, conn.Abort)
	defer limit.Stop()
	req.IssuedAtMS = time.Now().UnixMilli() // after any wait for the turn
	// If the write fails, the read says why.
	conn.Write(websocket.Message{Data: link.SealFrame(r.pairing, channel.Codex, plain.Marshal(req))})
	for {
		m, err := conn.Read()
		if err != nil && !limit.Stop() {
			return wire.Response{}, errNoAnswer
		} else if err != nil {
			return wire.Response{}, explainClose(err, rejection(req.Op))
		}
		var response wire.Response
		plaintext, err := link.OpenFrame(r.pairing, channel.Bridge, m.Data)
		if m.Binary || err != nil || verify.Exact(plaintext, &response) != nil {
			return wire.Response{}, errMalformed
		}
		// Any other id is a late answer to a process that has gone.
		if response.ID == req.ID && response.V == req.V {
			return response, nil
		}
	}
}

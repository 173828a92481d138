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
	// responseTimeout allows for the companion making two gateway calls in a row, of at
	// most 10 s each.
	responseTimeout = 25 * time.Second
	// reconnectPause is the time that a companion gets to redial after losing its
	// socket.
	reconnectPause = 400 * time.Millisecond
)

// classicRoute speaks the protocol that predates sessions: each request opens a socket,
// writes one sealed frame and reads one back.
type classicRoute struct {
	pairing pairing.Pairing
	client  *Client
	// spare is the socket whose dial showed that there are no sessions. The first
	// request uses it, and sets this to nil.
	spare *lockedSocket
}

func (r *classicRoute) release() {
	if r.spare != nil {
		r.spare.release()
	}
}

func (r *classicRoute) call(ctx context.Context, op string, args wire.Value, result any) error {
	err := r.attempt(ctx, op, args, result)
	// If another process hangs up before its response arrives, the relay drops the
	// companion, which soon reconnects. So a read is tried once more. A write never is.
	if err == errOffline && !bots.IsWrite(op) {
		time.Sleep(reconnectPause)
		err = r.attempt(ctx, op, args, result)
	}
	// A classic companion may not have masked the pairing's secrets.
	if snapshot, ok := result.(*wire.Snapshot); ok {
		for i, m := range snapshot.Messages {
			snapshot.Messages[i].Text = wire.Mask(m.Text, r.pairing.Secrets())
		}
	}
	return err
}

// attempt makes one request on a socket of its own.
func (r *classicRoute) attempt(
	ctx context.Context, op string, args wire.Value, result any,
) (err error) {
	req := wire.Request{
		V: bots.ClassicVersion(op), ID: wire.NewUUID(), IssuedAtMS: time.Now().UnixMilli(),
		Op: op, Args: plain.Marshal(args),
	}
	if size := len(plain.Marshal(req)); size > link.MaxClassicBytes {
		return wire.Fail(wire.CodeConfigInvalid,
			fmt.Sprintf("The message is too large to send: with JSON escapes it takes %d bytes, "+
				"over the limit of %d. Shorten it.", size, link.MaxClassicBytes))
	}
	socket := r.spare
	if r.spare = nil; socket == nil {
		if socket, err = r.client.lockAndDial(ctx, r.pairing, ""); err != nil {
			return err
		}
	}

	// The exchange goes on even if the caller cancels, because a relay drops the
	// companion when a response finds no workstation to take it.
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
		return markUncertain(op, req.ID, contextError(ctx))
	}
	if err != nil {
		return markUncertain(op, req.ID, err)
	}
	if !response.OK {
		return fromCompanion(op, req.ID, explainClassic(op, response.Error))
	}
	if response.Op != op || verify.Exact(response.Result, result) != nil {
		return markUncertain(op, req.ID, errMalformed)
	}
	return nil
}

// exchange writes req to conn and reads until its response arrives.
func (r *classicRoute) exchange(conn *websocket.Conn, req wire.Request) (wire.Response, error) {
	limit := time.AfterFunc(responseTimeout, conn.Abort)
	defer limit.Stop()
	req.IssuedAtMS = time.Now().UnixMilli() // the wait for the channel lock may have been long
	frame := link.SealFrame(r.pairing, channel.Codex, plain.Marshal(req))
	conn.Write(websocket.Message{Data: frame}) // if this fails, Read reports the cause
	for {
		m, err := conn.Read()
		if err != nil && !limit.Stop() {
			return wire.Response{}, errNoAnswer
		} else if err != nil {
			return wire.Response{}, explainClose(err, explainRejection(req.Op))
		}
		var response wire.Response
		plaintext, err := link.OpenFrame(r.pairing, channel.Bridge, m.Data)
		if m.Binary || err != nil || verify.Exact(plaintext, &response) != nil {
			return wire.Response{}, errMalformed
		}
		// A response with another id was meant for a process that has since hung up.
		if response.ID == req.ID && response.V == req.V {
			return response, nil
		}
	}
}

package bridge

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// The companion may make two gateway calls in a row, of 10 s each at most.
const answerTimeout = 25 * time.Second

// classicRoute is upstream's protocol: a new socket for every request.
type classicRoute struct {
	pairing   pairing.Pairing
	configDir string
}

func (r classicRoute) call(ctx context.Context, op string, args, result wire.Value) error {
	err := r.attempt(ctx, op, args, result)
	// When another process leaves before its answer, the relay drops the
	// companion, which is back in a moment. Only a look-up is tried again.
	if err == errOffline && op != wire.OpSend {
		time.Sleep(400 * time.Millisecond)
		err = r.attempt(ctx, op, args, result)
	}
	if snapshot, ok := result.(*wire.Snapshot); ok { // upstream's companion masks nothing
		for i, m := range snapshot.Messages {
			snapshot.Messages[i].Text = wire.Mask(m.Text, r.pairing.Secrets())
		}
	}
	return err
}

func (r classicRoute) attempt(ctx context.Context, op string, args, result wire.Value) error {
	req := wire.Request{V: wire.ClassicVersion(op), ID: wire.NewUUID(), IssuedAtMS: time.Now().UnixMilli(), Op: op, Args: wire.Marshal(args)}
	if size := len(wire.Marshal(req)); size > link.MaxClassicBytes {
		return wire.Fail(wire.CodeConfigInvalid, fmt.Sprintf("The message is too large to send: with JSON escapes it takes %d bytes, over the limit of %d. Shorten it.", size, link.MaxClassicBytes))
	}
	endTurn, err := takeTurn(ctx, r.configDir)
	if err != nil {
		return err
	}
	conn, err := link.Dial(ctx, r.pairing, channel.Codex)
	if err != nil {
		endTurn()
		return cmp.Or(interrupted(ctx), err)
	}

	// The exchange outlives a cancelled caller: a relay drops the companion if
	// its answer finds nobody there.
	var response wire.Response
	done := make(chan error, 1)
	go func() {
		defer endTurn()
		var err error
		response, err = r.exchange(conn, req)
		done <- err
		conn.Close(websocket.CloseNormal, "")
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		return afterWriting(req, interrupted(ctx))
	}
	if err != nil {
		return afterWriting(req, err)
	}
	if !response.OK {
		if response.Error.MayHaveDelivered {
			return refusal{afterWriting(req, explainClassic(op, response.Error))}
		}
		return refusal{explainClassic(op, response.Error)}
	}
	if response.Op != op || wire.Decode(response.Result, result) != nil {
		return afterWriting(req, errMalformed)
	}
	return nil
}

var errMalformed = wire.Fail(wire.CodeInvalidResponse, "The answer was not a valid one from the paired companion. Check the relay, and update both ends.")

func (r classicRoute) exchange(conn *websocket.Conn, req wire.Request) (wire.Response, error) {
	limit := time.AfterFunc(answerTimeout, conn.Abort)
	defer limit.Stop()
	req.IssuedAtMS = time.Now().UnixMilli() // after any wait for the turn
	// If the write fails, the read says why.
	conn.Write(websocket.Message{Data: link.SealFrame(r.pairing, channel.Codex, wire.Marshal(req))})
	for {
		m, err := conn.Read()
		if err != nil && !limit.Stop() {
			return wire.Response{}, errNoAnswer
		} else if err != nil {
			return wire.Response{}, explainClose(req.Op, err)
		}
		var response wire.Response
		plaintext, err := link.OpenFrame(r.pairing, channel.Bridge, m.Data)
		if m.Binary || err != nil || wire.Decode(plaintext, &response) != nil {
			return wire.Response{}, errMalformed
		}
		// Any other id is a late answer to a process that has gone.
		if response.ID == req.ID && response.V == req.V {
			return response, nil
		}
	}
}

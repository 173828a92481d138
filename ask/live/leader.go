package live

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

const (
	protocolVersion = 1
	internalError   = -32603 // in JSON-RPC
	// maxFrame is far below the leader's own limit. A larger frame is read past.
	maxFrame = 4 << 20
	// callLimit bounds a request that the leader answers by itself.
	callLimit = 10 * time.Second
	// A busy leader now and then loses a message, in either direction. What is safe to
	// repeat is repeated after repeatAfter, and then after twice as long each time.
	repeatAfter = 500 * time.Millisecond
)

const methodSteer = "_x.ai/interject"

// methods are all that we ever send. Among those left out, initialize changes the
// user's permission dialogs, and others reach files, terminals and the login.
var methods = []string{
	"_x.ai/sessions/list", "_x.ai/session/state", "_x.ai/session/updates", "session/resume",
	"session/prompt", methodSteer, "_x.ai/queue/remove", "session/cancel", "session/set_mode",
	"session/close",
}

var (
	errLeaderGone = model.Fail(codeLeaderGone, "The connection to the Grok session's leader process failed. Look at its terminal, and list the sessions again.")
	errTooLarge   = model.Fail(codeLeaderProtocol, "The Grok session sent a message of over 4 MiB, which was not read. Look at it in its terminal.")
)

// A message is JSON-RPC from the leader: a reply, a notification or a request.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *leaderError    `json:"error"`
}

// A leaderError is a refused request. Its text is never kept, since it can quote anything.
type leaderError struct {
	Code int `json:"code"`
}

func (e *leaderError) Error() string {
	return fmt.Sprintf("[%s] The Grok session refused the request (error %d). Look at its terminal.", codeLeaderProtocol, e.Code)
}

// A frame is 4 bytes of length, and then this as JSON.
type frame struct {
	Type    string `json:"type"`
	Payload string `json:"payload"` // a message, if Type is acp
	Ready   bool   `json:"ready"`
	Version int    `json:"leader_protocol_version"`
}

// A leader is one connection to a leader process. It is for one goroutine, which
// reads only while it waits, and must be closed. Once a context has ended a wait,
// the connection cannot be used again.
type leader struct {
	conn   net.Conn
	reader *bufio.Reader
	lastID int
	// observe, if set, is given each message that is not the reply that call awaits.
	observe func(message)
}

// dial connects and registers.
func dial(ctx context.Context, socket string) (*leader, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, errLeaderGone
	}
	l := &leader{conn: conn, reader: bufio.NewReader(conn)}
	if err := l.register(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *leader) close() { l.conn.Close() }

// register claims status_line. Without it, a resume stops the user's status line updating.
func (l *leader) register(ctx context.Context) error {
	err := l.write(map[string]any{"type": "register", "client_type": "codex-grok-mcp", "mode": "stdio", "capabilities": map[string]bool{"status_line": true}})
	if err != nil {
		return err
	}
	f, err := l.read(ctx)
	for err == nil && f.Type == "acp" { // a broadcast is no answer to the registration
		f, err = l.read(ctx)
	}
	if err == nil && (f.Type != "registered" || f.Version != protocolVersion) {
		return model.Fail(codeLeaderProtocol, fmt.Sprintf("This Grok CLI speaks version %d of its leader protocol, and only version %d is known here. Update codex-grok-mcp.", f.Version, protocolVersion))
	}
	for err == nil && !f.Ready && f.Type != "leader_ready" {
		f, err = l.read(ctx)
	}
	return err
}

func (l *leader) write(value any) error {
	data, _ := json.Marshal(value) // plain values
	l.conn.SetWriteDeadline(time.Now().Add(callLimit))
	if _, err := l.conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)); err != nil {
		return errLeaderGone
	}
	return nil
}

// read returns ctx's cause if that is what ended it.
func (l *leader) read(ctx context.Context) (f frame, err error) {
	defer context.AfterFunc(ctx, l.close)()
	var size uint32
	var data []byte
	if err = binary.Read(l.reader, binary.BigEndian, &size); err == nil && size > maxFrame {
		if _, err = l.reader.Discard(int(size)); err == nil {
			return f, errTooLarge
		}
	} else if err == nil {
		data = make([]byte, size)
		_, err = io.ReadFull(l.reader, data)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return f, context.Cause(ctx)
	case err != nil || json.Unmarshal(data, &f) != nil:
		return f, errLeaderGone
	}
	return f, nil
}

// poll waits for one frame, and leaves the connection usable if none begins in time.
// The message is then empty, as it is for a frame that holds none.
func (l *leader) poll(ctx context.Context, limit time.Duration) (m message, err error) {
	l.conn.SetReadDeadline(time.Now().Add(limit))
	_, err = l.reader.Peek(1)
	l.conn.SetReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return m, nil
	}
	frameCtx, cancel := context.WithTimeoutCause(ctx, callLimit, errLeaderGone)
	defer cancel()
	f, err := l.read(frameCtx)
	if err != nil || f.Type != "acp" || json.Unmarshal([]byte(f.Payload), &m) != nil {
		return message{}, err
	}
	return m, nil
}

func (l *leader) send(fields map[string]any) error {
	fields["jsonrpc"] = "2.0"
	payload, _ := json.Marshal(fields) // plain values
	return l.write(map[string]string{"type": "acp", "payload": string(payload)})
}

func checkMethod(method string) error {
	if !slices.Contains(methods, method) {
		return model.Fail(codeLeaderProtocol, "The method "+method+" is not one that may be sent. Report this.")
	}
	return nil
}

// notify sends a message that has no reply.
func (l *leader) notify(method string, params any) error {
	if err := checkMethod(method); err != nil {
		return err
	}
	return l.send(map[string]any{"method": method, "params": params})
}

// begin sends a request, and returns the id that its reply will have.
func (l *leader) begin(method string, params any) (id string, err error) {
	if err := checkMethod(method); err != nil {
		return "", err
	}
	l.lastID++
	return fmt.Sprint(l.lastID), l.send(map[string]any{"id": l.lastID, "method": method, "params": params})
}

// call sends a request, and decodes its reply into result unless that is nil. It
// repeats any request but a steer, which would be delivered again.
func (l *leader) call(ctx context.Context, method string, params, result any) error {
	var ids []string
	start := time.Now()
	for due := time.Duration(0); time.Since(start) < callLimit && ctx.Err() == nil; {
		if time.Since(start) >= due && (ids == nil || method != methodSteer) {
			id, err := l.begin(method, params)
			if err != nil {
				return err
			}
			ids, due = append(ids, id), 2*due+repeatAfter
		}
		switch m, err := l.poll(ctx, repeatAfter/5); {
		case err != nil:
			return err
		case m.Error != nil && m.Error.Code == internalError && method != methodSteer && len(ids) == 1:
			// The leader may have read a file that it was still writing. Wait for the repeat.
		case m.Method == "" && slices.Contains(ids, string(m.ID)):
			return m.decode(method, result)
		case l.observe != nil:
			l.observe(m)
		}
	}
	return cmp.Or(ctx.Err(), error(errLeaderGone))
}

func (m message) decode(method string, result any) error {
	if m.Error != nil {
		return m.Error
	} else if result != nil && json.Unmarshal(m.Result, result) != nil {
		return model.Fail(codeLeaderProtocol, "The Grok session's reply to "+method+" is in a form that is not known here. Update codex-grok-mcp.")
	}
	return nil
}

// A listedSession is one that a leader knows of. That is every session in the
// user's Grok home, and only a resident one is in this leader.
type listedSession struct {
	ID       string `json:"sessionId"`
	Title    string `json:"title"`
	Dir      string `json:"cwd"`
	Activity string `json:"activity"`
	Resident bool   `json:"resident"`
}

func (l *leader) residentSessions(ctx context.Context) ([]listedSession, error) {
	var reply struct {
		Result struct{ Sessions []listedSession }
	}
	err := l.call(ctx, "_x.ai/sessions/list", struct{}{}, &reply)
	return slices.DeleteFunc(reply.Result.Sessions, func(s listedSession) bool { return !s.Resident }), err
}

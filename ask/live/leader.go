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

// The leader's protocol runs over a Unix socket. Each frame is a 4-byte big-endian length
// and then a JSON object with a "type". A connection goes:
//
//	→ register      our name and capabilities
//	← registered    the protocol's version, and whether the leader is ready
//	← leader_ready  only if it was not
//	↔ acp           any number of these, each with one JSON-RPC message as a string
//
// The first message that names a session subscribes the connection to that session's
// stream of notifications and requests.

const (
	protocolVersion = 1
	internalError   = -32603 // the JSON-RPC error code
	// maxFrame is far below the leader's own limit. A larger frame is skipped unread.
	maxFrame = 4 << 20
	// callTimeout bounds a request that the leader answers by itself.
	callTimeout = 10 * time.Second
	// A busy leader sometimes loses a message, in either direction. A request that is safe to
	// repeat is sent again after repeatAfter, and then at intervals that double.
	repeatAfter = 500 * time.Millisecond
)

const methodSteer = "_x.ai/interject"

// methods lists every method that may be sent. The others are unsafe: "initialize" changes the
// user's permission dialogs, and several reach files, terminals and the login.
var methods = []string{
	"_x.ai/sessions/list", "_x.ai/session/state", "_x.ai/session/updates", "session/resume",
	"session/prompt", methodSteer, "_x.ai/queue/remove", "session/cancel", "session/set_mode",
	"session/close",
}

var (
	errLeaderGone = model.Fail(codeLeaderGone,
		"The connection to the Grok session's leader process failed. "+
			"Look at its terminal, and list the sessions again.")
	errTooLarge = model.Fail(codeLeaderProtocol,
		"The Grok session sent a message of over 4 MiB, which was not read. "+
			"Look at it in its terminal.")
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
	return fmt.Sprintf(
		"[%s] The Grok session refused the request (error %d). Look at its terminal.",
		codeLeaderProtocol, e.Code)
}

// A frame holds the fields that we read from any of the leader's frames.
type frame struct {
	Type    string `json:"type"`
	Payload string `json:"payload"` // a message, if Type is acp
	Ready   bool   `json:"ready"`
	Version int    `json:"leader_protocol_version"`
}

// A leader is one connection to a leader process. It has no goroutine of its own: frames are
// read only during a call or a poll. It is not safe for concurrent use, and must be closed.
// Cancelling a context during a read closes the connection.
type leader struct {
	conn   net.Conn
	reader *bufio.Reader
	lastID int
	// observe, if set, is given each message that is not the reply that call awaits.
	observe func(message)
}

// dial connects to a leader, and returns once that is ready for requests.
func dial(ctx context.Context, socket string) (*leader, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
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

// register performs the handshake. It claims the status_line capability, because a resume
// by a client without it stops the user's status line from updating.
func (l *leader) register(ctx context.Context) error {
	err := l.write(object{
		"type":         "register",
		"client_type":  "codex-grok-mcp",
		"mode":         "stdio",
		"capabilities": object{"status_line": true},
	})
	if err != nil {
		return err
	}
	f, err := l.read(ctx)
	for err == nil && f.Type == "acp" { // a broadcast can arrive before the reply
		f, err = l.read(ctx)
	}
	if err == nil && (f.Type != "registered" || f.Version != protocolVersion) {
		return model.Fail(codeLeaderProtocol, fmt.Sprintf(
			"This Grok CLI speaks version %d of its leader protocol, "+
				"and only version %d is known here. Update codex-grok-mcp.",
			f.Version, protocolVersion))
	}
	for err == nil && !f.Ready && f.Type != "leader_ready" {
		f, err = l.read(ctx)
	}
	return err
}

func (l *leader) write(value any) error {
	data, _ := json.Marshal(value) // cannot fail for these types
	length := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	l.conn.SetWriteDeadline(time.Now().Add(callTimeout))
	if _, err := l.conn.Write(append(length, data...)); err != nil {
		return errLeaderGone
	}
	return nil
}

// read returns the next frame. If ctx ends first, it returns ctx's cause.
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

// poll waits up to limit for a frame to begin. If none does, or the frame holds no JSON-RPC,
// it returns an empty message and the connection stays usable.
func (l *leader) poll(ctx context.Context, limit time.Duration) (m message, err error) {
	l.conn.SetReadDeadline(time.Now().Add(limit))
	_, err = l.reader.Peek(1)
	l.conn.SetReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return m, nil
	}
	frameCtx, cancel := context.WithTimeoutCause(ctx, callTimeout, errLeaderGone)
	defer cancel()
	f, err := l.read(frameCtx)
	if err != nil || f.Type != "acp" || json.Unmarshal([]byte(f.Payload), &m) != nil {
		return message{}, err
	}
	return m, nil
}

// send writes one JSON-RPC message.
func (l *leader) send(fields map[string]any) error {
	fields["jsonrpc"] = "2.0"
	payload, _ := json.Marshal(fields) // cannot fail for these types
	return l.write(map[string]string{"type": "acp", "payload": string(payload)})
}

func checkMethod(method string) error {
	if !slices.Contains(methods, method) {
		return model.Fail(codeLeaderProtocol,
			"The method "+method+" is not one that may be sent. Report this.")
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
	err = l.send(object{"id": l.lastID, "method": method, "params": params})
	return fmt.Sprint(l.lastID), err
}

// call sends a request, and decodes its reply into result unless that is nil. If no reply
// comes, it repeats the request, and accepts a reply to any copy. A steer is never repeated,
// because each copy would be delivered.
func (l *leader) call(ctx context.Context, method string, params, result any) error {
	mayRepeat := method != methodSteer
	var ids []string // of the copies sent so far
	start := time.Now()
	for due := time.Duration(0); time.Since(start) < callTimeout && ctx.Err() == nil; {
		if time.Since(start) >= due && (ids == nil || mayRepeat) {
			id, err := l.begin(method, params)
			if err != nil {
				return err
			}
			ids, due = append(ids, id), 2*due+repeatAfter
		}
		switch m, err := l.poll(ctx, repeatAfter/5); {
		case err != nil:
			return err
		case m.Error != nil && m.Error.Code == internalError && mayRepeat && len(ids) == 1:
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
		return model.Fail(codeLeaderProtocol,
			"The Grok session's reply to "+method+" is in a form that is not known here. "+
				"Update codex-grok-mcp.")
	}
	return nil
}

// A listedSession is an entry in a leader's list of sessions. The list has every session in
// the user's Grok home. Only a resident one is loaded in this leader.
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
	isElsewhere := func(s listedSession) bool { return !s.Resident }
	return slices.DeleteFunc(reply.Result.Sessions, isElsewhere), err
}

package harness

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// An Object is a JSON object.
type Object = map[string]any

// A Message is one JSON-RPC message from the server.
type Message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *RPCError
}

// An RPCError is a JSON-RPC error reply.
type RPCError struct {
	Code    int
	Message string
	Data    json.RawMessage
}

func (e *RPCError) Error() string { return fmt.Sprintf("JSON-RPC error %d: %s", e.Code, e.Message) }

// A Client talks MCP to a child process. It is safe for concurrent use.
type Client struct {
	opts   Options
	cmd    *exec.Cmd
	stderr transcript

	writing sync.Mutex
	stdin   io.WriteCloser

	exited  chan struct{} // closed once stdout has ended and the child is reaped
	exitErr error         // set before exited closes

	mu      sync.Mutex
	nextID  int
	pending map[string]chan Message
	others  []Message
	arrival time.Time
}

// Start runs a server and sends nothing yet; see Open.
func Start(cmd *exec.Cmd, opts Options) (*Client, error) {
	c := &Client{opts: opts, cmd: cmd, exited: make(chan struct{}), pending: map[string]chan Message{}}
	cmd.Stderr = &c.stderr
	var err error
	if c.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(c.exited)
		if err := c.read(stdout); err != nil {
			cmd.Process.Kill()
			cmd.Wait()
			c.exitErr = err
			return
		}
		c.exitErr = cmd.Wait()
	}()
	return c, nil
}

// read is strict: anything on stdout but JSON lines is the server's fault.
func (c *Client) read(stdout io.Reader) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		c.mu.Lock()
		c.arrival = time.Now()
		c.mu.Unlock()
		line := lines.Bytes()
		if !bytes.HasPrefix(line, []byte("[")) {
			line = slices.Concat([]byte("["), line, []byte("]"))
		}
		var batch []Message
		if err := json.Unmarshal(line, &batch); err != nil {
			return fmt.Errorf("the server wrote %.200q: %w", lines.Bytes(), err)
		}
		for _, message := range batch {
			c.dispatch(message)
		}
	}
	return lines.Err()
}

func (c *Client) dispatch(m Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reply := c.pending[string(m.ID)]; reply != nil && m.Method == "" {
		delete(c.pending, string(m.ID))
		reply <- m
		return
	}
	c.others = append(c.others, m)
	if m.Method == "elicitation/create" && c.opts.Form != nil {
		go c.answerLegacyForm(m)
	}
}

// Request sends a request and waits for its result. If ctx ends first, it
// tells the server that the request is cancelled.
func (c *Client) Request(ctx context.Context, method string, params Object) (json.RawMessage, error) {
	reply := make(chan Message, 1)
	c.mu.Lock()
	id := c.nextID
	c.nextID++
	c.pending[fmt.Sprint(id)] = reply
	c.mu.Unlock()

	if err := c.send(Object{"id": id, "method": method, "params": c.withMeta(params, id)}); err != nil {
		return nil, err
	}
	var m Message
	select {
	case m = <-reply:
	case <-c.exited:
		if len(reply) == 0 {
			return nil, fmt.Errorf("the server ended (%v) before answering %s: %s", c.exitErr, method, c.Stderr())
		}
		m = <-reply
	case <-ctx.Done():
		c.mu.Lock()
		delete(c.pending, fmt.Sprint(id))
		c.mu.Unlock()
		c.Notify("notifications/cancelled", Object{"requestId": id})
		return nil, ctx.Err()
	}
	if m.Error != nil {
		return nil, m.Error
	}
	return m.Result, nil
}

// Notify sends a notification.
func (c *Client) Notify(method string, params Object) error {
	return c.send(Object{"method": method, "params": params})
}

func (c *Client) send(message Object) error {
	message["jsonrpc"] = "2.0"
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.SendLine(string(line))
}

// SendLine writes any text and a newline. Request uses integer ids, so give
// raw requests string ids and look for their replies in Others.
func (c *Client) SendLine(line string) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := io.WriteString(c.stdin, line+"\n")
	return err
}

// Others returns the messages that no Request was waiting for: notifications,
// the server's requests, and replies to raw lines or cancelled requests.
func (c *Client) Others() []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.others)
}

// LastArrival is when the latest line had been read, and not yet parsed.
func (c *Client) LastArrival() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.arrival
}

// Stderr returns what the server has logged so far.
func (c *Client) Stderr() string { return c.stderr.String() }

// Process returns the server's process.
func (c *Client) Process() *os.Process { return c.cmd.Process }

// Wait waits for the server to exit. The error is nil for status 0.
func (c *Client) Wait() error {
	<-c.exited
	return c.exitErr
}

// Close ends the server's input and waits for it to exit.
func (c *Client) Close() error {
	c.stdin.Close()
	return c.Wait()
}

// A transcript collects output that is read while it is still being written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

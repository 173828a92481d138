// Package websocket is a small, strict implementation of RFC 6455 for both
// ends of a connection. It has no extensions, and holds whole messages in
// memory up to a size that the caller sets.
//
// A client calls Dial and a server calls Accept. Both get a Conn, on which one goroutine
// must keep calling Read: that is also what answers pings and notices a Close frame. Any
// goroutine may call Write. Close says goodbye first, and Abort does not.
//
// Any breach of the protocol ends the connection, with the Close code that the RFC asks
// for, and a Conn that has failed stays failed. Every write has a deadline, so a peer
// that stops reading cannot hold a writer for long.
package websocket

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	writeLimit = 10 * time.Second
	closeLimit = time.Second
	// readBuffer is small because every idle socket holds one. Larger payloads
	// are read past it, straight into the message.
	readBuffer = 512
)

// Close codes from RFC 6455, section 7.4.1.
const (
	CloseNormal    = 1000
	CloseGoingAway = 1001
	closeProtocol  = 1002
	closeNoStatus  = 1005 // stands for an empty Close frame; never on the wire
	closeBadText   = 1007
	CloseTooLarge  = 1009
)

var errSilent = errors.New("websocket: the peer did not answer a ping")

// Message is one whole message. Unless Binary is set, Data is UTF-8.
type Message struct {
	Binary bool
	Data   []byte
}

// CloseError is a Close frame from the peer. An empty frame has Code 1005.
// Reason is the peer's own text, so Error leaves it out.
type CloseError struct {
	Code   int
	Reason string
}

func (e *CloseError) Error() string {
	return fmt.Sprintf("websocket: closed by the peer with code %d", e.Code)
}

// Conn is an open WebSocket. Its methods may be called concurrently.
type Conn struct {
	socket      net.Conn
	in          *bufio.Reader
	client      bool
	subprotocol string
	maxMessage  int
	tooLarge    func() (code int, reason string)

	// These two locks are channels so that testing/synctest can advance its
	// clock while a goroutine waits for one.
	reading, writing chan struct{}

	writeErr  error                 // guarded by writing; ends all writes
	closing   atomic.Bool           // a Close frame is sent or on its way
	ended     atomic.Pointer[error] // why the connection ended
	heard     atomic.Bool           // a frame has arrived since the last ping
	paused    atomic.Bool           // our side has chosen not to read
	keepAlive atomic.Pointer[time.Timer]
}

func newConn(socket net.Conn, in io.Reader, client bool, subprotocol string, maxMessage int) *Conn {
	return &Conn{
		socket: socket, in: bufio.NewReaderSize(in, readBuffer),
		client: client, subprotocol: subprotocol, maxMessage: maxMessage,
		tooLarge: func() (int, string) { return CloseTooLarge, "frame too large" },
		reading:  make(chan struct{}, 1), writing: make(chan struct{}, 1),
	}
}

// Subprotocol returns the subprotocol that both ends agreed on, or "".
func (c *Conn) Subprotocol() string { return c.subprotocol }

// Read returns the next message, answering pings while it waits. After an
// error the connection is closed, and later calls return the same error.
func (c *Conn) Read() (Message, error) {
	c.reading <- struct{}{}
	defer func() { <-c.reading }()
	for c.ended.Load() == nil {
		message, err := c.readMessage()
		if err != nil {
			c.finish(err)
		} else if !c.closing.Load() {
			return message, nil
		}
	}
	return Message{}, *c.ended.Load()
}

// finish ends the connection after a failed read, with a Close frame if the
// peer is owed one.
func (c *Conn) finish(err error) {
	defer c.end(err)
	defer time.AfterFunc(closeLimit, func() { c.end(err) }).Stop()
	switch err := err.(type) {
	case *CloseError:
		c.writeClose(err.Code, "")
	case *violation:
		c.writeClose(err.code, err.reason)
		// Closing with input unread resets the TCP connection, which can
		// destroy the Close frame before the peer has seen it.
		if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
			socket.CloseWrite()
		}
		io.Copy(io.Discard, c.in)
	}
}

// Write sends a message as one frame. A peer that has not taken it within ten
// seconds is dropped.
func (c *Conn) Write(message Message) error {
	if message.Binary {
		return c.write(opBinary, message.Data)
	}
	return c.write(opText, message.Data)
}

func (c *Conn) write(op opcode, payload []byte) error {
	frame := encodeFrame(op, payload, c.client)
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	if c.writeErr != nil {
		return c.writeErr
	}
	c.socket.SetWriteDeadline(time.Now().Add(writeLimit))
	_, err := c.socket.Write(frame)
	c.writeErr = err
	if op == opClose {
		c.writeErr = net.ErrClosed
	}
	// Any other failure is left for Read to meet: the peer's Close frame may
	// still be waiting there with the true cause.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.end(err)
	}
	return err
}

func (c *Conn) writeClose(code int, reason string) {
	c.closing.Store(true)
	var body []byte
	if code != closeNoStatus {
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxControl-2)], "")
		body = append(binary.BigEndian.AppendUint16(nil, uint16(code)), reason...)
	}
	c.write(opClose, body)
}

// Close sends a Close frame, waits up to a second for the peer's, and drops
// the connection. Messages that arrive meanwhile are discarded.
func (c *Conn) Close(code int, reason string) {
	defer time.AfterFunc(closeLimit, c.Abort).Stop()
	c.writeClose(code, reason)
	c.Read() // while closing, it returns only once the connection has ended
}

// Abort drops the connection at once, which unblocks Read and Write.
func (c *Conn) Abort() { c.end(net.ErrClosed) }

func (c *Conn) end(cause error) {
	if !c.ended.CompareAndSwap(nil, &cause) {
		return
	}
	if timer := c.keepAlive.Load(); timer != nil {
		timer.Stop()
	}
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // closing TLS itself can wait for the peer
	}
	socket.Close()
}

// KeepAlive pings the peer every interval and drops the connection if no frame
// of any kind follows within deadline. Call it once, and keep calling Read,
// which is what notices frames.
func (c *Conn) KeepAlive(interval, deadline time.Duration) {
	c.after(interval, func() { c.ping(interval, deadline) })
}

// Pause tells KeepAlive that Read will not be called until Resume, so that
// pongs that lie unread are not taken for silence.
func (c *Conn) Pause() { c.paused.Store(true) }

// Resume ends a Pause, and excuses any ping that was sent during it.
func (c *Conn) Resume() {
	c.heard.Store(true)
	c.paused.Store(false)
}

func (c *Conn) ping(interval, deadline time.Duration) {
	c.heard.Store(false)
	c.after(deadline, func() {
		if !c.paused.Load() && !c.heard.Load() {
			c.end(errSilent)
		}
		c.after(interval-deadline, func() { c.ping(interval, deadline) })
	})
	c.write(opPing, nil)
}

func (c *Conn) after(delay time.Duration, step func()) {
	if c.ended.Load() == nil {
		c.keepAlive.Store(time.AfterFunc(delay, step))
	}
}

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"codex-grok-mcp/relay"
)

// Limits on connections that have not yet authenticated.
const (
	maxPending     = 1024
	maxHeaderBytes = 16 << 10
	requestLimit   = 10 * time.Second
)

// serve runs the relay until SIGINT or SIGTERM.
func serve(opts options) error {
	master, err := readMaster()
	if err != nil {
		return err
	}
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, scheme, err := listen(opts)
	if err != nil {
		return err
	}
	pending := &pendingConns{limit: pendingLimit()}
	handler := relay.NewWithMail(master, relay.MailOptions{
		Dir:      opts.mailDir,
		Admitted: pending.admit,
		Unusable: func(err error) {
			fmt.Fprintf(os.Stderr, "codex-grok-relay: refusing mail: %v; see --mail-dir\n", err)
		},
	})
	defer handler.Close()
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    requestLimit,
		WriteTimeout:   requestLimit,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      pending.track,
		ConnContext:    withConn,
		// net/http would log the address of every client that fails a TLS handshake.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	server.SetKeepAlivesEnabled(false)
	defer server.Close()

	fmt.Fprintf(os.Stderr, "codex-grok-relay: listening on %s://%s\n", scheme, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(evictingListener{listener, pending}) }()
	select {
	case err := <-failed:
		return err
	case <-stopped.Done():
		return nil
	}
}

func listen(opts options) (listener net.Listener, scheme string, err error) {
	var certificate tls.Certificate
	if opts.certFile != "" {
		if certificate, err = tls.LoadX509KeyPair(opts.certFile, opts.keyFile); err != nil {
			return nil, "", fmt.Errorf("loading --tls-cert and --tls-key: %w", err)
		}
	}
	if listener, err = net.Listen("tcp", opts.listen); err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	if opts.certFile == "" {
		return listener, "http", nil
	}
	return tls.NewListener(listener, &tls.Config{
		Certificates: []tls.Certificate{certificate},
		NextProtos:   []string{"http/1.1"},
	}), "https", nil
}

// pendingConns limits the connections that have not authenticated. A connection is
// pending from when it is accepted until it becomes a WebSocket, is admitted as a mail
// request, or closes. At the limit the oldest is dropped, so an attacker who opens
// connections and sends nothing cannot lock others out.
type pendingConns struct {
	limit int
	mu    sync.Mutex
	conns []net.Conn // oldest first
}

// pendingLimit returns how many connections may be pending. It leaves at least half of
// the process's file descriptors for authenticated sockets and mail. Go has already
// raised the soft limit to the hard limit.
func pendingLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxPending
	}
	return int(min(maxPending, files.Cur/2))
}

// An evictingListener drops the oldest pending connection when the process has no file
// descriptor left for a new one. That can happen below pendingLimit, if authenticated
// sockets hold more than half of the descriptors.
type evictingListener struct {
	net.Listener
	pending *pendingConns
}

func (l evictingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		outOfFiles := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
		if !outOfFiles || !l.pending.dropOldest() {
			return conn, err
		}
	}
}

// dropOldest closes the oldest pending connection, and reports whether there was one.
func (p *pendingConns) dropOldest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dropOldestLocked()
}

func (p *pendingConns) dropOldestLocked() bool {
	if len(p.conns) == 0 {
		return false
	}
	p.conns[0].Close()
	p.conns = slices.Delete(p.conns, 0, 1)
	return true
}

// connKey is the key of a request's connection in its context.
type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// admit stops counting a mail request's connection as pending. Keep-alives are off, so
// no later request can use the same connection without being counted.
func (p *pendingConns) admit(r *http.Request) {
	p.track(r.Context().Value(connKey{}).(net.Conn), http.StateHijacked)
}

// track is the server's ConnState hook.
func (p *pendingConns) track(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // closing TLS itself can wait for the peer
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch state {
	case http.StateNew:
		if len(p.conns) == p.limit {
			p.dropOldestLocked()
		}
		p.conns = append(p.conns, conn)
	case http.StateHijacked, http.StateClosed:
		p.conns = slices.DeleteFunc(p.conns, func(other net.Conn) bool { return other == conn })
	}
}

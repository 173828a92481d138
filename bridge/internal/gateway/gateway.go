// Package gateway calls the HTTP gateway of a Grok Bot VM. It is the only code
// that handles the gateway token.
//
// The gateway is unofficial, so its answers are read leniently, and what is
// passed on is cleaned, masked and bounded. Every error is a *wire.Error in our
// own words: none holds a token, an address or text from the gateway.
package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	requestTimeout = 10 * time.Second
	maxBodyMiB     = 2
	maxDirectMiB   = 1

	healthPath = "/health" // the one route that is not given the token
)

// A Gateway is one address and token. One from Discover serves one operation:
// it refuses to go on once the gateway has restarted.
type Gateway struct {
	base      string
	token     plain.Secret
	hide      []plain.Secret // masked in names and transcripts
	info      Info
	run       string
	direct    bool
	recheck   func() error // repeats the trust checks
	transport http.RoundTripper
}

// Info is what may be shown about a gateway. Direct mode has no port or PID.
type Info struct {
	Port     int  `json:"port"`
	PID      int  `json:"pid"`
	HasToken bool `json:"hasToken"`
}

// Info describes the gateway without calling it.
func (g *Gateway) Info() Info { return g.info }

// Run identifies the gateway's process, and changes when the gateway restarts.
func (g *Gateway) Run() string { return g.run }

// newTransport has no proxy. It uses each connection once, and only HTTP/1,
// because net/http may repeat a request on a reused or HTTP/2 connection.
func (g *Gateway) newTransport() *http.Transport {
	t := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		DialContext:         g.dial,
		TLSHandshakeTimeout: requestTimeout, Protocols: new(http.Protocols),
	}
	t.Protocols.SetHTTP1(true)
	return t
}

// dial checks again once connected and before a byte is written, which keeps
// the token from a process that has just taken over the port.
func (g *Gateway) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(ctx, network, address)
	if err == nil {
		if err = g.recheck(); err != nil {
			conn.Close()
		}
	}
	return conn, err
}

// Health is the gateway's view of itself.
type Health struct {
	OK   bool `json:"ok"`
	Busy bool `json:"busy"`
}

// Health asks whether the gateway works. It sends no token.
func (g *Gateway) Health(ctx context.Context) (Health, error) {
	var health Health
	_, err := g.call(ctx, healthPath, nil, func(body any) bool {
		ok, busy := flag(object(body)["ok"]), flag(object(body)["isBusy"])
		if ok == nil || busy == nil {
			return false
		}
		health = Health{OK: *ok, Busy: *busy}
		return true
	})
	return health, err
}

// An Attempt is what is known of one request, beside its result or error.
type Attempt struct {
	ID string
	// Answered means that the gateway itself gave a final answer, so that it is no
	// longer working on the request. A 502, 503 or 504 speaks for a service behind it.
	Answered bool
}

// sandboxRefusal is in the answer of a gateway that takes no writes from the VM.
var sandboxRefusal = []byte("Sand box session")

// call makes one request: a POST of args or, if args is nil, a GET. It hands the
// answer to accept, which reports whether it has the right shape.
func (g *Gateway) call(ctx context.Context, path string, args map[string]any, accept func(body any) bool) (Attempt, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	attempt := Attempt{ID: wire.NewUUID()}
	req, err := g.newRequest(ctx, attempt.ID, path, args)
	if err = cmp.Or(g.recheck(), err); err != nil {
		return attempt, err
	}
	status, body, err := g.exchange(req)
	attempt.Answered = err == nil && (status < http.StatusBadGateway || status > http.StatusGatewayTimeout)
	switch {
	case err != nil:
	case status/100 == 2 && accept(decode(body)):
		return attempt, nil
	// An error can quote the request, so the words count only if they are not ours.
	case args["agentId"] != nil && bytes.Contains(body, sandboxRefusal) && !bytes.Contains(plain.Marshal(args), sandboxRefusal):
		err = wire.RefusedSend()
	case status/100 != 2:
		err = refused(status)
	default:
		err = wire.Fail(wire.CodeInvalidResponse, "The gateway's answer to "+path+" is not in a form that this version knows. Check for an update.")
	}
	failure := wire.AsError(err)
	failure.RequestID = attempt.ID
	return attempt, failure
}

func (g *Gateway) newRequest(ctx context.Context, id, path string, args map[string]any) (*http.Request, error) {
	method, body := http.MethodGet, []byte(nil)
	header := http.Header{"X-Sand-Request-Id": {id}, "X-Sand-Slim-Avatars": {"1"}}
	if args != nil {
		method, body = http.MethodPost, plain.Marshal(args)
		header.Set("Content-Type", "application/json")
	}
	if path != healthPath {
		if !g.info.HasToken {
			return nil, wire.Fail(wire.CodeAuthFailed, "There is no gateway token in gateway.json. Set SAND_GATEWAY_TOKEN in the VM.")
		}
		header.Set("Authorization", "Bearer "+g.token.Reveal())
	}
	req, err := http.NewRequestWithContext(ctx, method, g.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, misconfigured("The gateway's address is not a URL. Check GROKBOT_GATEWAY_URL.")
	}
	req.Header = header
	return req, nil
}

// roundTrip uses no http.Client, so no redirect is followed.
func (g *Gateway) roundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.transport.RoundTrip(req)
	if distrust, ok := errors.AsType[*wire.Error](err); ok {
		return nil, distrust
	}
	if err != nil {
		return nil, interrupted(req.Context())
	}
	return resp, nil
}

// exchange returns the answer of a gateway that still passes its checks afterwards.
func (g *Gateway) exchange(req *http.Request) (status int, body []byte, err error) {
	resp, err := g.roundTrip(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	limitMiB := maxBodyMiB
	if g.direct {
		limitMiB = maxDirectMiB
	}
	body, err = io.ReadAll(io.LimitReader(resp.Body, int64(limitMiB)<<20+1))
	if resp.StatusCode/100 == 2 && err != nil {
		return 0, nil, interrupted(req.Context())
	} else if resp.StatusCode/100 == 2 && len(body) > limitMiB<<20 {
		return 0, nil, wire.Fail(wire.CodeOutputLimit, fmt.Sprintf("The gateway's answer is over the limit of %d MiB. Look at the Bot in its app.", limitMiB))
	}
	return resp.StatusCode, body, g.recheck()
}

func interrupted(ctx context.Context) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return wire.Fail(wire.CodeTimeout, "The gateway did not answer in time (at most 10 s a request). Check that Grok Bot is responding.")
	case ctx.Err() != nil:
		return wire.Fail(wire.CodeCancelled, "The gateway request was cancelled.")
	}
	return wire.Fail(wire.CodeUnavailable, "The connection to the gateway failed. Check that Grok Bot is running.")
}

func refused(status int) error {
	code, next := wire.CodeGatewayRejected, "Check the Bot in the Grok Bot app."
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		code, next = wire.CodeAuthFailed, "It refused the token: check that SAND_GATEWAY_TOKEN, if set, is the current one."
	case status == http.StatusTooManyRequests:
		code, next = wire.CodeRateLimited, "It is limiting requests: wait before the next one."
	case status/100 == 3:
		code, next = wire.CodeUnavailable, "Redirects are never followed: check the gateway's address."
	}
	return wire.Fail(code, fmt.Sprintf("The gateway answered HTTP %d. %s", status, next))
}

// decode returns the JSON value in data, or nil. Numbers stay text, so that
// one out of range spoils only its own field.
func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !json.Valid(data) || decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

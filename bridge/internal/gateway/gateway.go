// Package gateway calls the HTTP gateway of a Grok Bot VM. It is the only code that
// handles the gateway token.
//
// Discover finds the gateway, and proves that the process named in gateway.json owns the
// port that will be dialled (trust.go). The proof is repeated before each request, once
// connected and after the answer, so that the token cannot go to a process that has taken
// the port over. Direct skips all that, for an address that the user vouches for.
//
// Every route is called from routes.go or transcript.go, through Gateway.call. No request
// is ever repeated, and no redirect or proxy is used.
//
// The gateway is unofficial, so its answers are read leniently: a missing or odd field
// becomes nil, and claims nothing. What is passed on is cleaned, masked and bounded
// (entry.go, transcript.go). Every error is a *wire.Error in our own words, with no token,
// address or text from the gateway.
package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	requestTimeout = 10 * time.Second

	healthPath = "/health" // the one route that is not given the token
)

// A Gateway is one address and token. One from Discover serves one operation:
// it refuses to go on once the gateway has restarted.
type Gateway struct {
	base      string
	token     plain.Secret
	hide      []plain.Secret // masked in names and transcripts
	info      Info
	direct    bool
	limitMiB  int          // on an answer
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

// withTransport completes g. The transport has no proxy. It uses each connection once, and
// only HTTP/1, because net/http may repeat a request on a reused or HTTP/2 connection.
func withTransport(g *Gateway) *Gateway {
	t := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		DialContext:         g.dial,
		TLSHandshakeTimeout: requestTimeout, Protocols: new(http.Protocols),
	}
	t.Protocols.SetHTTP1(true)
	g.transport = t
	return g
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

// A Response is what is known of one request, even if it failed.
type Response struct {
	ID string // of the request
	// Failed means that the gateway itself answered with an error, and so is no longer
	// working on the request. A 502, 503 or 504 speaks for a service behind it.
	Failed bool

	path string
	body []byte
	json any // nil unless the request succeeded
}

func (r Response) field(name string) any { return object(r.json)[name] }

// require returns err or, if the answer lacks the shape that is required, an error for that.
func (r Response) require(wellFormed bool, err error) error {
	if err != nil || wellFormed {
		return err
	}
	return &wire.Error{Code: wire.CodeInvalidResponse, RequestID: r.ID, Detail: "The gateway's answer to " + r.path + " is not in a form that this version knows. Check for an update."}
}

// call makes one request: a POST of args or, if args is nil, a GET. It succeeds only if
// the gateway passes its checks both before and after.
func (g *Gateway) call(ctx context.Context, path string, args map[string]any) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r := Response{ID: wire.NewUUID(), path: path}
	resp, err := g.begin(ctx, r.ID, path, args)
	if err == nil {
		defer resp.Body.Close()
		r.body, err = io.ReadAll(io.LimitReader(resp.Body, int64(g.limitMiB)<<20+1))
		r.Failed = err == nil && 400 <= resp.StatusCode && resp.StatusCode <= 501
		switch {
		case resp.StatusCode/100 != 2:
			err = refused(resp.StatusCode)
		case err != nil:
			err = interrupted(ctx)
		case len(r.body) > g.limitMiB<<20:
			err = wire.Fail(wire.CodeOutputLimit, fmt.Sprintf("The gateway's answer is over the limit of %d MiB. Look at the Bot in its app.", g.limitMiB))
		}
		err = cmp.Or(g.recheck(), err)
	}
	if err != nil {
		failure := wire.AsError(err)
		failure.RequestID = r.ID
		return r, failure
	}
	r.json = decode(r.body)
	return r, nil
}

// begin writes a request, and returns the headers of its answer. It uses no http.Client,
// so no redirect is followed.
func (g *Gateway) begin(ctx context.Context, id, path string,
	args map[string]any) (*http.Response, error) {
	if err := g.recheck(); err != nil {
		return nil, err
	}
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
	resp, err := g.transport.RoundTrip(req)
	if distrust, ok := errors.AsType[*wire.Error](err); ok {
		return nil, distrust
	} else if err != nil {
		return nil, interrupted(ctx)
	}
	return resp, nil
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

// These four read a decoded JSON value, and give zero for one of another type.

func object(v any) map[string]any {
	fields, _ := v.(map[string]any)
	return fields
}

func str(v any) string {
	s, _ := v.(string)
	return s
}

func flag(v any) *bool {
	if b, ok := v.(bool); ok {
		return &b
	}
	return nil
}

func whole(v any) *int64 {
	number, _ := v.(json.Number)
	f, err := number.Float64()
	if err != nil || f < 0 || f > wire.MaxUint || f != math.Trunc(f) {
		return nil
	}
	return new(int64(f))
}

// list reads an array that is bare, or the named field of an object.
func list(v any, name string) ([]any, bool) {
	if fields := object(v); fields != nil {
		v = fields[name]
	}
	items, ok := v.([]any)
	return items, ok
}

func (g *Gateway) mask(text string) string { return wire.Mask(text, g.hide) }

package mail

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/mailbox"
)

// An Error is a failure in our own words: no address, and no text from the relay.
// docs/errors.md explains each code.
type Error struct{ Code, Detail string }

func (e *Error) Error() string { return "[" + e.Code + "] " + e.Detail }

func unavailable(detail string) error { return &Error{"UNAVAILABLE", detail} }

// What a relay may say of one item.
var (
	ErrNotFound = unavailable("The relay no longer holds that mail.")
	ErrClaimed  = unavailable("The relay says that the message has been taken.")
)

var refusals = map[string]error{
	"not_found":    ErrNotFound,
	"claimed":      ErrClaimed,
	"conflict":     unavailable("The upload was overtaken by another, or the relay restarted during it. Repeat it."),
	"unauthorized": &Error{"AUTH_FAILED", "The relay rejected the bearer: its master token is not the one this pairing was made with. Pair again."},
	"no_master":    unavailable("The relay has no master token. Set RELAY_ACCESS_TOKEN there."),
	"busy":         unavailable("The relay has too many requests waiting. Try again in a moment."),
	"mailbox_full": &Error{"MAILBOX_FULL", "The mailbox holds its limit of 100 items or 64 MiB. It empties as the other end takes its mail, or as mail is withdrawn or expires."},
	"relay_full":   &Error{"RELAY_FULL", "The relay holds its total limit of mail. Wait until some is taken or expires."},
	"disk_full":    &Error{"RELAY_DISK_FULL", "The relay's disk is full. Free some space there."},
	"not_writable": &Error{"RELAY_UNWRITABLE", "The relay cannot write its mail directory. Give it one that it can, with --mail-dir."},
}

// Time limits. A part must also pass over a slow uplink.
const requestLimit, partLimit = 15 * time.Second, 2 * time.Minute

// transport is used with no http.Client, so that no redirect is followed.
var transport = &http.Transport{
	Proxy: http.ProxyFromEnvironment, OnProxyConnectResponse: checkProxy,
	IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
}

// checkProxy names a proxy's refusal to connect, which net/http reports only as text.
func checkProxy(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	return explain("The proxy refused to connect to the relay (HTTP %d).", resp.StatusCode)
}

// explain adds the usual cause to a status that came in place of the relay's answer.
func explain(format string, status int) error {
	cause := "Check the relay's address, and any proxy in front of it."
	switch {
	case status == http.StatusProxyAuthRequired:
		cause = "A proxy wants a user name and password: check those in its setting."
	case status == http.StatusForbidden || status == http.StatusTooManyRequests:
		cause = "Its rules forbid or limit the request. Check those."
	case status >= 500:
		cause = "A proxy cannot reach the relay, or the relay has failed. Check that it is running."
	}
	return unavailable(fmt.Sprintf(format, status) + " " + cause)
}

// A Client stores and fetches one pairing's mail. It believes nothing that the
// relay says beyond that, and repeats no request.
type Client struct {
	Keys
	Transport *http.Transport
	base      string
	bearer    plain.Secret
}

// NewClient contacts nothing.
func NewClient(p pairing.Pairing) *Client {
	base, bearer := p.Mail()
	return &Client{Keys{p.Key(), p.Channel()}, transport, base, bearer}
}

// call makes one request, and returns at most one part's worth of its answer.
func (c *Client) call(ctx context.Context, limit time.Duration, method, path string,
	body []byte) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var resp *http.Response
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err == nil {
		req.Header.Set("Authorization", "Bearer "+c.bearer.Reveal())
		resp, err = c.Transport.RoundTrip(req)
	}
	if err == nil {
		defer resp.Body.Close()
		answer, err = io.ReadAll(io.LimitReader(resp.Body, mailbox.PartSize+1))
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return 0, nil, refusal
	} else if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return 0, nil, unavailable("The relay's TLS certificate is not trusted. Check the certificate and this machine's clock, or name its authority in SSL_CERT_FILE or the workstation's ca-file setting.")
	} else if err != nil {
		return 0, nil, unavailable("The relay is unreachable, or the connection broke. Check that it is running, the network, and any proxy and its password.")
	}
	switch reason := resp.Header.Get(mailbox.Header); {
	case reason == "ok" && resp.StatusCode/100 == 2:
		return resp.StatusCode, answer, nil
	case refusals[reason] != nil:
		return 0, nil, refusals[reason]
	case slices.Contains([]int{200, 400, 404, 405, 426}, resp.StatusCode) && reason == "":
		return 0, nil, &Error{"MAIL_UNSUPPORTED", "The relay keeps no mail: it is an older one, or upstream's. Update it."}
	}
	return 0, nil, explain("The relay's address answered HTTP %d, not as a relay does.", resp.StatusCode)
}

// request is call for a request with no body, whose answer has none either.
func (c *Client) request(ctx context.Context, method, path string) error {
	_, _, err := c.call(ctx, requestLimit, method, path, nil)
	return err
}

// Probe reports whether the relay can store mail.
func (c *Client) Probe(ctx context.Context) error { return c.request(ctx, "GET", "") }

// Put stores an item, unless the relay has one at that address already. After
// an error, mayBeStored says whether the relay may have the whole item even so.
func (c *Client) Put(ctx context.Context, at Address, item []byte) (
	existed, mayBeStored bool, err error) {
	upload := NewToken()
	path := fmt.Sprintf("/%s?size=%d&upload=%s", at.path(), len(item), upload)
	status, _, err := c.call(ctx, requestLimit, "POST", path, nil)
	if err != nil || status == http.StatusOK {
		return err == nil, false, err
	}
	for n := 0; len(item) > 0 && err == nil; n++ {
		part := item[:min(len(item), mailbox.PartSize)]
		item, path = item[len(part):], fmt.Sprintf("/%s/%d?upload=%s", at.path(), n, upload)
		_, _, err = c.call(ctx, partLimit, "PUT", path, part)
	}
	// An unfinished item would hold its room in the mailbox for an hour. After a
	// conflict, what is there is another upload's.
	if len(item) > 0 && err != refusals["conflict"] {
		c.call(context.WithoutCancel(ctx), 2*time.Second, "DELETE", "/"+at.path(), nil)
	}
	return false, len(item) == 0, err
}

// List returns a box's items. Given the revision of an earlier listing, it first
// waits for newer mail, for a while.
func (c *Client) List(ctx context.Context, direction mailbox.Direction, box, after string) (
	list mailbox.Listing, err error) {
	path, limit := "/"+string(direction)+"/"+box, requestLimit
	if after != "" {
		path, limit = path+"?after="+url.QueryEscape(after), limit+mailbox.MaxWait
	}
	_, answer, err := c.call(ctx, limit, "GET", path, nil)
	malformed := func(item mailbox.Item) bool {
		return !IsHexID(item.ID) || item.Size < 1 || item.Size > mailbox.MaxItemSize
	}
	if err == nil && (json.Unmarshal(answer, &list) != nil || len(list.Items) > mailbox.MaxItems ||
		slices.ContainsFunc(list.Items, malformed)) {
		return mailbox.Listing{}, unavailable("The relay's list of mail is malformed. Check the relay.")
	}
	return list, err
}

// Get fetches a listed item. If the relay gives other than size bytes, the item
// will not open.
func (c *Client) Get(ctx context.Context, at Address, size int) ([]byte, error) {
	item := make([]byte, 0, size)
	for n := 0; n*mailbox.PartSize < size; n++ {
		_, part, err := c.call(ctx, partLimit, "GET", fmt.Sprintf("/%s/%d", at.path(), n), nil)
		if err != nil {
			return nil, err
		}
		item = append(item, part...)
	}
	return item, nil
}

// Claim reserves an item for the holder of token, so that nobody else can claim
// or withdraw it.
func (c *Client) Claim(ctx context.Context, at Address, token string) error {
	return c.request(ctx, "POST", "/"+at.path()+"/claim?by="+token)
}

// Delete removes an item. A claimed one needs the claim's token.
func (c *Client) Delete(ctx context.Context, at Address, token string) error {
	if token != "" {
		token = "?by=" + token
	}
	return c.request(ctx, "DELETE", "/"+at.path()+token)
}

package routine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"codex-grok-mcp/bridge/internal/wire"
)

const (
	ringLimit = 30 * time.Second
	// ringBody is the same for every ring, so the vendor learns nothing from it.
	ringBody = `{"event":"mail"}`
)

// A DoubtfulRing is a call of the webhook that may or may not have started a run.
type DoubtfulRing struct {
	// Cause says what happened, in our own words.
	Cause   string
	failure *wire.Error
}

func (d DoubtfulRing) Error() string { return d.failure.Error() }

func (d DoubtfulRing) Unwrap() error { return d.failure }

// ring calls the webhook once, and follows no redirect. If it fails, certainlyNoRun says
// whether that is certain to have started none.
func (b Bot) ring(ctx context.Context, via *http.Transport) (certainlyNoRun bool, _ *wire.Error) {
	ctx, cancel := context.WithTimeout(ctx, ringLimit)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, b.url, strings.NewReader(ringBody)) // ParseURL has checked it
	req.Header.Set("Authorization", "Bearer "+b.key.Reveal())
	req.Header.Set("Content-Type", "application/json")
	// With a reused connection or GetBody, net/http may send a request again.
	req.GetBody = nil
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if via != nil {
		transport = via.Clone()
	}
	transport.DisableKeepAlives, transport.MaxResponseHeaderBytes = true, 64<<10
	if req.URL.Scheme != "https" { // over plain HTTP, a proxy would see the key
		transport.Proxy = nil
	}
	defer transport.CloseIdleConnections()

	resp, err := transport.RoundTrip(req)
	if err != nil && !connected.Load() {
		return true, wire.Fail(CodeWebhookFailed, "The webhook could not be reached. Check the network, any proxy, its certificate and the URL.")
	} else if err != nil {
		return false, wire.Fail(CodeWebhookFailed, "The call of the webhook broke off before its answer.")
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10)) // a cut answer is judged by its status
	return b.judge(resp.StatusCode, body)
}

// judge reads the webhook's answer. Its text is matched against, and never passed on.
func (b Bot) judge(status int, body []byte) (certainlyNoRun bool, _ *wire.Error) {
	var answer struct{ Success bool }
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(string(body)), phrase) }
	addAgain := "`codex-grok-mcp bots add " + b.Name + "`"
	switch {
	case status == http.StatusOK && json.Unmarshal(body, &answer) == nil && answer.Success:
		return false, nil
	case status/100 == 2:
		return false, wire.Fail(CodeWebhookFailed, "The webhook answered, but did not say that a run began.")
	// A proxy may give these after it has passed the call on.
	case status >= 500, status < 300, status == http.StatusRequestTimeout:
		return false, wire.Fail(CodeWebhookFailed, fmt.Sprintf("The webhook answered HTTP %d.", status))
	case status < 400:
		return true, wire.Fail(CodeWebhookFailed, "The webhook redirects elsewhere, which is never followed. Copy its URL afresh, with "+addAgain+".")
	case status == http.StatusUnauthorized:
		return true, wire.Fail(CodeWebhookKey, "The webhook rejected the key: it is wrong or was regenerated, or the routine was deleted. Copy the URL and the key afresh, with "+addAgain+".")
	case status == http.StatusNotFound, status == http.StatusGone:
		return true, wire.Fail(CodeRoutineGone, "The routine no longer exists, or the URL is wrong. Make it again, with "+addAgain+".")
	case status == http.StatusTooManyRequests, says("rate limit"):
		return true, wire.Fail(wire.CodeRateLimited, "The service's rate limit on runs is reached: 200 an hour for a routine, 300 for a user, or one that all customers share. Wait.")
	case says("is disabled"):
		return true, wire.Fail(CodeRoutinePaused, "The routine is paused. Resume it under Routines, in the Bot's details.")
	}
	return true, wire.Fail(CodeWebhookFailed, fmt.Sprintf("The webhook refused with HTTP %d. Look at the routine, and at the account's usage, in the Bot's app.", status))
}

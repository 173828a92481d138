package routine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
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

// A DoubtfulRing is the error for a call of the webhook that may or may not have
// started a run.
type DoubtfulRing struct {
	// Cause says what happened. It holds no text from the webhook.
	Cause   string
	failure *wire.Error
}

func (d DoubtfulRing) Error() string { return d.failure.Error() }

func (d DoubtfulRing) Unwrap() error { return d.failure }

// ring calls the webhook once, and follows no redirect. On failure, certainlyNoRun is
// true only if the call cannot have started a run.
func (b Bot) ring(
	ctx context.Context, transport *http.Transport,
) (certainlyNoRun bool, _ *wire.Error) {
	ctx, cancel := context.WithTimeout(ctx, ringLimit)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	// This cannot fail, since ParseURL has checked the URL.
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, b.url, strings.NewReader(ringBody))
	req.Header.Set("Authorization", "Bearer "+b.key.Reveal())
	req.Header.Set("Content-Type", "application/json")
	// With a reused connection or GetBody, net/http may send a request again.
	req.GetBody = nil
	oneShot := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if transport != nil {
		oneShot = transport.Clone()
	}
	oneShot.DisableKeepAlives, oneShot.MaxResponseHeaderBytes = true, 64<<10
	if req.URL.Scheme != "https" { // over plain HTTP, a proxy would see the key
		oneShot.Proxy = nil
	}
	defer oneShot.CloseIdleConnections()

	resp, err := oneShot.RoundTrip(req)
	if err != nil && !connected.Load() {
		return true, wire.Fail(CodeWebhookFailed,
			"The webhook could not be reached. "+
				"Check the network, any proxy, its certificate and the URL.")
	} else if err != nil {
		return false, wire.Fail(CodeWebhookFailed,
			"The call of the webhook broke off before its answer.")
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10)) // if this fails, the status decides
	return b.classifyResponse(resp.StatusCode, body)
}

// classifyResponse returns a nil error if the webhook's response confirms a run. It
// searches the body for known phrases, but never puts any of it in an error.
func (b Bot) classifyResponse(status int, body []byte) (certainlyNoRun bool, _ *wire.Error) {
	var answer struct{ Success bool }
	lowerBody := strings.ToLower(string(body))
	says := func(phrase string) bool { return strings.Contains(lowerBody, phrase) }
	addAgain := "`codex-grok-mcp bots add " + b.Name + "`"
	switch {
	case status == http.StatusOK && json.Unmarshal(body, &answer) == nil && answer.Success:
		return false, nil
	case status/100 == 2:
		return false, wire.Fail(CodeWebhookFailed,
			"The webhook answered, but did not say that a run began.")
	// A proxy may give these statuses after it has passed the call on.
	case status >= 500, status < 300, status == http.StatusRequestTimeout:
		return false, wire.Fail(CodeWebhookFailed,
			fmt.Sprintf("The webhook answered HTTP %d.", status))
	case status < 400:
		return true, wire.Fail(CodeWebhookFailed,
			"The webhook redirects elsewhere, which is never followed. "+
				"Copy its URL afresh, with "+addAgain+".")
	case status == http.StatusUnauthorized:
		return true, wire.Fail(CodeWebhookKey,
			"The webhook rejected the key: it is wrong or was regenerated, "+
				"or the routine was deleted. Copy the URL and the key afresh, with "+addAgain+".")
	case status == http.StatusNotFound, status == http.StatusGone:
		return true, wire.Fail(CodeRoutineGone,
			"The routine no longer exists, or the URL is wrong. Make it again, with "+addAgain+".")
	case status == http.StatusTooManyRequests, says("rate limit"):
		return true, wire.Fail(wire.CodeRateLimited,
			"The service's rate limit on runs is reached: 200 an hour for a routine, "+
				"300 for a user, or one that all customers share. Wait.")
	case says("is disabled"):
		return true, wire.Fail(CodeRoutinePaused,
			"The routine is paused. Resume it under Routines, in the Bot's details.")
	}
	return true, wire.Fail(CodeWebhookFailed,
		fmt.Sprintf("The webhook refused with HTTP %d. "+
			"Look at the routine, and at the account's usage, in the Bot's app.", status))
}

// RingAgain starts a run for any mail that is waiting, and records the ring on the
// messages that lacked a confirmed one. Unlike Send, it withdraws nothing if it fails.
func (c *BotMail) RingAgain(ctx context.Context) error {
	unconfirmed := slices.DeleteFunc(c.store.requests(c.Name), func(r request) bool {
		return r.State != uploaded && r.State != ringStarted
	})
	if certainlyNoRun, ringErr := c.ring(ctx, c.transport); certainlyNoRun {
		ringErr.Detail += " No run began, and any mail stays on the relay."
		return ringErr
	} else if ringErr != nil {
		ringErr.Detail += " A run may have begun, and any mail stays on the relay."
		return ringErr
	}
	for _, before := range unconfirmed {
		if unlock, err := c.store.lock(ctx, before.ID); err == nil {
			r, err := c.store.request(before.ID)
			if err == nil && r.State == before.State && c.stateOf(r) != Expired {
				r.State = ringConfirmed
				c.store.save(r) // if this fails, the status stays outcome_unknown
			}
			unlock()
		}
	}
	return nil
}

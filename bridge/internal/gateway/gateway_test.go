package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

const testToken = "canary-token-0123456789"

// serve returns a Gateway in direct mode, whose requests go to handler.
func serve(t *testing.T, handler http.HandlerFunc) *Gateway {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	g, err := Direct(server.URL, plain.NewSecret(testToken))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

// wantFailure checks the code and cause of err, and that it leaks nothing.
func wantFailure(t *testing.T, err error, code, cause string) *wire.Error {
	t.Helper()
	failure, ok := err.(*wire.Error)
	if !ok || failure.Code != code || !strings.Contains(failure.Detail, cause) {
		t.Fatalf("got %v, want %s with %q", err, code, cause)
	}
	for _, private := range []string{"canary", "127.0.0.1", "://", "/tmp"} {
		if strings.Contains(err.Error(), private) {
			t.Errorf("%q shows %q", err, private)
		}
	}
	return failure
}

func TestFailedSendIsTriedOnceAndLeftInDoubt(t *testing.T) {
	t.Parallel()
	const text = `{"error":"canary"}`
	for name, c := range map[string]struct {
		handler     http.HandlerFunc
		code, cause string
	}{
		"401":          {answer(401, text), wire.CodeAuthFailed, "401"},
		"403":          {answer(403, text), wire.CodeAuthFailed, "403"},
		"429":          {answer(429, text), wire.CodeRateLimited, "429"},
		"404":          {answer(404, text), wire.CodeGatewayRejected, "404"},
		"500":          {answer(500, text), wire.CodeGatewayRejected, "500"},
		"redirect":     {answer(307, text), wire.CodeUnavailable, "Redirects"},
		"too large":    {answer(200, strings.Repeat(" ", 1<<20+1)), wire.CodeOutputLimit, "1 MiB"},
		"not JSON":     {answer(200, "canary"), wire.CodeInvalidResponse, "sendPrompt"},
		"text after":   {answer(200, `{"accepted":true}x`), wire.CodeInvalidResponse, "sendPrompt"},
		"not accepted": {answer(200, `{"accepted":false}`), wire.CodeInvalidResponse, "sendPrompt"},
		"odd accepted": {answer(200, `{"accepted":{}}`), wire.CodeInvalidResponse, "sendPrompt"},
		"dropped":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, wire.CodeUnavailable, "connection"},
		"cut short": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			io.WriteString(w, `{"accepted":true}`)
		}, wire.CodeUnavailable, "connection"},
	} {
		t.Run(name, func(t *testing.T) {
			ids := make(chan string, 20)
			g := serve(t, func(w http.ResponseWriter, r *http.Request) {
				ids <- r.Header.Get("X-Sand-Request-Id")
				c.handler(w, r)
			})
			_, err := g.Send(t.Context(), "b1", "hi", "nonce")
			failure := wantFailure(t, err, c.code, c.cause)
			if len(ids) != 1 || !failure.MayHaveDelivered || failure.RequestID != <-ids || !plain.ValidUUID(failure.RequestID) {
				t.Errorf("got %+v, with %d requests left over", *failure, len(ids))
			}
		})
	}
}

func TestCancelledSend(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	g := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		cancel()
		io.WriteString(w, `{"accepted":true}`)
	})
	if _, err := g.Send(ctx, "b1", "hi", "nonce"); err != nil {
		t.Errorf("a send in flight was abandoned: %v", err)
	}
	_, err := g.Send(ctx, "b1", "hi", "nonce")
	if wantFailure(t, err, wire.CodeCancelled, "cancelled").MayHaveDelivered {
		t.Error("a send that never began may have been delivered")
	}
}

type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestRequestTimesOut(t *testing.T) {
	g := serve(t, answer(200, "[]"))
	g.transport = silence{}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := g.Roster(t.Context())
		wantFailure(t, err, wire.CodeTimeout, "10 s")
		if waited := time.Since(start); waited != 10*time.Second {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestDirectSend(t *testing.T) {
	t.Parallel()
	var id, request atomic.Value
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		id.Store(r.Header.Get("X-Sand-Request-Id"))
		request.Store(fmt.Sprintf("%s %s %s close=%v %s", r.Method, r.URL, r.Header.Get("Authorization"), r.Close, body))
		io.WriteString(w, `{"accepted":true}`)
	}).base
	g, err := Direct(" "+base+"/prefix/\n", plain.NewSecret(testToken+"\n"))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := g.Send(t.Context(), "b1", " hi ", "nonce"); err != nil || got.ID != id.Load() {
		t.Errorf("got %+v, %v; want %q", got, err, id.Load())
	}
	if want := "POST /prefix/api/sendPrompt Bearer " + testToken + ` close=true {"agentId":"b1","prompt":" hi "}`; request.Load() != want {
		t.Errorf("sent %s\nwant %s", request.Load(), want)
	}
	if printed := fmt.Sprintf("%+v %#v", g, g); strings.Contains(printed, testToken) {
		t.Errorf("printing shows the token: %s", printed)
	}
}

func TestDirectSettings(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"https://gateway.example/a", "HTTP://LocalHost:1", "http://[::1]:1", "http://127.0.0.2"} {
		if _, err := Direct(url, plain.NewSecret(testToken)); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
	for _, url := range []string{"", "http://gateway.example", "http://127.0.0.1.example", "ws://localhost", "https://u@a.example", "https://a.example?", "https://a.example#", "https://"} {
		_, err := Direct(url, plain.NewSecret(testToken))
		wantFailure(t, err, wire.CodeConfigInvalid, "GROKBOT_GATEWAY_URL")
	}
	for _, token := range []string{"", "canary two", "canary\r\nX: y", strings.Repeat("a", 4097)} {
		_, err := Direct("https://a.example", plain.NewSecret(token))
		wantFailure(t, err, wire.CodeConfigInvalid, "SAND_GATEWAY_TOKEN")
	}
}

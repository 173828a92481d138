package bots

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/receipts"
	"codex-grok-mcp/bridge/internal/wire"
)

// A queue is a Service whose first operation stalls until release is called.
type queue struct {
	Service
	t       *testing.T
	release func()

	mu        sync.Mutex
	delivered []string
}

// withQueue keeps the gateway outside the bubble, where waiting for a
// connection does not stop the clock.
func withQueue(t *testing.T, test func(*testing.T, *queue)) {
	q := &queue{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var send struct{ Prompt string }
		if json.NewDecoder(r.Body).Decode(&send); send.Prompt != "" {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.delivered = append(q.delivered, send.Prompt)
		}
		io.WriteString(w, `{"accepted":true,"agents":[{"id":"ada","isGroup":false},{"id":"bob","isGroup":false}]}`)
	}))
	defer server.Close()
	synctest.Test(t, func(t *testing.T) {
		first, released := make(chan struct{}, 1), make(chan struct{})
		first <- struct{}{}
		q.t, q.release = t, sync.OnceFunc(func() { close(released) })
		defer q.release()
		q.Receipts, q.OnSend = receipts.Open(t.TempDir()), func() {}
		q.Open = func() (*gateway.Gateway, error) {
			select {
			case <-first:
				<-released
			default:
			}
			return gateway.Direct(server.URL, plain.NewSecret("gateway-token"))
		}
		test(t, q)
	})
}

func (q *queue) join(botID, message string) func(context.Context) (any, error) {
	return q.Queue(wire.Request{V: wire.SessionVersion, ID: wire.NewUUID(), Op: wire.OpSend}, &wire.SendArgs{Target: wire.Target{BotID: botID}, Message: message})
}

// start runs a send as far as it can go.
func (q *queue) start(ctx context.Context, botID, message string) <-chan error {
	work, done := q.join(botID, message), make(chan error, 1)
	go func() {
		_, err := work(ctx)
		done <- err
	}()
	synctest.Wait()
	return done
}

func (q *queue) wantDelivered(want ...string) {
	q.t.Helper()
	synctest.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Equal(q.delivered, want) {
		q.t.Errorf("delivered %q, want %q", q.delivered, want)
	}
}

func wantGaveUp(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || wire.AsError(err).Code != code || wire.AsError(err).MayHaveDelivered {
		t.Errorf("got %v, want %s and no delivery", err, code)
	}
}

func TestSendsKeepTheOrderInWhichTheyWereQueued(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		q.release()
		var want []string
		var works []func(context.Context) (any, error)
		for i := range 2 * maxAtGateway {
			want = append(want, strconv.Itoa(i))
			works = append(works, q.join("ada", want[i]))
		}
		for _, work := range slices.Backward(works) {
			go work(t.Context())
			synctest.Wait()
		}
		q.wantDelivered(want...)
	})
}

func TestCancelledSendLetsNoneOvertake(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		ctx, cancel := context.WithCancel(t.Context())
		q.start(t.Context(), "ada", "first")
		second := q.start(ctx, "ada", "cancelled")
		q.start(t.Context(), "ada", "third")
		cancel()
		wantGaveUp(t, <-second, wire.CodeCancelled)
		q.start(t.Context(), "ada", "fourth")
		q.start(t.Context(), "bob", "another Bot")
		q.wantDelivered("another Bot")
		q.release()
		q.wantDelivered("another Bot", "first", "third", "fourth")
		if len(q.lastInLine) > 0 {
			t.Errorf("%d empty lines are kept", len(q.lastInLine))
		}
	})
}

func TestSendGivesUpAfterTwentySecondsInLine(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		began := time.Now()
		first := q.start(t.Context(), "ada", "stalled")
		wantGaveUp(t, <-q.start(t.Context(), "ada", "waiting"), wire.CodeTimeout)
		if waited := time.Since(began); waited != 20*time.Second {
			t.Errorf("gave up after %v", waited)
		}
		q.start(t.Context(), "ada", "later")
		q.wantDelivered()
		q.release()
		wantGaveUp(t, <-first, wire.CodeTimeout)
		q.wantDelivered("later")
	})
}

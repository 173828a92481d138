package bridge

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
)

// A scriptedRoute has one Bot, b1. Each read takes the next step, and the last
// one repeats: an activity state, "fails" or "hangs".
type scriptedRoute struct {
	steps []string
	reads int
}

func (r *scriptedRoute) call(ctx context.Context, op string, _ wire.Value, result any) error {
	if op == wire.OpList {
		return verify.Exact([]byte(`{"bots":[{"id":"b1","name":"One","is_running":null}]}`), result)
	}
	step := r.steps[min(r.reads, len(r.steps)-1)]
	r.reads++
	snapshot := wire.Snapshot{BotID: "b1", Messages: []Message{}}
	switch step {
	case "fails":
		return wire.Fail(wire.CodeRateLimited, "")
	case "hangs":
		<-ctx.Done()
		return contextError(ctx)
	case "working", "awaiting_user", "idle":
		snapshot.Activity = wire.Activity{
			IsRunning: new(step == "working"), AwaitingUser: new(step == "awaiting_user"),
			IsComposing: new(false), AsyncTasks: new(int64), Subagents: new(int64),
		}
	}
	return verify.Exact(plain.Marshal(snapshot), result)
}

func TestPoll(t *testing.T) {
	type outcome struct {
		stop, code          string
		sawWork             bool
		observations, reads int
		seconds             float64
	}
	for name, c := range map[string]struct {
		steps    []string
		cancelAt time.Duration
		want     outcome
	}{
		"idle at once":           {[]string{"idle"}, time.Hour, outcome{"idle", "", false, 1, 1, 0}},
		"works, then idle":       {[]string{"working", "unknown", "idle"}, time.Hour, outcome{"idle", "", true, 3, 3, 6}},
		"needs a person":         {[]string{"working", "awaiting_user"}, time.Hour, outcome{"awaiting_user", "", true, 2, 2, 3}},
		"unknown is not idle":    {[]string{"unknown"}, time.Hour, outcome{"timeout", "", false, 4, 4, 10}},
		"deadline during a read": {[]string{"working", "hangs"}, time.Hour, outcome{"timeout", "", true, 1, 2, 10}},
		"deadline with no look":  {[]string{"hangs"}, time.Hour, outcome{"", wire.CodeTimeout, false, 0, 1, 10}},
		"a failure ends it":      {[]string{"working", "fails", "idle"}, time.Hour, outcome{"", wire.CodeRateLimited, false, 0, 2, 3}},
		"cancelled":              {[]string{"working"}, 4 * time.Second, outcome{"", wire.CodeCancelled, false, 0, 2, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(c.cancelAt, cancel).Stop()
				r, started := &scriptedRoute{steps: c.steps}, time.Now()
				w, err := waitByPolling(ctx, r, wire.ReadArgs{Target: wire.Target{BotID: "b1"}, Limit: 20}, 10*time.Second)
				got := outcome{w.StopReason, "", w.ObservedWorking, w.Observations, r.reads, time.Since(started).Seconds()}
				if err != nil {
					got.code = wire.AsError(err).Code
				} else if w.BotName != "One" || w.ElapsedMS != time.Since(started).Milliseconds() {
					t.Errorf("the last look is %+v", w)
				}
				if got != c.want {
					t.Errorf("got %+v, want %+v", got, c.want)
				}
			})
		})
	}
}

func (*scriptedRoute) release() {}

// completeReply reads from a rest cursor whether the gateway numbers its entries.
func TestOnlyAnUnnumberedEntryHasTheUnnumberedRestPrefix(t *testing.T) {
	long := wire.Message{Speaker: "bot", Text: strings.Repeat("a", 2*wire.MaxTextBytes)}
	for _, seq := range []*int64{nil, new(int64(0)), new(int64(9))} {
		page := gateway.Page{Entries: []gateway.Entry{{Message: long, Seq: seq}}}
		cursor := gateway.Fit(wire.Snapshot{}, page, nil, 10<<10).Messages[0].RestCursor
		if cursor == "" || strings.HasPrefix(cursor, unnumberedRestPrefix) != (seq == nil) {
			t.Errorf("numbered: %t, but the cursor is %q", seq != nil, cursor)
		}
	}
}

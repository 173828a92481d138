package bridge

import (
	"context"
	"time"

	"codex-grok-mcp/bridge/internal/wire"
)

// Waited is the result of Wait: the Bot as it was last seen, and why the wait ended.
type Waited struct {
	Page
	StopReason      string `json:"stop_reason" enum:"idle,awaiting_user,timeout"`
	ObservedWorking bool   `json:"observed_working"`
	Observations    int    `json:"observations"`
	ElapsedMS       int64  `json:"elapsed_ms"`
}

const classicPollInterval = 3 * time.Second

// Wait watches a gateway Bot until it is idle or needs a person, or until timeout
// passes. limit is the number of entries to return, as for Read.
func (c *Client) Wait(
	ctx context.Context, botID string, limit int, timeout time.Duration,
) (Waited, error) {
	const why = "does not say whether it is running. " +
		"To wait for a reply, check the message by its request_id"
	if err := c.refuseRoutine(botID, why); err != nil {
		return Waited{}, err
	}
	to, err := parseTarget(botID)
	if err != nil {
		return Waited{}, err
	}
	started := time.Now()
	args := wire.WaitArgs{
		ReadArgs: wire.ReadArgs{Target: to, Limit: limit}, WaitLimit: waitLimit(timeout),
	}
	return withRoute(ctx, c, func(r route) (Waited, error) {
		chat := &chatWatcher{transcript: newTranscript(r, Bot{ID: to.BotID}), args: args.ReadArgs}
		var w Waited
		var err error
		if _, ok := r.(sessionRoute); ok {
			w, err = c.waitInVM(ctx, chat, args)
			w.ElapsedMS = time.Since(started).Milliseconds()
		} else {
			w, err = waitByPolling(ctx, r, args.ReadArgs, timeout)
			chat.bot.Name = w.BotName // a classic page does not name its Bot
		}
		if err == nil && c.WholeReplies {
			w.Page = chat.add(ctx, w.Page)
		}
		return w, err
	})
}

// waitInVM has the companion do the waiting.
func (c *Client) waitInVM(ctx context.Context, chat *chatWatcher,
	args wire.WaitArgs) (Waited, error) {
	stopPolling := c.pollForProgress(ctx, func(ctx context.Context) {
		if chat.poll(ctx) {
			c.OnProgress(Outcome{Page: chat.gathered})
		}
	})
	defer stopPolling()
	var result wire.Waited
	if err := chat.route.call(ctx, wire.OpWait, &args, &result); err != nil {
		return Waited{}, err
	}
	return Waited{
		Page: newPage(chat.bot, result.Snapshot), StopReason: result.EndOfWait(),
		ObservedWorking: result.ObservedWorking, Observations: result.Observations,
	}, nil
}

// waitByPolling is Wait without a session: it reads the Bot again and again.
func waitByPolling(
	ctx context.Context, r route, args wire.ReadArgs, timeout time.Duration,
) (Waited, error) {
	started := time.Now()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	bot, err := lookUp(limited, r, args.BotID)
	w := Waited{StopReason: wire.StopTimeout}
	for err == nil {
		var page Page
		if page, err = readPage(limited, r, bot, args); err != nil {
			break
		}
		w.Page, w.Observations = page, w.Observations+1
		w.ObservedWorking = w.ObservedWorking || page.ActivityState == wire.StateWorking
		if page.ActivityState == wire.StateIdle || page.ActivityState == wire.StateAwaitingUser {
			w.StopReason = page.ActivityState
			break
		}
		select {
		case <-time.After(classicPollInterval):
		case <-limited.Done():
			err = contextError(limited)
		}
	}
	// A timeout is a result and not an error, provided that the Bot was read at least
	// once.
	timedOut := limited.Err() != nil && ctx.Err() == nil && w.Observations > 0
	if err != nil && !timedOut {
		return Waited{}, err
	}
	w.ElapsedMS = time.Since(started).Milliseconds()
	return w, nil
}

package rounds

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// endless shows a sign of life at every interval, and never finishes.
type endless struct {
	model.Backend
	interval time.Duration
}

func (b endless) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	for {
		select {
		case <-time.After(b.interval):
			req.Observe(model.Activity{Phase: model.Thinking})
		case <-ctx.Done():
			return model.Reply{}, model.Interrupted(ctx)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, tc := range []struct {
		interval, ends time.Duration
		says           string
	}{
		{59 * time.Second, 3 * time.Minute, "[TIMEOUT] Grok did not finish within the limit of 3m0s"},
		{61 * time.Second, time.Minute, "[STALLED] Grok was silent for the limit of 1m0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := WithTimeLimit(t.Context(), 3*time.Minute, "GROK_MCP_TIMEOUT_MS")
			defer cancel()
			started := time.Now()
			_, err := Call(ctx, endless{interval: tc.interval}, model.Request{Observe: func(model.Activity) {}}, time.Minute)
			if took := time.Since(started); err == nil || !strings.HasPrefix(err.Error(), tc.says) || took != tc.ends {
				t.Errorf("got %v after %v, want %+v", err, took, tc)
			}
		})
	}
}

func TestUsualIdleLimitGrowsWithEffort(t *testing.T) {
	for effort, want := range map[string]time.Duration{"low": 3, "medium": 6, "high": 10, "xhigh": 10, "": 10} {
		synctest.Test(t, func(t *testing.T) {
			started := time.Now()
			_, err := Call(t.Context(), endless{interval: time.Hour}, model.Request{Effort: effort}, 0)
			if took := time.Since(started); !strings.HasPrefix(err.Error(), "[STALLED]") || took != want*time.Minute {
				t.Errorf("at effort %q: %v after %v", effort, err, took)
			}
		})
	}
}

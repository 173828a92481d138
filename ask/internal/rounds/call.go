package rounds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// WithTimeLimit returns a context that ends after limit. Its cause is an error that
// names the limit and the setting that changes it.
func WithTimeLimit(
	ctx context.Context, limit time.Duration, setting string,
) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, model.Fail(model.CodeTimeout,
		fmt.Sprintf("Grok did not finish within the limit of %v. "+
			"Lower the effort or ask for less; the limit is set by %s.",
			limit, setting)))
}

// usualIdleLimit returns how long Grok may be silent if no setting says. Grok can
// reason without sending anything, and for longer at a higher effort. If no effort is
// given, the model may choose its highest.
func usualIdleLimit(effort string) time.Duration {
	switch effort {
	case "none", "minimal", "low":
		return 3 * time.Minute
	case "medium":
		return 6 * time.Minute
	}
	return 10 * time.Minute
}

// Call makes one model call, and stops it if Grok is silent for idle. An idle of 0
// picks a limit from the effort. Call also adds what both backends need: the available
// models to an error about an unknown one, and warnings to an incomplete reply.
func Call(
	ctx context.Context, backend model.Backend, req model.Request, idle time.Duration,
) (model.Reply, error) {
	idle = cmp.Or(idle, usualIdleLimit(req.Effort))
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watchdog := time.AfterFunc(idle, func() {
		stop(model.Fail(model.CodeStalled,
			fmt.Sprintf("Grok was silent for the limit of %v. "+
				"Ask again later, or raise GROK_MCP_IDLE_TIMEOUT_MS.",
				idle)))
	})
	defer watchdog.Stop()
	observe := req.Observe
	req.Observe = func(a model.Activity) {
		watchdog.Reset(idle)
		observe(a)
	}

	reply, err := backend.Complete(watched, req)
	failure, ok := errors.AsType[*model.Error](err)
	if ok && failure.Code == model.CodeModelUnavailable {
		failure.Message = "This account has no model " + req.Model + "."
		if models, _ := backend.Models(ctx); len(models) > 0 {
			failure.Message += " Choose one of: " + model.IDs(models) + "."
		} else {
			failure.Message += " Run `codex-grok-mcp doctor` to see which it has."
		}
	}
	if err != nil {
		return model.Reply{}, err
	}
	if reply.Truncated {
		reply.Warnings = append(reply.Warnings,
			"The answer is truncated: Grok reached "+reply.Limit.Name+".")
	}
	if reply.Model == "" {
		reply.Model = req.Model
		reply.Warnings = append(reply.Warnings,
			"The service did not say which model answered; this is the one that was asked for.")
	}
	return reply, nil
}

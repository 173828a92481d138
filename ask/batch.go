package ask

import (
	"context"
	"os"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/xai"
)

// This file is the caller's side of a job that uses xAI's Batch API. Such a job
// has no process while xAI works. Each look at it runs a worker, which asks for
// news once and exits; batchworker.go is that worker.

// WorkerCommand is the argument with which this program, run again, calls Work.
const WorkerCommand = "job-worker"

const (
	// lookLimit is how long a look waits for its worker, which goes on regardless.
	lookLimit = 30 * time.Second
	// A wait looks again after a pause that doubles between these two.
	firstLookPause, longestLookPause = time.Second, time.Minute
)

// forBatch chooses the API backend for a batch, since only that has them.
func (s Settings) forBatch(isBatch bool) Settings {
	if isBatch {
		s.Backend = BackendAPI
	}
	return s
}

// useBatch makes the order a batch of one round.
func (o *Order) useBatch(s Settings) error {
	if !xai.HasKey(s.api()) {
		return model.Fail(model.CodeAuthRequired, "--batch needs an API key, since the Grok CLI has no batches; nothing was sent. Set XAI_API_KEY or GROK_MCP_API_KEY_FILE, or leave out --batch.")
	}
	o.task.Batch, o.task.Further = true, 0
	return nil
}

// checkBatch refuses a batch that would break the limit on cost unnoticed.
func (o *Order) checkBatch(s Settings) error {
	if o.task.Batch && o.parts != nil && s.MaxCostUSD > 0 {
		return model.Fail(model.CodeInvalidInput, "A batch sends all parts of a review at once, so GROK_MCP_MAX_COST_USD could not stop it; nothing was sent. Unset that, review less, or leave out --batch.")
	}
	return nil
}

// awaitSubmission waits for a batch's first worker, and returns the job's error if it has one.
func awaitSubmission(ctx context.Context, store jobs.Store, id string) error {
	store.AwaitWorker(ctx, id)
	r, err := store.Look(id)
	if err == nil && r.Error != nil {
		return r.Error
	}
	return err
}

// lookAtBatch runs a worker that polls a waiting batch. It does nothing for any other job.
func lookAtBatch(ctx context.Context, store jobs.Store, id string) {
	if r, err := store.Look(id); err != nil || !r.Resumable || r.State != Running {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	if err := store.Resume(ctx, id, WorkerCommand); err != nil && ctx.Err() == nil {
		noteTrouble(store, id, err)
	}
}

// A lookPacer spaces out the looks of one wait. The zero value is due at once.
type lookPacer struct {
	last  time.Time
	pause time.Duration
}

func (p *lookPacer) lookIfDue(ctx context.Context, store jobs.Store, id string) {
	if time.Since(p.last) >= p.pause {
		lookAtBatch(ctx, store, id)
		p.last, p.pause = time.Now(), min(max(2*p.pause, firstLookPause), longestLookPause)
	}
}

// noteTrouble keeps the reason why the latest look learned nothing.
func noteTrouble(store jobs.Store, id string, err error) {
	failure := asFailure(err)
	store.Write(id, troubleFile, []byte("["+failure.Code+"] "+failure.Message)) // losing it costs only detail
}

// batchWarnings returns what noteTrouble kept, for a job that is running.
func batchWarnings(store jobs.Store, id string) []string {
	trouble, err := os.ReadFile(store.Path(id, troubleFile))
	if err != nil {
		return nil
	}
	return []string{"There is no news of the batch. It is kept, so look again rather than start another. The cause: " + string(trouble)}
}

// cancelBatch runs a worker to tell xAI. The job must be marked as cancelled already.
func cancelBatch(store jobs.Store, id string) (jobs.Record, error) {
	lookAtBatch(context.Background(), store, id)
	r, err := store.Look(id)
	if err == nil && r.State == Running {
		trouble, _ := os.ReadFile(store.Path(id, troubleFile))
		err = model.Fail(model.CodeServiceError, "xAI has not confirmed the cancellation, so the batch may still run and be billed. The next look at the job tries again. "+string(trouble))
	}
	return r, err
}

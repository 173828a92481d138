package ask

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/xai"
)

// A batch's worker takes one step and exits, and may be killed at any point.
//
//   - The first worker creates an empty batch, writes the job's checkpoint, and
//     then adds the requests. No other worker adds any, so they are sent at most
//     once. A kill before the checkpoint fails the job, and leaves an empty batch.
//   - A later worker polls the batch. If it has ended, the worker reads the results
//     and ends the job. It starts from the checkpoint, so a kill loses nothing.
//
// Failing to reach xAI about a batch that it may hold never ends the job.

const (
	troubleFile = "trouble.txt" // why the latest look learned nothing

	// stepLimit bounds one worker's calls to xAI.
	stepLimit = 5 * time.Minute
	// arrivalLimit is how long requests may still be on their way. Until then, a
	// batch that lacks them proves nothing.
	arrivalLimit = 2 * stepLimit
)

// A storedBatch is the job's checkpoint. It is written once, before any request is sent.
type storedBatch struct {
	ID         string    `json:"batch_id"`
	ExpireTime string    `json:"expire_time,omitzero"`
	Created    time.Time `json:"created"`
	// Reused holds the answers of an unfinished review, by index. Those parts are not sent.
	Reused map[int]partAnswer `json:"reused,omitzero"`
	// Result is a copy of resultFile from before any answer. Collecting overwrites
	// that file, and must be able to start again after a kill.
	Result result `json:"result"`
}

// A batchRun is one worker's step.
type batchRun struct {
	*worker
	api      *xai.Backend
	stored   storedBatch
	requests map[string]model.Request // by their ids in the batch

	results map[string]xai.BatchResult
	// unanswered is the failure of each request that has no result.
	unanswered *model.Error
	// cancelled is true if this job's own cancellation ended the batch.
	cancelled bool
}

var errBatchExpired = model.FailSpent(model.CodeTimeout, "The batch expired at xAI before this answer could be collected. Start it again.")

func (w *worker) stepBatch(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepLimit, model.Fail(model.CodeTimeout, "xAI did not answer within the limit of 5 minutes. Check the network and any proxy."))
	defer cancel()
	b := &batchRun{worker: w}
	w.batch = b
	isNew := !w.store().HasCheckpoint(w.record.ID)
	if err := b.load(isNew); err != nil {
		return w.finish(ctx, err)
	} else if isNew && w.store().CancelRequested(w.record.ID) {
		return b.failUnsent(ctx, model.Fail(model.CodeCancelled, "The batch was cancelled before it was submitted."))
	} else if len(b.requests) == 0 { // every part is reused
		return b.collect(ctx)
	}
	os.Remove(w.store().Path(w.record.ID, troubleFile))
	if b.api, err = xai.Open(w.api()); err != nil && isNew {
		return b.failUnsent(ctx, err)
	} else if err != nil {
		return b.keepWaiting(err)
	}
	defer b.api.Close()
	if isNew {
		return b.submit(ctx)
	}
	if isOver, err := b.poll(ctx); err != nil || !isOver {
		return b.keepWaiting(err)
	}
	return b.collect(ctx)
}

func (b *batchRun) load(isNew bool) (err error) {
	if b.storedJob, err = load(b.store(), b.record); err != nil {
		return err
	}
	b.cacheKey = cacheKeyOf(cmp.Or(b.task.FirstJob, b.record.ID))
	if !isNew {
		if err := b.store().ReadJSON(b.record.ID, jobs.CheckpointFile, &b.stored); err != nil {
			return err
		}
		b.result = b.stored.Result
	}
	b.stored.Result = b.result
	return b.prepareRequests(isNew)
}

func (b *batchRun) submit(ctx context.Context) error {
	b.showProgress("being submitted")
	err := b.api.SubmitBatch(ctx, "codex-grok-mcp "+b.record.ID, b.requests, func(batch xai.Batch) error {
		b.stored.ID, b.stored.ExpireTime, b.stored.Created = batch.ID, batch.ExpireTime, time.Now().UTC()
		return b.store().WriteDurably(b.record.ID, jobs.CheckpointFile, b.stored)
	})
	if err != nil && !asFailure(err).Spent {
		return b.failUnsent(ctx, err)
	}
	return b.keepWaiting(err)
}

// failUnsent ends a job whose requests xAI has certainly not taken.
func (b *batchRun) failUnsent(ctx context.Context, err error) error {
	b.conversation.Gate = nil
	return b.finish(ctx, err)
}

// keepWaiting leaves the job running. trouble, if any, is for its report.
func (b *batchRun) keepWaiting(trouble error) error {
	if trouble != nil {
		noteTrouble(b.store(), b.record.ID, trouble)
	}
	return nil
}

func (b *batchRun) showProgress(phase string) {
	b.writeFiles(map[string][]byte{stepFile: []byte("batch"), phaseFile: []byte(phase)}) // losing it costs only detail
}

// poll reports whether the batch is over, and if so reads its results.
func (b *batchRun) poll(ctx context.Context) (isOver bool, err error) {
	batch, err := b.api.Batch(ctx, b.stored.ID)
	// A 404 may only mean that the key is another team's. Give up on the batch
	// only if its time is up as well.
	if isNotFound(err) && (xai.Batch{ExpireTime: b.stored.ExpireTime}).HasExpired() {
		b.unanswered = errBatchExpired
		return true, nil
	} else if err != nil {
		return false, err
	}
	b.showProgress(fmt.Sprintf("%d of %d answered", batch.State.Requests-batch.State.Pending, len(b.requests)))
	hasArrived := batch.State.Requests >= len(b.requests)
	isFinished := hasArrived && batch.State.Pending == 0
	if b.unanswered, err = b.endEarly(ctx, batch, isFinished); err != nil {
		return false, err
	} else if b.unanswered == nil && !isFinished {
		if !hasArrived {
			b.showProgress("not yet received by xAI")
		}
		return false, nil
	}
	b.results, err = b.api.BatchResults(ctx, b.stored.ID)
	if err != nil && !(isNotFound(err) && b.unanswered != nil) {
		return false, err
	} else if b.unanswered == nil && b.countResults() < batch.State.Succeeded {
		return false, model.Fail(model.CodeServiceError, "xAI counts more answers than it has listed so far.")
	}
	b.unanswered = cmp.Or(b.unanswered, model.FailSpent(model.CodeServiceError, "The batch ended with no result for this request. Ask again."))
	return true, nil
}

// endEarly returns why no more answers will come, or nil if they may. It
// cancels the batch if that was asked for, or if its requests were lost.
func (b *batchRun) endEarly(ctx context.Context, batch xai.Batch, isFinished bool) (why *model.Error, err error) {
	isLost := batch.State.Requests < len(b.requests) && batch.State.Pending == 0 && time.Since(b.stored.Created) > arrivalLimit
	// A batch that finished by itself is paid for, so it is too late to cancel.
	b.cancelled = b.store().CancelRequested(b.record.ID) && (!isFinished || batch.IsCancelled())
	switch {
	case b.cancelled:
		why = model.FailSpent(model.CodeCancelled, "The batch was cancelled.")
	case isLost:
		why = model.Fail(model.CodeServiceError, "The request never reached the batch, and was not sent again. Start it again.")
	case batch.IsCancelled():
		why = model.FailSpent(model.CodeCancelled, "The batch was cancelled at xAI. Look at it in xAI's console.")
	case batch.HasExpired():
		why = errBatchExpired
	}
	if why != nil && !isFinished && !batch.IsCancelled() && !batch.HasExpired() {
		err = b.api.CancelBatch(ctx, b.stored.ID)
	}
	return why, err
}

func (b *batchRun) countResults() (count int) {
	for id := range b.requests {
		if _, ok := b.results[id]; ok {
			count++
		}
	}
	return count
}

func isNotFound(err error) bool {
	return err != nil && asFailure(err).HTTPStatus == http.StatusNotFound
}

package ask

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/ledger"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
	"codex-grok-mcp/ask/internal/rounds"
	"codex-grok-mcp/ask/internal/xai"
)

// This file runs a job through xAI's Batch API, which is cheaper and may take a day.
//
// Such a job has no process while xAI works. Each worker takes one step and exits, and
// may be killed at any point:
//
//  - The first worker creates an empty batch, writes the job's checkpoint, and then
//    adds the requests. No other worker adds any, so they are sent at most once. A
//    kill before the checkpoint fails the job, and leaves only an empty batch.
//  - Await and Cancel run a later worker, which polls the batch. If the batch has
//    ended, the worker reads the results and ends the job. It starts from the
//    checkpoint, so a kill loses nothing.
//
// The requests are the ones that an ordinary job would make in its first round. Once
// the results are in, the ordinary code runs against a backend that replays them.
//
// A failure to reach xAI never ends a job whose requests xAI may hold.

// WorkerCommand is the argument that must make this program call Work. To poll a batch,
// Await and Cancel run the current executable with WorkerCommand and the job's id.
const WorkerCommand = "job-worker"

const (
	// pollLimit is how long a poll waits for its worker, which keeps running after that.
	pollLimit = 30 * time.Second
	// The pause between the polls of one Await doubles from the first to the longest.
	firstPollPause, longestPollPause = time.Second, time.Minute
)

// forBatch switches to the API backend for a batch, since the Grok CLI has no batches.
func (s Settings) forBatch(isBatch bool) Settings {
	if isBatch {
		s.Backend = BackendAPI
	}
	return s
}

// useBatch makes the order a batch of one round.
func (o *Order) useBatch(s Settings) error {
	if !xai.HasKey(s.apiConfig()) {
		return model.Fail(model.CodeAuthRequired,
			"--batch needs an API key, since the Grok CLI has no batches; nothing was sent. "+
				"Set XAI_API_KEY or GROK_MCP_API_KEY_FILE, or leave out --batch.")
	}
	o.task.Batch, o.task.Further = true, 0
	return nil
}

// checkBatch refuses a batch of several parts if there is a limit on cost. The parts
// are all sent at once, so the limit could not stop them.
func (o *Order) checkBatch(s Settings) error {
	if o.task.Batch && o.parts != nil && s.MaxCostUSD > 0 {
		return model.Fail(model.CodeInvalidInput,
			"A batch sends all parts of a review at once, "+
				"so GROK_MCP_MAX_COST_USD could not stop it; nothing was sent. "+
				"Unset that, review less, or leave out --batch.")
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

// pollBatch runs a worker that asks xAI about a waiting batch. It ignores any other job.
func pollBatch(ctx context.Context, store jobs.Store, id string) {
	if r, err := store.Look(id); err != nil || !r.Resumable || r.State != Running {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pollLimit)
	defer cancel()
	if err := store.Resume(ctx, id, WorkerCommand); err != nil && ctx.Err() == nil {
		savePollError(store, id, err)
	}
}

// A pollPacer spaces out the polls of one Await. With the zero value, a poll is due at once.
type pollPacer struct {
	last  time.Time
	pause time.Duration
}

func (p *pollPacer) pollIfDue(ctx context.Context, store jobs.Store, id string) {
	if time.Since(p.last) >= p.pause {
		pollBatch(ctx, store, id)
		p.last, p.pause = time.Now(), min(max(2*p.pause, firstPollPause), longestPollPause)
	}
}

// savePollError stores why the latest poll failed, for the job's report. If that cannot
// be stored, the report only lacks a warning.
func savePollError(store jobs.Store, id string, err error) {
	failure := asFailure(err)
	store.Write(id, pollErrorFile, []byte("["+failure.Code+"] "+failure.Message))
}

// batchWarnings returns the warning for a running batch whose latest poll failed.
func batchWarnings(store jobs.Store, id string) []string {
	cause, err := os.ReadFile(store.Path(id, pollErrorFile))
	if err != nil {
		return nil
	}
	return []string{"There is no news of the batch. " +
		"It is kept, so look again rather than start another. The cause: " + string(cause)}
}

// cancelBatch runs a worker that cancels the batch at xAI. The job must already be
// marked as cancelled.
func cancelBatch(store jobs.Store, id string) (jobs.Record, error) {
	pollBatch(context.Background(), store, id)
	r, err := store.Look(id)
	if err == nil && r.State == Running {
		cause, _ := os.ReadFile(store.Path(id, pollErrorFile))
		err = model.Fail(model.CodeServiceError,
			"xAI has not confirmed the cancellation, so the batch may still run and be billed. "+
				"The next look at the job tries again. "+string(cause))
	}
	return r, err
}

const (
	pollErrorFile = "trouble.txt" // why the latest poll failed

	// arrivalLimit is how long submitted requests may still be on their way. Until then,
	// a batch that lacks them does not prove that they were lost.
	arrivalLimit = 2 * apiLimit
)

// A storedBatch is the job's checkpoint. It is written once, before any request is sent.
type storedBatch struct {
	ID         string    `json:"batch_id"`
	ExpireTime string    `json:"expire_time,omitzero"`
	Created    time.Time `json:"created"`
	// Reused holds the answers that are taken from an unfinished review, by the part's
	// index. Those parts are not sent.
	Reused map[int]partAnswer `json:"reused,omitzero"`
	// Result is a copy of resultFile from before any answer. Collecting overwrites
	// that file, and must be able to start again after a kill.
	Result result `json:"result"`
}

// A batchRun is the state of one worker's step.
type batchRun struct {
	*worker
	api      *xai.Backend
	stored   storedBatch
	requests map[string]model.Request // by their ids in the batch

	results map[string]xai.BatchResult
	// unanswered is the error for every request that has no result.
	unanswered *model.Error
	// cancelled is true if this job's own cancellation ended the batch.
	cancelled bool
}

var errBatchExpired = model.FailSpent(model.CodeTimeout,
	"The batch expired at xAI before this answer could be collected. Start it again.")

// stepBatch is Work for a batch. It submits a new batch, or else polls it and, if it
// has ended, collects the results.
func (w *worker) stepBatch(ctx context.Context) (err error) {
	ctx, cancel := withAPILimit(ctx)
	defer cancel()
	b := &batchRun{worker: w}
	w.batch = b
	isNew := !w.store().HasCheckpoint(w.record.ID)
	if err := b.load(isNew); err != nil {
		return w.finish(ctx, err)
	} else if isNew && w.store().CancelRequested(w.record.ID) {
		return b.failUnsent(ctx, model.Fail(model.CodeCancelled,
			"The batch was cancelled before it was submitted."))
	} else if len(b.requests) == 0 { // every part is reused
		return b.collect(ctx)
	}
	os.Remove(w.store().Path(w.record.ID, pollErrorFile))
	if b.api, err = xai.Open(w.apiConfig()); err != nil && isNew {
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

// load reads the job and, unless it is new, its checkpoint, and builds the requests.
func (b *batchRun) load(isNew bool) (err error) {
	if b.storedJob, err = loadJob(b.store(), b.record); err != nil {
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
	checkpoint := func(batch xai.Batch) error {
		b.stored.ID, b.stored.ExpireTime = batch.ID, batch.ExpireTime
		b.stored.Created = time.Now().UTC()
		return b.store().WriteDurably(b.record.ID, jobs.CheckpointFile, b.stored)
	}
	err := b.api.SubmitBatch(ctx, "codex-grok-mcp "+b.record.ID, b.requests, checkpoint)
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

// keepWaiting ends the step with the job still running. A cause is stored for its report.
func (b *batchRun) keepWaiting(cause error) error {
	if cause != nil {
		savePollError(b.store(), b.record.ID, cause)
	}
	return nil
}

// showProgress stores the job's status line. A failure to store it does not affect the job.
func (b *batchRun) showProgress(phase string) {
	b.writeFiles(map[string][]byte{stepFile: []byte("batch"), phaseFile: []byte(phase)})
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
	answered := batch.State.Requests - batch.State.Pending
	b.showProgress(fmt.Sprintf("%d of %d answered", answered, len(b.requests)))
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
		return false, model.Fail(model.CodeServiceError,
			"xAI counts more answers than it has listed so far.")
	}
	b.unanswered = cmp.Or(b.unanswered,
		model.FailSpent(model.CodeServiceError,
			"The batch ended with no result for this request. Ask again."))
	return true, nil
}

// endEarly returns why no more answers will come, or nil if they may. It
// cancels the batch if that was asked for, or if its requests were lost.
func (b *batchRun) endEarly(
	ctx context.Context, batch xai.Batch, isFinished bool,
) (why *model.Error, err error) {
	lacksRequests := batch.State.Requests < len(b.requests) && batch.State.Pending == 0
	isLost := lacksRequests && time.Since(b.stored.Created) > arrivalLimit
	// A batch that finished by itself is paid for, so it is too late to cancel.
	b.cancelled = b.store().CancelRequested(b.record.ID) && (!isFinished || batch.IsCancelled())
	switch {
	case b.cancelled:
		why = model.FailSpent(model.CodeCancelled, "The batch was cancelled.")
	case isLost:
		why = model.Fail(model.CodeServiceError,
			"The request never reached the batch, and was not sent again. Start it again.")
	case batch.IsCancelled():
		why = model.FailSpent(model.CodeCancelled,
			"The batch was cancelled at xAI. Look at it in xAI's console.")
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

func requestID(partIndex int) string { return fmt.Sprintf("part-%d", partIndex+1) }

// prepareRequests fills in b.requests. For a new batch it also decides which parts are reused.
func (b *batchRun) prepareRequests(isNew bool) error {
	b.openConversation(replay{b})
	var reader rounds.Reader = &rounds.Answer{}
	if b.record.Kind == kindReview {
		reader = &review.Reader{Reminded: b.task.Memory.HasReminder()}
	}
	b.requests = map[string]model.Request{}
	if b.result.Parts == nil {
		b.requests[requestID(0)] = b.conversation.NextRequest(reader)
		return nil
	}
	run, err := b.loadParts()
	if err != nil {
		return err
	} else if isNew {
		b.stored.Reused = run.findUnfinished()
	}
	for i, gate := range run.gates {
		if _, isReused := b.stored.Reused[i]; !isReused {
			c := b.conversation
			c.Gate = gate
			b.requests[requestID(i)] = c.NextRequest(reader)
		}
	}
	return nil
}

// collect ends the job with the batch's results. They are already paid for, so neither
// a signal nor the limit on cost stops it.
func (b *batchRun) collect(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	b.conversation.MaxCostUSD = 0
	b.recordCalls()
	return b.finish(ctx, b.converse(ctx))
}

// recordCalls puts each request in the ledger, unless an earlier worker has.
func (b *batchRun) recordCalls() {
	for id, req := range b.requests {
		reply, failure := b.outcome(id)
		if failure != nil && !failure.Spent {
			continue
		}
		call := ledgerCall(b.record.Kind, req, reply, failure != nil)
		if ledger.RecordOnce(b.StateDir, b.record.ID+"/"+id, call) != nil {
			b.conversation.Warnings = []string{notRecordedWarning}
		}
	}
}

// outcome returns the reply to one request, or its failure.
func (b *batchRun) outcome(id string) (model.Reply, *model.Error) {
	result, ok := b.results[id]
	if !ok {
		return model.Reply{}, b.unanswered
	}
	return result.Reply, result.Failure
}

// A replay is a model.Backend that answers from a batch's results.
type replay struct{ batch *batchRun }

func (r replay) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	for id, sent := range r.batch.requests {
		// The prompt identifies the request, since each states its part's number.
		if sent.Prompt != req.Prompt {
			continue
		}
		reply, failure := r.batch.outcome(id)
		if failure != nil {
			return model.Reply{}, failure
		}
		return reply, nil
	}
	return model.Reply{}, model.Fail(model.CodeInvalidOutput,
		"A batch has only one round. Ask again without --batch.")
}

func (replay) Models(context.Context) ([]model.Info, error) { return nil, nil }

func (replay) Close() {}

// supersededFile marks a batch that a newer review of its branch has overtaken.
//
// A batch may be collected days after it read the code. If a newer review has been
// remembered by then, the batch must not change the memory: it would move --since-last
// back, and close or reopen findings on old evidence. The newer review writes the marker
// in the batch's directory, since its own record may expire before the batch is collected.
const supersededFile = "superseded"

const supersededWarning = "A newer review of this branch has run since this batch was submitted, " +
	"so this one is not remembered and fixes no finding. It describes the code as it was then."

// supersedeBatches runs just before a review's answer goes into the memory. If this job
// is a superseded batch, it keeps the answer out. Otherwise it marks the older batches
// of the same branch as superseded.
func (w *worker) supersedeBatches(answer *memory.Answer) {
	if answer.Failed || w.task.NoCall {
		return
	}
	store := w.store()
	if _, err := os.Stat(store.Path(w.record.ID, supersededFile)); err == nil {
		answer.Failed = true // a failed answer fixes no finding, and is not stored
		w.result.Warnings = append(w.result.Warnings, supersededWarning)
		return
	}
	for _, job := range store.List() {
		if !job.Resumable || job.State != Running || !job.Started.Before(w.record.Started) {
			continue
		}
		var older task
		if store.ReadJSON(job.ID, taskFile, &older) != nil || older.Memory == nil {
			continue
		}
		ours := w.task.Memory
		if older.Memory.Store == ours.Store && older.Memory.Branch == ours.Branch {
			store.Write(job.ID, supersededFile, nil) // a failure must not lose this review
		}
	}
}

package ask

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
	"codex-grok-mcp/ask/internal/rounds"
)

// A worker runs one job, in a process of its own. It holds the conversation with Grok,
// and keeps the job's files up to date so that other processes can follow it.
type worker struct {
	Settings
	record jobs.Record
	storedJob

	conversation rounds.Conversation
	reader       review.Reader // used only by a review in one part
	batch        *batchRun     // nil unless the job is a batch

	partial *os.File    // partialFile, open for the current call
	phase   model.Phase // the last one written to phaseFile
}

// Work runs the job with that id. The command in Settings.Worker must call it, and it
// fails in a process that this package did not spawn for that job.
//
// A failure of the job goes into its record, for Await to report. Work returns an error
// only if it cannot take over the job or write that record.
func Work(ctx context.Context, s Settings, id string) error {
	jobCtx, record, err := s.store().Adopt(ctx, id, s.JobTimeout)
	if err != nil {
		return err
	}
	w := &worker{Settings: s, record: record}
	if record.Resumable {
		// Cancelling a batch takes a call to xAI, so it cannot use jobCtx, which ends then.
		return w.stepBatch(ctx)
	}
	ctx, cancel := rounds.WithTimeLimit(jobCtx, s.JobTimeout, "GROK_MCP_JOB_TIMEOUT_MS")
	defer cancel()
	if record.Kind == kindVideo {
		return s.workOnVideo(ctx, record)
	}
	return w.finish(ctx, w.run(ctx))
}

// finish records that the job is done or, if err is set, that it failed or was cancelled.
func (w *worker) finish(ctx context.Context, err error) error {
	if err == nil {
		w.record.State = jobs.Done
		return w.save()
	}
	failure := asFailure(err)
	w.record.State, w.result.Text = jobs.Failed, failure.Partial
	// A review in parts is an outage only if every failed part was one. err is only the
	// first failure, so runParts has left its own judgement in w.result.Outage.
	w.result.Outage = failure.IsOutage() && (w.result.Parts == nil || w.result.Outage)
	if w.task.Memory != nil { // findings that were open already stay open after a failure
		answer := memory.Answer{Findings: w.resultSoFar().Draft, Failed: true}
		w.result.Draft = w.reconcile(ctx, answer).Findings
		w.reader.Earlier = nil
	}
	w.record.Error = &model.Error{
		Code:    failure.Code,
		Message: failure.Message,
		Spent:   failure.Spent || w.conversation.Rounds > 0,
	}
	if failure.Code == model.CodeCancelled {
		w.record.State = jobs.Cancelled
	}
	return w.save()
}

// asFailure returns err as an Error. Any other error is unexpected, and its text is dropped.
func asFailure(err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure
	}
	return model.Fail(model.CodeWorkerDied, "The job's worker failed unexpectedly. Start it again.")
}

func (w *worker) run(ctx context.Context) (err error) {
	if w.storedJob, err = loadJob(w.store(), w.record); err != nil {
		return err
	} else if w.task.NoCall {
		const summary = "Nothing that Grok would read has changed since the last review, " +
			"so it was not called."
		w.concludeReview(ctx, partAnswer{Approves: true, Summary: summary}, nil)
		return nil
	}
	// All rounds share one backend. The name of the Grok CLI's directory is in the
	// prompt, so a new directory would miss the service's cache.
	w.Backend, w.cacheKey = w.task.Backend, cacheKeyOf(cmp.Or(w.task.FirstJob, w.record.ID))
	backend, err := w.openBackend()
	if err != nil {
		return err
	}
	defer backend.Close()
	w.openConversation(meteredBackend{backend, w.Settings, w.record.Kind})
	return w.converse(ctx)
}

func (w *worker) openConversation(backend model.Backend) {
	w.conversation = rounds.Conversation{
		Backend: backend,
		Request: model.Request{
			Model: w.task.Model, Effort: w.record.Effort, Images: w.task.requestImages(),
			Web: w.task.Web, XSearch: w.task.XSearch, Observe: w.observe,
		},
		IdleLimit:  w.IdleTimeout,
		Further:    w.task.Further,
		MaxCostUSD: w.MaxCostUSD,
		Gate:       excerpt.NewGate(w.excerpts, w.result.Manifest),
		BeforeCall: w.beforeCall,
		OpenFiles: func(ctx context.Context) (*excerpt.Files, error) {
			return excerpt.OpenFiles(ctx, w.task.Source, w.host())
		},
	}
}

// converse holds the conversation that the job's kind calls for, and fills in w.result.
func (w *worker) converse(ctx context.Context) error {
	switch {
	case w.result.Parts != nil:
		return w.runParts(ctx)
	case w.record.Kind == kindReview:
		return w.runReview(ctx)
	case w.record.Kind == kindPatch:
		return w.runPatch(ctx)
	}
	answer := &rounds.Answer{Structured: w.task.Further > 0}
	raw, err := w.conversation.Run(ctx, answer)
	if err == nil {
		w.result.Text, w.result.Reply, w.result.Sources = answer.Text, answer.Text, raw.Sources
	}
	return err
}

// cacheKeyOf derives a conversation's key for the service's prompt cache from the id of
// its first job. The key has the form of a UUID, since the Grok CLI accepts nothing
// else.
func cacheKeyOf(firstJob string) string {
	b := sha256.Sum256([]byte(firstJob))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version and variant, RFC 9562 section 5.4
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func (w *worker) runReview(ctx context.Context) error {
	w.reader.Reminded = w.task.Memory.HasReminder()
	raw, err := w.conversation.Run(ctx, &w.reader)
	if err != nil {
		return err
	}
	w.result.Reply, w.result.Warnings = raw.Text, append(w.result.Warnings, w.reader.Warnings...)
	w.concludeReview(ctx, newPartAnswer(&w.reader, raw, w.conversation.Gate), w.excerpts)
	return nil
}

// concludeReview sets a review's findings and verdict, from Grok's answer and the
// findings of earlier reviews. sent holds the first round of every part.
func (w *worker) concludeReview(ctx context.Context, a partAnswer, sent []excerpt.Excerpt) {
	missed := map[string]bool{}
	for _, out := range w.result.LeftOut {
		missed[out.Path] = missed[out.Path] || out.Round == 1 && out.State == excerpt.Missed
	}
	sawAll := !a.Doubtful && !newReport(w.record.Job, w.result).Missed()
	reconciled := w.reconcile(ctx, memory.Answer{
		Findings: a.Findings, Fixed: a.Fixed, Sent: sent,
		Missed: missed, Complete: sawAll, Doubtful: a.Doubtful,
	})
	r := &w.result
	r.Text, r.Findings, r.Closed, r.Draft = a.Summary, reconciled.Findings, reconciled.Closed, nil
	r.Verdict = review.Verdict(a.Approves || reconciled.AllDismissed, r.Findings, sawAll)
	r.Warnings = append(r.Warnings, reconciled.Warnings...)
}

// reconcile merges an answer with the findings that are remembered, and updates the memory.
func (w *worker) reconcile(ctx context.Context, answer memory.Answer) memory.Reconciled {
	if w.task.Memory == nil { // an older version of the program started the job
		return memory.Reconciled{Findings: answer.Findings}
	}
	w.supersedeBatches(&answer)
	// The answer is paid for, so store it even if the job's time has just run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reconcileLimit)
	defer cancel()
	var files *excerpt.Files
	if len(answer.Findings) > 0 {
		if files, _ = excerpt.OpenFiles(ctx, w.task.Source, w.host()); files != nil {
			defer files.Close()
		}
	}
	return w.task.Memory.Reconcile(ctx, answer, files)
}

// reconcileLimit bounds the reading of findings' files, and the wait for the memory's lock.
const reconcileLimit = 30 * time.Second

// beforeCall stores a later round's prompt before it is sent, and opens the file for
// the reply. The first round's prompt was stored when the job was started.
func (w *worker) beforeCall() error {
	if gate := w.conversation.Gate; gate.Round > 1 {
		w.task.Private = true
		if err := w.writeFiles(storedFiles(w.task, gate, w.resultSoFar())); err != nil {
			return err
		} else if err := w.saveRecord(); err != nil {
			return err
		}
	}
	return w.startReply()
}

func (w *worker) writeFiles(files map[string][]byte) error {
	return w.store().WriteFiles(w.record.ID, files)
}

// startReply empties partialFile for the next call's reply.
func (w *worker) startReply() (err error) {
	w.partial.Close() // harmless if it is nil
	path := w.store().Path(w.record.ID, partialFile)
	if w.partial, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return model.Fail(model.CodeStateUnwritable,
			"The job's directory cannot be written. Check the disk and the state directory.")
	}
	return nil
}

// observe writes the reply and the phase to disk as they arrive. Errors are ignored,
// since those files serve only progress reports and the partial text of a failure.
func (w *worker) observe(a model.Activity) {
	w.partial.WriteString(a.Text)
	if a.Phase != w.phase {
		w.phase = a.Phase
		os.WriteFile(w.store().Path(w.record.ID, phaseFile), []byte(a.Phase), 0o600)
	}
}

func (w *worker) resultSoFar() result {
	r := w.result
	r.Warnings = slices.Concat(r.Warnings, w.conversation.Warnings)
	if gate := w.conversation.Gate; gate != nil {
		r.Manifest = gate.Manifest
		if w.record.State != jobs.Done && w.reader.Earlier != nil {
			r.Draft = review.Verify(w.reader.Earlier, gate.Excerpts())
		}
	}
	return r
}

// save writes the result and then the record, so that a job is never done without a result.
func (w *worker) save() error {
	if err := w.store().WriteJSON(w.record.ID, resultFile, w.resultSoFar()); err != nil {
		return err
	}
	return w.saveRecord()
}

func (w *worker) saveRecord() error {
	job, totals := &w.record.Job, w.conversation.Totals
	job.ElapsedMS = time.Since(job.Started).Milliseconds()
	if totals.Rounds > 0 {
		job.Rounds, job.Model = totals.Rounds, totals.Model
		job.Usage, job.CostUSD = totals.Usage, totals.CostUSD
	}
	return w.store().Save(w.record)
}

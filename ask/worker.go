package ask

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// A worker does one job, in a process of its own. It joins a conversation to
// the job's files.
type worker struct {
	Settings
	record jobs.Record
	storedJob

	conversation rounds.Conversation
	review       review.Reader // unused in a consult
	batch        *batchRun     // nil unless the job is a batch

	partial *os.File
	phase   model.Phase
}

// Work is the whole life of the process that Order.Start spawns. Whatever
// happens is put in the job's record, if that can be written at all.
func Work(ctx context.Context, s Settings, id string) error {
	job, record, err := s.store().Adopt(ctx, id, s.JobTimeout)
	if err != nil {
		return err
	}
	w := &worker{Settings: s, record: record}
	if record.Resumable { // cancelling it takes a call to xAI, so its context must outlast that
		return w.stepBatch(ctx)
	}
	ctx, cancel := rounds.WithTimeLimit(job, s.JobTimeout, "GROK_MCP_JOB_TIMEOUT_MS")
	defer cancel()
	if record.Kind == kindVideo {
		return s.workOnVideo(ctx, record)
	}
	return w.finish(ctx, w.run(ctx))
}

// finish records how the job ended: with err, or well if that is nil.
func (w *worker) finish(ctx context.Context, err error) error {
	if err == nil {
		w.record.State = jobs.Done
		return w.save()
	}
	failure := asFailure(err)
	w.record.State, w.result.Text = jobs.Failed, failure.Partial
	// A review in parts is an outage only if every part that failed met one. err is
	// the first failure alone, so runParts's verdict in w.result.Outage must agree.
	w.result.Outage = failure.IsOutage() && (w.result.Parts == nil || w.result.Outage)
	if w.task.Memory != nil { // a failure excuses no finding that is open already
		w.result.Draft = w.reconcile(ctx, memory.Answer{Findings: w.resultSoFar().Draft, Failed: true}).Findings
		w.review.Earlier = nil
	}
	w.record.Error = &model.Error{Code: failure.Code, Message: failure.Message, Spent: failure.Spent || w.conversation.Rounds > 0}
	if failure.Code == model.CodeCancelled {
		w.record.State = jobs.Cancelled
	}
	return w.save()
}

func (w *worker) run(ctx context.Context) (err error) {
	if w.storedJob, err = load(w.store(), w.record); err != nil {
		return err
	} else if w.task.NoCall {
		w.conclude(ctx, partAnswer{Approves: true, Summary: "Nothing that Grok would read has changed since the last review, so it was not called."}, nil)
		return nil
	}
	// One backend for all rounds: its directory's name is in what xAI caches.
	w.Backend, w.cacheKey = w.task.Backend, cacheKeyOf(cmp.Or(w.task.FirstJob, w.record.ID))
	backend, err := w.open()
	if err != nil {
		return err
	}
	defer backend.Close()
	w.openConversation(meteredBackend{backend, w.Settings, w.record.Kind})
	return w.converse(ctx)
}

func (w *worker) openConversation(backend model.Backend) {
	w.conversation = rounds.Conversation{
		Backend: backend, IdleLimit: w.IdleTimeout, Further: w.task.Further, MaxCostUSD: w.MaxCostUSD,
		Request: model.Request{Model: w.task.Model, Effort: w.record.Effort, Web: w.task.Web, XSearch: w.task.XSearch, Observe: w.observe},
		Gate:    excerpt.NewGate(w.excerpts, w.result.Manifest), BeforeCall: w.beforeCall,
		OpenFiles: func(ctx context.Context) (*excerpt.Files, error) {
			return excerpt.OpenFiles(ctx, w.task.Source, w.host())
		},
	}
	w.conversation.Request.Images = w.task.requestImages()
}

func (w *worker) converse(ctx context.Context) error {
	if w.result.Parts != nil {
		return w.runParts(ctx)
	} else if w.record.Kind == kindReview {
		return w.runReview(ctx)
	} else if w.record.Kind == kindPatch {
		return w.runPatch(ctx)
	}
	answer := &rounds.Answer{Structured: w.task.Further > 0}
	raw, err := w.conversation.Run(ctx, answer)
	if err == nil {
		w.result.Text, w.result.Reply, w.result.Sources = answer.Text, answer.Text, raw.Sources
	}
	return err
}

// cacheKeyOf gives a conversation its key for the service's prompt cache. The
// Grok CLI takes only a UUID.
func cacheKeyOf(firstJob string) string {
	b := sha256.Sum256([]byte(firstJob))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version and variant, RFC 9562 section 5.4
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func (w *worker) runReview(ctx context.Context) error {
	w.review.Reminded = w.task.Memory.HasReminder()
	raw, err := w.conversation.Run(ctx, &w.review)
	if err != nil {
		return err
	}
	w.result.Reply, w.result.Warnings = raw.Text, append(w.result.Warnings, w.review.Warnings...)
	w.conclude(ctx, newPartAnswer(&w.review, raw, w.conversation.Gate), w.excerpts)
	return nil
}

// conclude makes a review's result from Grok's answer and the earlier findings.
// sent is the first round of every part.
func (w *worker) conclude(ctx context.Context, a partAnswer, sent []excerpt.Excerpt) {
	missed := map[string]bool{}
	for _, out := range w.result.LeftOut {
		missed[out.Path] = missed[out.Path] || out.Round == 1 && out.State == excerpt.Missed
	}
	sawAll := !a.Doubtful && !newReport(w.record.Job, w.result).Missed()
	reconciled := w.reconcile(ctx, memory.Answer{Findings: a.Findings, Fixed: a.Fixed, Sent: sent, Missed: missed, Complete: sawAll, Doubtful: a.Doubtful})
	r := &w.result
	r.Text, r.Findings, r.Closed, r.Draft = a.Summary, reconciled.Findings, reconciled.Closed, nil
	r.Verdict, r.Warnings = review.Verdict(a.Approves || reconciled.AllDismissed, r.Findings, sawAll), append(r.Warnings, reconciled.Warnings...)
}

func (w *worker) reconcile(ctx context.Context, answer memory.Answer) memory.Reconciled {
	if w.task.Memory == nil { // the job was started by a version without it
		return memory.Reconciled{Findings: answer.Findings}
	}
	w.orderReviews(&answer)
	// An answer that came just in time is paid for, and must be kept.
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

// beforeCall puts a later round's prompt on record before it is sent, and
// starts the file that takes the reply.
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

func (w *worker) startReply() (err error) {
	w.partial.Close() // which a nil file allows
	if w.partial, err = os.OpenFile(w.store().Path(w.record.ID, partialFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return model.Fail(model.CodeStateUnwritable, "The job's directory cannot be written. Check the disk and the state directory.")
	}
	return nil
}

// observe keeps the reply on disk as it comes. Losing a write costs only detail.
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
		if r.Manifest = gate.Manifest; w.record.State != jobs.Done && w.review.Earlier != nil {
			r.Draft = review.Verify(w.review.Earlier, gate.Excerpts())
		}
	}
	return r
}

// save writes the result first, so that a record never promises a missing one.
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
		job.Rounds, job.Model, job.Usage, job.CostUSD = totals.Rounds, totals.Model, totals.Usage, totals.CostUSD
	}
	return w.store().Save(w.record)
}

package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/workspace"
)

// A worker does one job, in a process of its own.
type worker struct {
	Settings
	record jobs.Record
	task   task
	result result
	gate   *workspace.Gate

	knownCost float64 // of the rounds that reported theirs
}

// Work is the whole life of the process that Order.Start spawns. Whatever
// happens is put in the job's record, if that can be written at all.
func Work(ctx context.Context, s Settings, id string) error {
	ctx, record, err := s.store().Adopt(ctx, id, s.JobTimeout)
	if err != nil {
		return err
	}
	ctx, cancel := withTimeLimit(ctx, s.JobTimeout, "GROK_MCP_JOB_TIMEOUT_MS")
	defer cancel()
	w := &worker{Settings: s, record: record}
	if err = w.run(ctx); err == nil {
		w.record.State = jobs.Done
		return w.save()
	}
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		failure = model.Fail(model.CodeWorkerDied, "The job's worker failed unexpectedly. Start it again.")
	}
	w.record.State, w.result.Text = jobs.Failed, failure.Partial
	w.record.Error = &model.Error{Code: failure.Code, Message: failure.Message, Spent: failure.Spent || w.record.Rounds > 0}
	if failure.Code == model.CodeCancelled {
		w.record.State = jobs.Cancelled
	}
	return w.save()
}

// save writes the result first, so that a record never promises a missing one.
func (w *worker) save() error {
	w.record.ElapsedMS = time.Since(w.record.Started).Milliseconds()
	if w.gate != nil {
		w.result.Manifest = w.gate.Manifest
	}
	if err := w.store().WriteJSON(w.record.ID, resultFile, w.result); err != nil {
		return err
	}
	return w.store().Save(w.record)
}

func (w *worker) run(ctx context.Context) error {
	store, id := w.store(), w.record.ID
	text, err := os.ReadFile(store.Path(id, sentFile))
	if cmp.Or(err, store.ReadJSON(id, taskFile, &w.task), store.ReadJSON(id, resultFile, &w.result)) != nil {
		return jobs.ErrDamaged
	}
	w.gate = workspace.NewGate(string(text), w.result.Manifest)
	w.Backend = w.task.Backend
	// One backend for all rounds: its directory's name is in what xAI caches.
	backend, err := w.open()
	if err != nil {
		return err
	}
	defer backend.Close()

	for {
		mayAsk := w.gate.Round <= w.task.Further && !w.gate.Full()
		var format schema
		if w.record.Kind == kindReview || w.task.Further > 0 {
			format = replySchema(w.record.Kind, mayAsk)
		}
		raw, err := w.round(ctx, backend, format)
		if err != nil {
			return err
		}
		said, ok := reply{Answer: raw.Text}, true
		if format != nil {
			said, ok = parseReply(raw.Text, format)
		}
		switch {
		case raw.Truncated:
			return &model.Error{Code: model.CodeOutputLimit, Partial: raw.Text, Message: "Grok reached its output limit, so its reply is cut off. Lower the effort, or ask for less."}
		case !ok:
			return &model.Error{Code: model.CodeInvalidOutput, Partial: raw.Text, Message: "Grok's reply is not in the form that was asked for. Its text is kept; read that, or ask again."}
		case len(said.Requests) == 0:
			w.conclude(said, raw)
			return nil
		case w.MaxCostUSD > 0 && w.knownCost >= w.MaxCostUSD-1e-11: // less than a tick, for rounding
			return model.Fail(model.CodeCostLimit, fmt.Sprintf("Grok asked to see more before answering, but the job has cost $%.4f, and GROK_MCP_MAX_COST_USD is %g. No further round was started; raise it, or ask for less.", w.knownCost, w.MaxCostUSD))
		}
		if len(said.Findings) > 0 { // each round is stateless, so they would be lost
			w.gate.Quote("your draft, to confirm or drop in your answer", raw.Text[:min(len(raw.Text), 2000)])
		}
		if err := w.fetch(ctx, said.Requests); err != nil {
			return err
		}
	}
}

// round makes one call, and keeps its text on disk as it comes.
func (w *worker) round(ctx context.Context, backend model.Backend, format schema) (model.Reply, error) {
	partial, err := os.OpenFile(w.store().Path(w.record.ID, partialFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return model.Reply{}, model.Fail(model.CodeStateUnwritable, "The job's directory cannot be written. Check the disk and the state directory.")
	}
	defer partial.Close()
	var phase model.Phase
	raw, err := complete(ctx, backend, model.Request{
		System: jobSystem, Prompt: w.gate.Text(), Model: w.task.Model, Effort: w.record.Effort,
		Schema: format, Web: w.task.Web, XSearch: w.task.XSearch,
		Observe: func(a model.Activity) { // losing either write costs only detail
			partial.WriteString(a.Text)
			if a.Phase != phase {
				phase = a.Phase
				os.WriteFile(w.store().Path(w.record.ID, phaseFile), []byte(phase), 0o600)
			}
		},
	}, w.IdleTimeout)
	if err != nil {
		if w.record.Rounds > 0 {
			w.result.Warnings = append(w.result.Warnings, "The rounds, tokens and cost leave out the round that failed.")
		}
		return raw, err
	}
	w.count(raw)
	return raw, nil
}

// count adds a finished round to the job's totals and warnings.
func (w *worker) count(raw model.Reply) {
	if raw.CostUSD != nil {
		w.knownCost += *raw.CostUSD
	}
	// A total is given only while every round has reported its share.
	job := &w.record.Job
	if job.Rounds == 0 || raw.Usage == nil {
		job.Usage = raw.Usage
	} else if job.Usage != nil {
		job.Usage.Add(*raw.Usage)
	}
	if job.Rounds == 0 || raw.CostUSD == nil {
		job.CostUSD = raw.CostUSD
	} else if job.CostUSD != nil {
		job.CostUSD = new(w.knownCost)
	}
	job.Rounds, job.Model = job.Rounds+1, raw.Model
	for _, warning := range raw.Warnings {
		if !slices.Contains(w.result.Warnings, warning) {
			w.result.Warnings = append(w.result.Warnings, warning)
		}
	}
}

// fetch adds what Grok asked for. The record of it is on disk before it is sent.
func (w *worker) fetch(ctx context.Context, requests []workspace.Request) error {
	tree, err := workspace.Open(ctx, w.task.Source, w.Environ)
	if err != nil {
		return err
	}
	defer tree.Close()
	w.gate.Round++
	w.gate.Note(fmt.Sprintf("round %d: what you asked for follows", w.gate.Round))
	if err := w.gate.Serve(ctx, tree, requests); err != nil {
		return err
	}
	if w.gate.Round > w.task.Further || w.gate.Full() {
		w.gate.Note("nothing more can be shown: answer now")
	}
	w.task.Private = true
	store, id := w.store(), w.record.ID
	return cmp.Or(store.WriteJSON(id, taskFile, w.task), store.Write(id, sentFile, []byte(w.gate.Text())), w.save())
}

func (w *worker) conclude(said reply, raw model.Reply) {
	w.result.Manifest, w.result.Text, w.result.Reply = w.gate.Manifest, said.Answer, said.Answer
	w.result.Sources = raw.Sources
	if w.record.Kind == kindReview {
		w.result.Text, w.result.Reply, w.result.Findings = said.Summary, raw.Text, verify(said.Findings, w.gate.Text())
		w.result.Verdict = judge(said.Verdict, w.result, raw.Doubtful)
	}
}

package ask

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
)

// This file runs a review that is too large for one prompt. Its parts are sent
// one after another, each as a conversation of its own, and share the job's
// limits on time and cost. Each answer is stored as it comes, so that a repeat
// of a review that did not finish pays only for the parts that have none.

// A partSummary is what a report says of one part.
type partSummary struct {
	Number int `json:"number"`
	Files  int `json:"file_count"`
	Bytes  int `json:"bytes"` // of its first round
	// State is empty until the part has ended.
	State string `json:"state,omitzero" enum:"done,reused,failed"`
	// ErrorCode is the code of the error, if the part failed.
	ErrorCode string `json:"error_code,omitzero"`
}

const partReused = "reused"

// A storedPart is the first round of one part, as it is stored for the worker.
type storedPart struct {
	Excerpts []excerpt.Excerpt `json:"excerpts"`
	Files    []string          `json:"files"` // the changed files that the part covers
	// Key is equal for two parts only if they send the same prompt to the same model.
	Key string `json:"key"`
}

// A partAnswer is Grok's answer to one part of a review, or the merged answer to all of them.
type partAnswer struct {
	Approves bool `json:"approves"`
	// Doubtful is true if a reply ended for an unknown reason.
	Doubtful bool              `json:"doubtful,omitzero"`
	Summary  string            `json:"summary"`
	Findings []Finding         `json:"findings"`
	Fixed    map[string]string `json:"fixed,omitzero"`
	Warnings []string          `json:"warnings"`
	// Read holds the digests of the files that Grok asked to see, by path. The answer
	// is reused only if none of them has changed.
	Read map[string]string `json:"read,omitzero"`
	// Manifest lists what was sent and left out after the first round.
	excerpt.Manifest
}

func newPartAnswer(reader *review.Reader, raw model.Reply, gate *excerpt.Gate) partAnswer {
	return partAnswer{
		Approves: reader.Approves(),
		Doubtful: raw.Doubtful,
		Summary:  reader.Summary,
		Findings: review.Verify(reader.Findings, gate.Excerpts()),
		Fixed:    reader.Fixed,
		Warnings: reader.Warnings,
		Manifest: gate.Manifest,
	}
}

func (p storedPart) answerFile() string { return "part-" + p.Key + ".json" }

// reuseLimit is how long the answers of an unfinished review can be reused.
const reuseLimit = 24 * time.Hour

func (o *Order) storedParts(parts []review.Part) (stored []storedPart) {
	for _, part := range parts {
		call := []any{o.task.Backend, o.task.Model, o.job.Effort, o.task.Further, part.Gate.Text()}
		key := sha256.Sum256(encode(call))
		if len(o.task.Images) > 0 {
			key = sha256.Sum256(encode([]any{key, o.task.Images}))
		}
		stored = append(stored, storedPart{
			Excerpts: part.Gate.Excerpts(), Files: part.Files, Key: fmt.Sprintf("%x", key[:12]),
		})
	}
	return stored
}

func (o *Order) summarizeParts() (summaries []partSummary) {
	for i, gate := range o.gates[:len(o.parts)] {
		files := map[string]bool{}
		for _, sent := range gate.Sent {
			if sent.Part == "diff" {
				files[sent.Path] = true
			}
		}
		summaries = append(summaries, partSummary{
			Number: i + 1,
			Files:  len(files),
			Bytes:  len(gate.Text()),
		})
	}
	return summaries
}

// A partsRun is a worker's progress through a review's parts.
type partsRun struct {
	*worker
	parts []storedPart
	gates []*excerpt.Gate
	// earlier holds the answers that an unfinished review got to these parts, by index.
	earlier map[int]partAnswer

	all       partAnswer     // the answers so far, merged
	summaries []string       // one for each part that was answered
	failures  []*model.Error // one for each part that failed
}

func (w *worker) loadParts() (*partsRun, error) {
	run := &partsRun{worker: w, all: partAnswer{Approves: true, Fixed: map[string]string{}}}
	err := w.store().ReadJSON(w.record.ID, partsFile, &run.parts)
	if err != nil || len(run.parts) != len(w.result.Parts) {
		return nil, jobs.ErrDamaged
	}
	for i, part := range run.parts {
		run.gates = append(run.gates, excerpt.NewGate(part.Excerpts, excerpt.Manifest{}))
		run.gates[i].Part = i + 1
	}
	return run, nil
}

// runParts runs every part, and merges the answers into the job's result. The files of
// a part that fails are reported as missed. The job as a whole fails only if it is
// cancelled, or if no part is answered.
func (w *worker) runParts(ctx context.Context) error {
	run, err := w.loadParts()
	if err != nil {
		return err
	} else if w.batch != nil {
		run.earlier = w.batch.stored.Reused
	} else {
		run.earlier = run.findUnfinished()
	}
	for i := range run.parts {
		if err := run.runPart(ctx, i); err != nil {
			run.fail(i, asFailure(err))
		}
	}
	w.conversation.Gate = nil // the result has every part's manifest already
	isOtherFailure := func(failure *model.Error) bool { return !failure.IsOutage() }
	onlyOutages := run.failures != nil && !slices.ContainsFunc(run.failures, isOtherFailure)
	w.result.Outage = onlyOutages && !run.all.Doubtful

	if ctx.Err() != nil && model.Interrupted(ctx).Code != model.CodeTimeout && run.failures != nil {
		return model.Interrupted(ctx)
	} else if w.batch != nil && w.batch.cancelled && run.failures != nil {
		return w.batch.unanswered
	} else if run.summaries == nil {
		return run.failures[0]
	}
	var sent []excerpt.Excerpt
	for _, part := range run.parts {
		sent = append(sent, part.Excerpts...)
	}
	run.all.Findings, run.all.Summary = w.result.Draft, strings.Join(run.summaries, "\n\n")
	w.concludeReview(ctx, run.all, sent)
	// A follow-up cannot hold every part, so it gets one merged reply and a recap.
	w.result.Reply = string(encode(map[string]any{
		"verdict": w.result.Verdict, "summary": w.result.Text, "findings": w.result.Findings,
	}))
	return w.store().WriteJSON(w.record.ID, excerptsFile,
		review.Recap(run.gates, w.result.Findings))
}

// findUnfinished returns the stored answers of the latest job that answered any of
// these parts. If that job answered all of its parts, it returns none: whoever repeats
// a complete review wants a fresh opinion.
func (run *partsRun) findUnfinished() map[int]partAnswer {
	for _, job := range run.store().List() {
		isThisJob := job.ID == run.record.ID
		if isThisJob || job.Repository != run.record.Repository || job.Age() > reuseLimit {
			continue
		}
		answers := map[int]partAnswer{}
		for i, part := range run.parts {
			var answer partAnswer
			if run.store().ReadJSON(job.ID, part.answerFile(), &answer) == nil {
				answers[i] = answer
			}
		}
		if len(answers) == 0 {
			continue
		}
		r, _ := loadResult(run.store(), job)
		if job.State == jobs.Done && !slices.ContainsFunc(r.Parts, hasFailed) {
			return nil
		}
		return answers
	}
	return nil
}

func hasFailed(p partSummary) bool { return p.State == jobs.Failed }

// digestsOf returns the current digests of the files that m lists as sent, by path.
func (run *partsRun) digestsOf(ctx context.Context, m excerpt.Manifest) map[string]string {
	if len(m.Sent) == 0 {
		return nil
	}
	files, err := run.conversation.OpenFiles(ctx)
	if err != nil {
		return nil
	}
	defer files.Close()
	digests := map[string]string{}
	for _, sent := range m.Sent {
		doc, _ := files.Read(ctx, files.Resolve(sent.Path), excerpt.Grok)
		digests[sent.Path] = doc.Digest()
	}
	return digests
}

// runPart gets the answer to part i, from an earlier job if it can, and merges it in.
func (run *partsRun) runPart(ctx context.Context, i int) (err error) {
	answer, isAnswered := run.earlier[i]
	state := partReused
	if !isAnswered || !maps.Equal(answer.Read, run.digestsOf(ctx, answer.Manifest)) {
		if answer, err = run.ask(ctx, i); err != nil {
			return err
		}
		answer.Read, state = run.digestsOf(ctx, answer.Manifest), jobs.Done
	}
	// If the answer cannot be stored, the only loss is that a repeat pays for this part again.
	run.store().WriteJSON(run.record.ID, run.parts[i].answerFile(), answer)
	run.result.Parts[i].State = state
	run.all.Approves = run.all.Approves && answer.Approves
	run.all.Doubtful = run.all.Doubtful || answer.Doubtful
	maps.Copy(run.all.Fixed, answer.Fixed)
	run.summaries = append(run.summaries, fmt.Sprintf("Part %d: %s", i+1, answer.Summary))
	run.add(answer)
	return nil
}

// ask holds the conversation about part i. If that fails, its findings so far are kept.
func (run *partsRun) ask(ctx context.Context, i int) (partAnswer, error) {
	c, gate := &run.conversation, run.gates[i]
	if ctx.Err() != nil {
		return partAnswer{}, model.InterruptedEarly(ctx)
	} else if c.HasReachedCostLimit() {
		return partAnswer{}, model.Fail(model.CodeCostLimit,
			"It was not sent, since "+c.DescribeCost()+".")
	}
	c.Gate, c.BeforeCall = gate, func() error { return run.beforePartCall(i) }
	reader := review.Reader{Reminded: run.task.Memory.HasReminder()}
	earlierWarnings := c.Warnings
	raw, err := c.Run(ctx, &reader)
	if raw.Truncated { // a warning of truncation would seem to be about the whole review
		c.Warnings = earlierWarnings
	}
	if err != nil {
		drafts := review.Verify(reader.Earlier, gate.Excerpts())
		run.add(partAnswer{Findings: drafts, Manifest: gate.Manifest})
		return partAnswer{}, err
	}
	return newPartAnswer(&reader, raw, gate), nil
}

// beforePartCall stores the prompts and the findings so far, before a call for part i.
func (run *partsRun) beforePartCall(i int) error {
	gate, soFar := run.gates[i], run.result
	soFar.Sent = slices.Concat(soFar.Sent, gate.Sent)
	step := fmt.Sprintf("part %d of %d, round %d", i+1, len(run.parts), gate.Round)
	files := map[string][]byte{resultFile: encode(soFar), stepFile: []byte(step)}
	if gate.Round > 1 {
		files[sentFile] = []byte(textOf(run.gates, nil))
	}
	return cmp.Or(run.writeFiles(files), run.saveRecord(), run.startReply())
}

// add merges a part's findings, manifest and warnings into the job's result.
func (run *partsRun) add(answer partAnswer) {
	r := &run.result
	r.Draft = review.Merge(append(r.Draft, answer.Findings...))
	r.Sent = append(r.Sent, answer.Sent...)
	r.LeftOut = append(r.LeftOut, answer.LeftOut...)
	for _, warning := range answer.Warnings {
		if !slices.Contains(r.Warnings, warning) && len(r.Warnings) < maxPartWarnings {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// maxPartWarnings bounds the warnings about Grok's replies, since every page of a
// report repeats them all.
const maxPartWarnings = 8

// fail records that part i failed, and reports its files as missed.
func (run *partsRun) fail(i int, failure *model.Error) {
	r := &run.result
	r.Parts[i].State, r.Parts[i].ErrorCode = jobs.Failed, failure.Code
	hasSameCode := func(earlier *model.Error) bool { return earlier.Code == failure.Code }
	if !slices.ContainsFunc(run.failures, hasSameCode) {
		r.Warnings = append(r.Warnings,
			fmt.Sprintf("Part %d failed: [%s] %s Run the review again to pay only for the parts that failed.",
				i+1, failure.Code, failure.Message))
	}
	run.failures = append(run.failures, failure)
	neverStarted := run.conversation.Gate != run.gates[i]
	if neverStarted || failure.Unsent && run.gates[i].Round == 1 {
		r.Sent = slices.DeleteFunc(r.Sent, func(s excerpt.Sent) bool { return s.InPart == i+1 })
	}
	missed := map[string]bool{} // a file that spans several parts is counted once
	for _, out := range r.LeftOut {
		missed[out.Path] = missed[out.Path] || out.Code == excerpt.PartFailed
	}
	for _, file := range run.parts[i].Files {
		if !missed[file] {
			missed[file] = true
			r.LeftOut = append(r.LeftOut, excerpt.NewLeftOut(file, excerpt.PartFailed, 1))
			r.Coverage.Reviewed--
			r.Coverage.Missed++
		}
	}
}

package ask

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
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
	// ErrorCode says why the part failed.
	ErrorCode string `json:"error_code,omitzero"`
}

const partReused = "reused"

// A storedPart is a part's first round, as the worker is given it.
type storedPart struct {
	Excerpts []excerpt.Excerpt `json:"excerpts"`
	Files    []string          `json:"files"` // those of its review.Part
	// Key is equal for two parts only if they ask the same of the same model.
	Key string `json:"key"`
}

// A partAnswer is Grok's answer to one part, or to all together.
type partAnswer struct {
	Approves bool `json:"approves"`
	// Doubtful is true if a reply ended for an unknown reason.
	Doubtful bool              `json:"doubtful,omitzero"`
	Summary  string            `json:"summary"`
	Findings []Finding         `json:"findings"`
	Fixed    map[string]string `json:"fixed,omitzero"`
	Warnings []string          `json:"warnings"`
	// Read holds the digests of the files that later rounds showed, by path.
	Read map[string]string `json:"read,omitzero"`
	// Manifest covers the rounds after the first.
	excerpt.Manifest
}

func newPartAnswer(reader *review.Reader, raw model.Reply, gate *excerpt.Gate) partAnswer {
	return partAnswer{reader.Approves(), raw.Doubtful, reader.Summary, review.Verify(reader.Findings, gate.Excerpts()), reader.Fixed, reader.Warnings, nil, gate.Manifest}
}

func (p storedPart) answerFile() string { return "part-" + p.Key + ".json" }

// reuseLimit is how long an unfinished review's answers serve a repeat.
const reuseLimit = 24 * time.Hour

func (o *Order) storedParts(parts []review.Part) (stored []storedPart) {
	for _, part := range parts {
		key := sha256.Sum256(encode([]any{o.task.Backend, o.task.Model, o.job.Effort, o.task.Further, part.Gate.Text()}))
		if len(o.task.Images) > 0 {
			key = sha256.Sum256(encode([]any{key, o.task.Images}))
		}
		stored = append(stored, storedPart{part.Gate.Excerpts(), part.Files, fmt.Sprintf("%x", key[:12])})
	}
	return stored
}

func (o *Order) summariseParts() (summaries []partSummary) {
	for i, gate := range o.gates[:len(o.parts)] {
		files := map[string]bool{}
		for _, sent := range gate.Sent {
			if sent.Part == "diff" {
				files[sent.Path] = true
			}
		}
		summaries = append(summaries, partSummary{Number: i + 1, Files: len(files), Bytes: len(gate.Text())})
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

	all       partAnswer
	summaries []string
	failures  []*model.Error
}

func (w *worker) loadParts() (*partsRun, error) {
	run := &partsRun{worker: w, all: partAnswer{Approves: true, Fixed: map[string]string{}}}
	if err := w.store().ReadJSON(w.record.ID, partsFile, &run.parts); err != nil || len(run.parts) != len(w.result.Parts) {
		return nil, jobs.ErrDamaged
	}
	for i, part := range run.parts {
		run.gates = append(run.gates, excerpt.NewGate(part.Excerpts, excerpt.Manifest{}))
		run.gates[i].Part = i + 1
	}
	return run, nil
}

// runParts fails only if it is cancelled, or no part is answered. Otherwise the
// files of a part that fails are missed.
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
	w.result.Outage = run.failures != nil && !run.all.Doubtful &&
		!slices.ContainsFunc(run.failures, func(failure *model.Error) bool { return !failure.IsOutage() })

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
	w.conclude(ctx, run.all, sent)
	w.result.Reply = string(encode(map[string]any{"verdict": w.result.Verdict, "summary": w.result.Text, "findings": w.result.Findings}))
	return w.store().WriteJSON(w.record.ID, excerptsFile, review.Recap(run.gates, w.result.Findings))
}

// findUnfinished returns the answers of the latest job that had any of these parts.
// If that job was complete it returns none, since a fresh opinion is then wanted.
func (run *partsRun) findUnfinished() map[int]partAnswer {
	for _, job := range run.store().List() {
		if job.Repository != run.record.Repository || job.ID == run.record.ID || job.Age() > reuseLimit {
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
		} else if r, _ := loadResult(run.store(), job); job.State == jobs.Done && !slices.ContainsFunc(r.Parts, hasFailed) {
			return nil
		}
		return answers
	}
	return nil
}

func hasFailed(p partSummary) bool { return p.State == jobs.Failed }

// digestsOf returns those of the files that a manifest names, as they are now.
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

func (run *partsRun) runPart(ctx context.Context, i int) (err error) {
	answer, isAnswered := run.earlier[i]
	state := partReused
	if !isAnswered || !maps.Equal(answer.Read, run.digestsOf(ctx, answer.Manifest)) {
		if answer, err = run.ask(ctx, i); err != nil {
			return err
		}
		answer.Read, state = run.digestsOf(ctx, answer.Manifest), jobs.Done
	}
	run.store().WriteJSON(run.record.ID, run.parts[i].answerFile(), answer) // if this fails, a repeat pays again
	run.result.Parts[i].State = state
	run.all.Approves, run.all.Doubtful = run.all.Approves && answer.Approves, run.all.Doubtful || answer.Doubtful
	maps.Copy(run.all.Fixed, answer.Fixed)
	run.summaries = append(run.summaries, fmt.Sprintf("Part %d: %s", i+1, answer.Summary))
	run.add(answer)
	return nil
}

// ask holds one part's conversation. If that fails, its findings so far are kept.
func (run *partsRun) ask(ctx context.Context, i int) (partAnswer, error) {
	c, gate := &run.conversation, run.gates[i]
	if ctx.Err() != nil {
		return partAnswer{}, model.InterruptedEarly(ctx)
	} else if c.HasReachedCostLimit() {
		return partAnswer{}, model.Fail(model.CodeCostLimit, "It was not sent, since "+c.DescribeCost()+".")
	}
	c.Gate, c.BeforeCall = gate, func() error { return run.beforePartCall(i) }
	reader := review.Reader{Reminded: run.task.Memory.HasReminder()}
	earlierWarnings := c.Warnings
	raw, err := c.Run(ctx, &reader)
	if raw.Truncated { // the warning would be taken to be about the whole review
		c.Warnings = earlierWarnings
	}
	if err != nil {
		run.add(partAnswer{Findings: review.Verify(reader.Earlier, gate.Excerpts()), Manifest: gate.Manifest})
		return partAnswer{}, err
	}
	return newPartAnswer(&reader, raw, gate), nil
}

// beforePartCall puts the prompts, and the findings so far, on record.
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

func (run *partsRun) add(answer partAnswer) {
	r := &run.result
	r.Draft, r.Sent, r.LeftOut = review.Merge(append(r.Draft, answer.Findings...)), append(r.Sent, answer.Sent...), append(r.LeftOut, answer.LeftOut...)
	for _, warning := range answer.Warnings {
		if !slices.Contains(r.Warnings, warning) && len(r.Warnings) < maxPartWarnings {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// maxPartWarnings keeps Grok's oddities few, since every page shows all warnings.
const maxPartWarnings = 8

// fail makes a part's files missed.
func (run *partsRun) fail(i int, failure *model.Error) {
	r := &run.result
	r.Parts[i].State, r.Parts[i].ErrorCode = jobs.Failed, failure.Code
	if !slices.ContainsFunc(run.failures, func(earlier *model.Error) bool { return earlier.Code == failure.Code }) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("Part %d failed: [%s] %s Run the review again to pay only for the parts that failed.", i+1, failure.Code, failure.Message))
	}
	run.failures = append(run.failures, failure)
	if run.conversation.Gate != run.gates[i] || failure.Unsent && run.gates[i].Round == 1 { // it was never sent
		r.Sent = slices.DeleteFunc(r.Sent, func(s excerpt.Sent) bool { return s.InPart == i+1 })
	}
	missed := map[string]bool{} // a file in pieces may be missed already
	for _, out := range r.LeftOut {
		missed[out.Path] = missed[out.Path] || out.Code == excerpt.PartFailed
	}
	for _, file := range run.parts[i].Files {
		if !missed[file] {
			missed[file], r.LeftOut = true, append(r.LeftOut, excerpt.NewLeftOut(file, excerpt.PartFailed, 1))
			r.Coverage.Reviewed, r.Coverage.Missed = r.Coverage.Reviewed-1, r.Coverage.Missed+1
		}
	}
}

func asFailure(err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure
	}
	return model.Fail(model.CodeWorkerDied, "The job's worker failed unexpectedly. Start it again.")
}

package ask

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/ledger"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/patch"
	"codex-grok-mcp/ask/internal/repo"
)

// A Job is a review, a consult or a patch, without its result.
type Job = jobs.Job

// The states of a job.
const (
	Running = jobs.Running
	Done    = jobs.Done
)

func storeIn(stateDir string) jobs.Store {
	return jobs.Store{Dir: filepath.Join(stateDir, "jobs"), Sweep: grokcli.Sweep}
}

func (s Settings) store() jobs.Store { return storeIn(s.StateDir) }

// resolveID reads a job's id as a person or a model gives it: perhaps with the
// punctuation of a sentence around it, or as "last", for the newest job.
func resolveID(store jobs.Store, typed string) (string, error) {
	id := strings.ToLower(strings.Trim(typed, " \t\r\n.,\"'`"))
	if id != "last" {
		return id, nil
	}
	all := store.List()
	if len(all) == 0 {
		return "", model.Fail(model.CodeJobNotFound, "There is no last job: no review or consult was started in the last 7 days. Start one.")
	}
	return all[0].ID, nil
}

// Start is StartContext with no way to interrupt it.
func (o *Order) Start(s Settings) (id string, attached bool, err error) {
	return o.StartContext(context.Background(), s)
}

// StartContext hands the order to a worker, which keeps running after ctx ends
// or this process exits. If the same order is running already, or has just
// ended unread, attached is true and nothing more is sent. For a batch it
// returns once that is submitted.
func (o *Order) StartContext(ctx context.Context, s Settings) (id string, attached bool, err error) {
	if err := cmp.Or(o.sendable(), o.checkBatch(s)); err != nil {
		return "", false, err
	}
	s = s.forBatch(o.task.Batch)
	if !o.task.NoCall {
		// A missing CLI or login should fail the call, not a job in the background.
		backend, err := s.open()
		if err != nil {
			return "", false, err
		}
		backend.Close()
		o.job.UsageBoundary = s.usageBoundary()
	}
	record := jobs.Record{Job: o.job, TempDir: s.TempDir, Deadline: time.Now().UTC().Add(s.JobTimeout)}
	record.Key = cmp.Or(o.key, o.makeKey())
	record.Resumable = o.task.Batch && !o.task.NoCall
	if o.job.Kind == kindReview && o.task.Head != "" && o.task.Source.Kind != repo.OnDisk {
		o.noteUnreviewed(ctx, s)
	}
	if o.baseline != nil {
		o.task.Memory.Baseline = o.baseline()
	}
	files := storedFiles(o.task, o.gates[0], o.result())
	o.task.storeImages(files)
	if o.parts != nil { // the worker fills in excerptsFile at the end, for a follow-up
		files[partsFile], files[sentFile], files[excerptsFile] = encode(o.parts), []byte(textOf(o.gates, nil)), []byte("[]")
	}
	r, attached, err := s.store().Start(ctx, record, files, s.Worker, s.Environ, s.MaxJobs)
	if err == nil && r.Resumable {
		err = awaitSubmission(ctx, s.store(), r.ID)
	}
	return r.ID, attached, err
}

// Await returns a job's report once it has ended, or as it is after patience or
// when ctx ends. Neither stops the job. progress, if set, is told about once a
// second what the job is doing. As wherever a job is named, id may be "last".
func Await(ctx context.Context, stateDir, id string, patience time.Duration, progress func(string)) (Report, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	store := storeIn(stateDir)
	id, err := resolveID(store, id)
	if err != nil {
		return Report{}, err
	}
	var looks lookPacer
	for {
		looks.lookIfDue(ctx, store, id)
		second, stop := context.WithTimeout(waiting, time.Second)
		r, err := store.Wait(second, id)
		stop()
		if err != nil {
			return Report{}, err
		} else if r.State != Running || waiting.Err() != nil {
			if r.State == Done && ctx.Err() == nil {
				store.MarkCollected(id)
			}
			return reportOn(store, r), nil
		} else if progress != nil {
			progress(id + ": " + describeProgress(store, r.Job))
		}
	}
}

func describeProgress(store jobs.Store, job Job) string {
	if job.Kind == kindVideo {
		return fmt.Sprintf("waiting for the video, %d s", time.Since(job.Started)/time.Second)
	}
	phase, _ := os.ReadFile(store.Path(job.ID, phaseFile))
	if len(phase) == 0 {
		phase = []byte(model.Starting)
	}
	step, _ := os.ReadFile(store.Path(job.ID, stepFile))
	if len(step) == 0 {
		step = fmt.Appendf(nil, "round %d", job.Rounds+1)
	}
	return fmt.Sprintf("%.40s, %.40s, %d s", step, phase, time.Since(job.Started)/time.Second)
}

func reportOn(store jobs.Store, record jobs.Record) Report {
	job := record.Job
	if job.State == Running {
		report := newReport(job, result{Warnings: batchWarnings(store, job.ID)})
		report.Progress = describeProgress(store, job)
		return report
	}
	job.Error = videoFailure(store, job)
	r, err := loadResult(store, record)
	if err != nil && job.State == Done {
		job.State, job.Error = jobs.Failed, jobs.ErrDamaged
	}
	// The CLI refuses before it sends; the API refuses what it has received.
	if job.Error != nil && !job.Error.Spent && job.UsageBoundary == allowance {
		r.Sent = nil
	}
	if job.Error != nil && record.Resumable && !store.HasCheckpoint(job.ID) {
		r.Sent = nil
	}
	if job.State != Done {
		r.Verdict, r.Findings, r.Coverage = "", r.Draft, nil
	}
	if job.Error != nil && job.Error.Spent && r.Text == "" && job.Error.Code != model.CodeWrongModel {
		text, _ := os.ReadFile(store.Path(job.ID, partialFile))
		r.Text = strings.ToValidUTF8(string(text), "")
	}
	return newReport(job, r)
}

// Jobs lists the jobs of the last 7 days, newest first.
func Jobs(stateDir string) []Job {
	all := []Job{}
	for _, r := range storeIn(stateDir).List() {
		all = append(all, r.Job)
	}
	return all
}

// Cancel stops a job, and returns it. One that has ended is unchanged.
func Cancel(stateDir, id string) (Job, error) {
	store := storeIn(stateDir)
	id, err := resolveID(store, id)
	if err != nil {
		return Job{}, err
	} else if err := refuseToCancelVideo(store, id); err != nil {
		return Job{}, err
	}
	r, err := store.Cancel(id)
	if err == nil && r.Resumable {
		r, err = cancelBatch(store, id)
	}
	return r.Job, err
}

// PurgeJobs stops every job and deletes every record, and the ledger of usage.
func PurgeJobs(stateDir string) error {
	store := storeIn(stateDir)
	for _, r := range store.List() {
		// A batch that xAI cannot be told about must not block the purge for good.
		if _, err := Cancel(stateDir, r.ID); err != nil && !r.Resumable {
			return err
		}
	}
	return cmp.Or(os.RemoveAll(store.Dir), patch.Purge(stateDir), ledger.Purge(stateDir))
}

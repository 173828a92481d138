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

// A Job describes a review, a consult, a patch or a video, without its result.
type Job = jobs.Job

// Values of Job.State. A job that is in neither state is "failed" or "cancelled".
const (
	Running = jobs.Running
	Done    = jobs.Done
)

func storeIn(stateDir string) jobs.Store {
	return jobs.Store{Dir: filepath.Join(stateDir, "jobs"), Sweep: grokcli.Sweep}
}

func (s Settings) store() jobs.Store { return storeIn(s.StateDir) }

// trimID cleans up an id that was copied from a sentence, with its quotes or punctuation.
func trimID(typed string) string { return strings.ToLower(strings.Trim(typed, " \t\r\n.,\"'`")) }

// resolveID returns the id of the job that typed names. "last" names the newest job.
func resolveID(store jobs.Store, typed string) (string, error) {
	id := trimID(typed)
	if id != "last" {
		return id, nil
	}
	all := store.List()
	if len(all) == 0 {
		return "", model.Fail(model.CodeJobNotFound,
			"There is no last job: none was started in the last 7 days. Start one.")
	}
	return all[0].ID, nil
}

// Start is StartContext with no way to interrupt it.
func (o *Order) Start(s Settings) (id string, attached bool, err error) {
	return o.StartContext(context.Background(), s)
}

// StartContext starts the order's job and returns its id. The job's worker keeps
// running after ctx ends or this process exits. If an identical job is running, or has
// just ended unread, its id is returned instead, attached is true and nothing more is
// sent. For a batch, StartContext returns once the batch has been submitted.
func (o *Order) StartContext(
	ctx context.Context, s Settings,
) (id string, attached bool, err error) {
	if err := cmp.Or(o.checkSendable(), o.checkBatch(s)); err != nil {
		return "", false, err
	}
	s = s.forBatch(o.task.Batch)
	if !o.task.NoCall {
		// A missing CLI or login should fail the call, not a job in the background.
		backend, err := s.openBackend()
		if err != nil {
			return "", false, err
		}
		backend.Close()
		o.job.UsageBoundary = s.usageBoundary()
	}
	record := jobs.Record{
		Job:      o.job,
		TempDir:  s.TempDir,
		Deadline: time.Now().UTC().Add(s.JobTimeout),
	}
	record.Key = cmp.Or(o.key, o.makeKey())
	record.Resumable = o.task.Batch && !o.task.NoCall
	if o.job.Kind == kindReview && o.task.Head != "" && o.task.Source.Kind != repo.OnDisk {
		o.recordUncommitted(ctx, s)
	}
	if o.baseline != nil {
		o.task.Memory.Baseline = o.baseline()
	}
	files := storedFiles(o.task, o.gates[0], o.result())
	o.task.storeImages(files)
	if o.parts != nil {
		files[partsFile] = encode(o.parts)
		files[sentFile] = []byte(textOf(o.gates, nil))
		files[excerptsFile] = []byte("[]") // the worker writes it at the end, for a follow-up
	}
	r, attached, err := s.store().Start(ctx, record, files, s.Worker, s.Environ, s.MaxJobs)
	if err == nil && r.Resumable {
		err = awaitSubmission(ctx, s.store(), r.ID)
	}
	return r.ID, attached, err
}

// Await waits for a job to end, and returns its report. If limit passes or ctx ends
// first, it returns the report of the running job, and does not stop it. A job that
// failed is not an error: see the report's State and Error.
//
// progress, if set, is called about once a second with what the job is doing. Here and
// wherever a job is named, id may be "last", for the newest job.
func Await(
	ctx context.Context, stateDir, id string, limit time.Duration, progress func(string),
) (Report, error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	store := storeIn(stateDir)
	id, err := resolveID(store, id)
	if err != nil {
		return Report{}, err
	}
	var pacer pollPacer
	for {
		pacer.pollIfDue(ctx, store, id)
		oneSecond, stop := context.WithTimeout(waiting, time.Second)
		r, err := store.Wait(oneSecond, id)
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

// reportOn builds a job's report from its files. For a job that failed, it leaves out
// the verdict, and shows any draft findings and partial text instead.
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
	// List nothing as sent if nothing left this machine. That holds for an unbilled
	// failure of the CLI, which refuses before it sends, and for a batch that was never
	// submitted.
	if job.Error != nil && !job.Error.Spent && job.UsageBoundary == allowance {
		r.Sent = nil
	}
	if job.Error != nil && record.Resumable && !store.HasCheckpoint(job.ID) {
		r.Sent = nil
	}
	if job.State != Done {
		r.Verdict, r.Findings, r.Coverage = "", r.Draft, nil
	}
	wasBilled := job.Error != nil && job.Error.Spent
	if wasBilled && r.Text == "" && job.Error.Code != model.CodeWrongModel {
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

// Cancel stops a job and returns it. A job that has ended is unchanged, and a video
// that is being made cannot be cancelled.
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

// PurgeJobs stops every job, and deletes all job records, the state that Apply keeps,
// and the ledger of usage.
func PurgeJobs(stateDir string) error {
	store := storeIn(stateDir)
	for _, r := range store.List() {
		// A batch that cannot be cancelled at xAI must not block the purge forever.
		if _, err := Cancel(stateDir, r.ID); err != nil && !r.Resumable {
			return err
		}
	}
	return cmp.Or(os.RemoveAll(store.Dir), patch.Purge(stateDir), ledger.Purge(stateDir))
}

package ask

import (
	"cmp"
	"context"
	"os"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/xai"
)

// This file makes a video, as a job. A video is billed once xAI has accepted it, so the
// job must never submit it twice:
//
//  1. The worker deletes the stored request, and then submits it.
//  2. It stores the request id that xAI returns.
//  3. It polls until the video is ready, and saves it.
//
// A job that stopped is given another worker only if it has the id, and a worker that
// finds the id starts at step 3.

// The files of a video's job, beside resultFile.
const (
	videoFile        = "video.json"
	videoRequestFile = "request.json" // deleted before it is sent
)

// A videoTask is the content of videoFile.
type videoTask struct {
	Out       repo.Name `json:"out"`
	RequestID string    `json:"request_id,omitzero"`
	// IsLost is true once xAI has said that there is no video to fetch.
	IsLost bool `json:"is_lost,omitzero"`
	// IsRecorded is true once the ledger has the call.
	IsRecorded bool `json:"is_recorded,omitzero"`
}

// videoTaskOf reads a job's videoTask. It returns the zero value for any other kind of job.
func videoTaskOf(store jobs.Store, id string) (t videoTask) {
	store.ReadJSON(id, videoFile, &t)
	return t
}

// isFetchable reports whether xAI accepted the video, and may still have it.
func (t videoTask) isFetchable() bool { return t.RequestID != "" && !t.IsLost }

// StartVideo starts a job that makes a video, and returns the id to pass to Await. It
// needs an API key. If an earlier job submitted the same video and has not saved it,
// that job is resumed instead, and attached is true.
func (m Media) StartVideo(ctx context.Context, s Settings) (id string, attached bool, err error) {
	backend, err := s.openMedia()
	if err != nil {
		return "", false, err
	}
	backend.Close()
	order, err := m.prepare(defaultVideoModel)
	if err != nil {
		return "", false, err
	}
	store, request := s.store(), encode(order.request)
	record := jobs.Record{
		Job:     Job{Kind: kindVideo, Model: order.request.Model, UsageBoundary: apiCredit},
		Key:     hexSHA256(append([]byte(order.out+"\x00"), request...)),
		TempDir: s.TempDir, Deadline: time.Now().UTC().Add(s.JobTimeout),
	}
	for _, other := range store.List() {
		isUnsaved := other.Key == record.Key && other.State != Done
		if isUnsaved && videoTaskOf(store, other.ID).isFetchable() {
			err := store.Restart(ctx, other.ID, nil, s.Worker, s.Environ, s.JobTimeout)
			return other.ID, true, err
		}
	}
	files := map[string][]byte{
		videoFile:        encode(videoTask{Out: repo.Name(order.out)}),
		videoRequestFile: request,
		resultFile:       encode(result{}),
	}
	record, attached, err = store.Start(ctx, record, files, s.Worker, s.Environ, s.MaxJobs)
	return record.ID, attached, err
}

// ResumeVideo restarts a job that stopped after it had submitted its video, and returns
// the job's id. The video is saved at m.Out, if that is set. Nothing is paid for again.
func (m Media) ResumeVideo(ctx context.Context, s Settings, job string) (id string, err error) {
	store := s.store()
	if id, err = resolveID(store, job); err != nil {
		return "", err
	}
	record, err := store.Look(id)
	if err != nil {
		return "", err
	}
	task, hasStopped := videoTaskOf(store, id), record.State != Running && record.State != Done
	switch {
	case record.Kind != kindVideo || hasStopped && task.RequestID == "":
		return "", model.Fail(model.CodeInvalidInput,
			"That job has no video at xAI to fetch. Give another id, or ask for a new video.")
	case !hasStopped && m.Out != "":
		return "", model.Fail(model.CodeInvalidInput,
			"That job is "+record.State+", so its file cannot be changed. Leave the file out.")
	case !hasStopped:
		return id, nil
	}
	files := map[string][]byte{}
	if m.Out != "" {
		out, err := checkMediaOutput(m.Out)
		if err != nil {
			return "", err
		}
		task.Out = repo.Name(out)
		files[videoFile] = encode(task)
	}
	return id, store.Restart(ctx, id, files, s.Worker, s.Environ, s.JobTimeout)
}

// workOnVideo is Work for a video.
func (s Settings) workOnVideo(ctx context.Context, record jobs.Record) error {
	saved, failure := s.makeVideo(ctx, &record.Job)
	record.State, record.Error = Done, failure
	record.ElapsedMS = time.Since(record.Started).Milliseconds()
	if failure != nil {
		record.State = jobs.Failed
	}
	if err := s.store().WriteJSON(record.ID, resultFile, saved); err != nil {
		return err
	}
	// The saved file is the result, so a later command must not attach to this job.
	s.store().MarkCollected(record.ID)
	return s.store().Save(record)
}

func (s Settings) makeVideo(ctx context.Context, job *Job) (result, *model.Error) {
	store := s.store()
	task := videoTaskOf(store, job.ID)
	if task.Out == "" {
		return result{}, jobs.ErrDamaged
	}
	backend, err := s.openMedia()
	if err != nil {
		return result{}, asFailure(err)
	}
	defer backend.Close()
	if task.RequestID == "" {
		var failure *model.Error
		if task.RequestID, failure = submitVideo(ctx, backend, store, job.ID); failure != nil {
			s.recordMedia(kindVideo, job.Model, nil, failure)
			return result{}, failure
		}
		// Carry on even if the id cannot be stored: this worker is then the only way to
		// the video.
		store.WriteDurably(job.ID, videoFile, task)
	}
	video, failure := backend.AwaitVideo(ctx, task.RequestID)
	if failure != nil {
		failure.Spent = true // the video is billed, even if it was only a poll that failed
	}
	var warnings []string
	if !task.IsRecorded {
		warnings = s.recordMedia(kindVideo, job.Model, video.CostUSD, failure)
	}
	task.IsLost, task.IsRecorded = video.IsLost, true
	store.WriteJSON(job.ID, videoFile, task) // a failure must not lose the video
	job.Rounds, job.CostUSD = 1, cmp.Or(video.CostUSD, job.CostUSD)
	if failure != nil {
		return result{Warnings: warnings}, failure
	}
	saved, failure := saveMedia(video.Data, string(task.Out), s.StateDir)
	saved.Warnings = append(saved.Warnings, warnings...)
	return saved, failure
}

// submitVideo deletes the stored request and then sends it, so that no other worker can
// send it again. The call is not cancelled with ctx, because a call that is cut off may
// be billed without returning an id.
func submitVideo(
	ctx context.Context, backend *xai.Backend, store jobs.Store, id string,
) (string, *model.Error) {
	var request xai.MediaRequest
	if store.ReadJSON(id, videoRequestFile, &request) != nil ||
		os.Remove(store.Path(id, videoRequestFile)) != nil {
		return "", jobs.ErrDamaged
	} else if ctx.Err() != nil {
		return "", model.InterruptedEarly(ctx)
	}
	ctx, cancel := withAPILimit(context.WithoutCancel(ctx))
	defer cancel()
	return backend.SubmitVideo(ctx, request)
}

// videoFailure returns a job's error. If the job's video may still be at xAI, the error
// says how to fetch it.
func videoFailure(store jobs.Store, job Job) *model.Error {
	if job.Kind != kindVideo || job.Error == nil || !videoTaskOf(store, job.ID).isFetchable() {
		return job.Error
	}
	cause := job.Error.Message
	// The usual messages for these codes say to start again, which would pay twice.
	switch job.Error.Code {
	case model.CodeWorkerDied:
		cause = "The job's worker was stopped."
	case model.CodeTimeout:
		cause = "The video did not come within the limit set by GROK_MCP_JOB_TIMEOUT_MS."
	}
	return model.FailSpent(job.Error.Code,
		cause+" To fetch the video without paying again, run `codex-grok-mcp media video --resume "+job.ID+"`.")
}

// refuseToCancelVideo fails for a running video job. Stopping its worker would save no
// money, and could lose the request id.
func refuseToCancelVideo(store jobs.Store, id string) error {
	if r, err := store.Look(id); err != nil || r.Kind != kindVideo || r.State != Running {
		return nil
	}
	return model.Fail(model.CodeInvalidInput,
		"A video cannot be cancelled: xAI goes on making it, "+
			"and it is billed even if nobody waits. "+
			"Job "+id+" goes on, and will save it to "+
			showPath(string(videoTaskOf(store, id).Out))+".")
}

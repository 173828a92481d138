package ask

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/xai"
)

// A video is billed once xAI has accepted it, whatever we do next. So its job
// submits it once, stores the request id, and only then polls. A job gets another
// worker only if it has that id, and a worker that finds the id submits nothing.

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

// videoTaskOf is empty for a job of another kind.
func videoTaskOf(store jobs.Store, id string) (t videoTask) {
	store.ReadJSON(id, videoFile, &t)
	return t
}

// isFetchable reports whether xAI accepted the video, and may still have it.
func (t videoTask) isFetchable() bool { return t.RequestID != "" && !t.IsLost }

// StartVideo starts a video's job. If an earlier job has asked for the same video
// and has yet to save it, attached is true, and that job is taken up instead.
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
		Key:     fmt.Sprintf("%x", sha256.Sum256(append([]byte(order.out+"\x00"), request...))),
		TempDir: s.TempDir, Deadline: time.Now().UTC().Add(s.JobTimeout),
	}
	for _, other := range store.List() {
		if other.Key == record.Key && other.State != Done && videoTaskOf(store, other.ID).isFetchable() {
			return other.ID, true, store.Restart(ctx, other.ID, nil, s.Worker, s.Environ, s.JobTimeout)
		}
	}
	files := map[string][]byte{
		videoFile: encode(videoTask{Out: repo.Name(order.out)}), videoRequestFile: request, resultFile: encode(result{}),
	}
	record, attached, err = store.Start(ctx, record, files, s.Worker, s.Environ, s.MaxJobs)
	return record.ID, attached, err
}

// ResumeVideo has a job fetch the video that it submitted, and returns the job's
// id. The video goes to m.Out, if that is set. Nothing is paid for again.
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
		return "", model.Fail(model.CodeInvalidInput, "That job has no video at xAI to fetch. Give another id, or ask for a new video.")
	case !hasStopped && m.Out != "":
		return "", model.Fail(model.CodeInvalidInput, "That job is "+record.State+", so its file cannot be changed. Leave the file out.")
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
	record.State, record.Error, record.ElapsedMS = Done, failure, time.Since(record.Started).Milliseconds()
	if failure != nil {
		record.State = jobs.Failed
	}
	if err := s.store().WriteJSON(record.ID, resultFile, saved); err != nil {
		return err
	}
	s.store().MarkCollected(record.ID) // the file is the result, so no later command may attach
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
		// If the id cannot be stored, going on is the one way left to get the video.
		store.WriteDurably(job.ID, videoFile, task)
	}
	video, failure := backend.AwaitVideo(ctx, task.RequestID)
	if failure != nil {
		failure.Spent = true // even if only a poll was refused
	}
	var warnings []string
	if !task.IsRecorded {
		warnings = s.recordMedia(kindVideo, job.Model, video.CostUSD, failure)
	}
	task.IsLost, task.IsRecorded = video.IsLost, true
	store.WriteJSON(job.ID, videoFile, task) // the video matters more than these two marks
	job.Rounds, job.CostUSD = 1, cmp.Or(video.CostUSD, job.CostUSD)
	if failure != nil {
		return result{Warnings: warnings}, failure
	}
	saved, failure := saveMedia(video.Data, string(task.Out), s.StateDir)
	saved.Warnings = append(saved.Warnings, warnings...)
	return saved, failure
}

// submitVideo deletes the request before it sends it, so that no worker can send
// it again. It outlasts ctx: a call that is cut off may be billed, and gives no id.
func submitVideo(ctx context.Context, backend *xai.Backend, store jobs.Store, id string) (string, *model.Error) {
	var request xai.MediaRequest
	if store.ReadJSON(id, videoRequestFile, &request) != nil || os.Remove(store.Path(id, videoRequestFile)) != nil {
		return "", jobs.ErrDamaged
	} else if ctx.Err() != nil {
		return "", model.InterruptedEarly(ctx)
	}
	ctx, cancel := withMediaCallLimit(context.WithoutCancel(ctx))
	defer cancel()
	return backend.SubmitVideo(ctx, request)
}

// videoFailure is a job's error, with the way to a video that may still be at xAI.
func videoFailure(store jobs.Store, job Job) *model.Error {
	if job.Kind != kindVideo || job.Error == nil || !videoTaskOf(store, job.ID).isFetchable() {
		return job.Error
	}
	cause := job.Error.Message
	switch job.Error.Code { // their usual messages say to start again, which would pay twice
	case model.CodeWorkerDied:
		cause = "The job's worker was stopped."
	case model.CodeTimeout:
		cause = "The video did not come within the limit set by GROK_MCP_JOB_TIMEOUT_MS."
	}
	return model.FailSpent(job.Error.Code, cause+" To fetch the video without paying again, run `codex-grok-mcp media video --resume "+job.ID+"`.")
}

// refuseToCancelVideo keeps a video's worker running, since stopping it would save
// nothing and could lose the request id.
func refuseToCancelVideo(store jobs.Store, id string) error {
	if r, err := store.Look(id); err != nil || r.Kind != kindVideo || r.State != Running {
		return nil
	}
	return model.Fail(model.CodeInvalidInput, "A video cannot be cancelled: xAI goes on making it, and it is billed even if nobody waits. "+
		"Job "+id+" goes on, and will save it to "+showPath(string(videoTaskOf(store, id).Out))+".")
}

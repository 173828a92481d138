package jobs

import (
	"context"
	"os"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// A resumable job waits for a service, and needs no process meanwhile. Its
// worker may exit with the job still running, and whoever wants news starts
// another. Each holds the job's lock, so no two ever run at once.
//
// Only the first worker may hand work to the service, and it writes CheckpointFile
// before it does. If it dies without that file, the job fails and is never resumed,
// so that looking at a job cannot spend money.

// CheckpointFile holds what a later worker needs to resume a job.
const CheckpointFile = "checkpoint.json"

const (
	// resumableVersion is the Record.Version of a resumable job. An older program
	// refuses that version, instead of recording the job as dead.
	resumableVersion = 3
	// uncollectedRetention is how long a resumable job is kept if it never ends.
	uncollectedRetention = 30 * 24 * time.Hour
)

// Age returns the time since a job started. A resumable job may have waited for days,
// so once it has ended its age counts from its end.
func (r Record) Age() time.Duration {
	if r.Resumable && r.State != Running {
		return time.Since(r.Started) - time.Duration(r.ElapsedMS)*time.Millisecond
	}
	return time.Since(r.Started)
}

func (r Record) expired() bool {
	if r.Resumable && r.State == Running {
		return r.Age() > uncollectedRetention
	}
	return r.Age() > retention
}

// HasCheckpoint reports whether a job may have handed work to the service.
func (s Store) HasCheckpoint(id string) bool {
	_, err := os.Stat(s.Path(id, CheckpointFile))
	return !os.IsNotExist(err)
}

func (s Store) canResume(r Record) bool { return r.Resumable && s.HasCheckpoint(r.ID) }

// recordUnsent ends a resumable job whose first worker died before its checkpoint.
func (s Store) recordUnsent(r Record) Record {
	r.State, r.Error = Failed, model.Fail(model.CodeWorkerDied,
		"The job's worker died before it could submit the job, and nothing was sent. "+
			"Start it again.")
	s.Save(r) // if this fails, the next look reaches the same verdict
	return r
}

// AwaitWorker returns once a job has no worker, or ctx ends.
func (s Store) AwaitWorker(ctx context.Context, id string) {
	for s.hasWorker(id) && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
}

// Resume runs another worker for a resumable job, and waits for it to exit. The worker
// is this program, run with workerCommand in this process's environment. If ctx ends
// first, the worker keeps running. A job that has ended is left alone.
func (s Store) Resume(ctx context.Context, id, workerCommand string) error {
	lock, err := Lock(ctx, s.Path(id, lockFile))
	if err != nil {
		return err
	}
	defer lock.Close()
	if r := s.read(id, time.Now()); r.State != Running || !r.Resumable {
		return nil // the worker that had the lock has ended the job
	} else if !s.HasCheckpoint(id) {
		s.recordUnsent(r)
		return nil
	}
	failed := model.Fail(model.CodeWorkerDied,
		"The job's worker could not run to its end. Run `codex-grok-mcp doctor`.")
	program, err := os.Executable()
	if err != nil {
		return failed
	}
	cmd := workerCmd(id, lock, []string{program, workerCommand}, nil)
	exited := make(chan error, 1)
	if cmd.Start() != nil {
		return failed
	}
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		if err != nil {
			return failed
		}
		return nil
	case <-ctx.Done():
		return model.InterruptedEarly(ctx)
	}
}

// WriteDurably is WriteJSON for a file that must still be there after a power cut.
func (s Store) WriteDurably(id, name string, value any) error {
	if err := s.WriteJSON(id, name, value); err != nil {
		return err
	}
	dir, err := os.Open(s.Path(id, ""))
	if err != nil {
		return unwritable(err)
	}
	defer dir.Close()
	return unwritable(dir.Sync())
}

package jobs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
)

const (
	pollInterval = 25 * time.Millisecond
	// cancelGrace is how long a worker gets to react to a cancellation or a probe.
	cancelGrace = 5 * time.Second
	// attachWindow is how long an unread result is offered to a repeat of its job.
	attachWindow = 15 * time.Minute
	// lockDescriptor is the file descriptor on which a worker inherits its job's lock.
	lockDescriptor = 3
	// stagingDir is the name of a new job's directory until all of its files are written.
	stagingDir = ".new"
)

// Start stores a new job with its files, and runs the command worker with the job's id
// as one more argument. It refuses if limit jobs are running, not counting resumable
// ones. If an identical job is running or has just ended unread, Start returns that job
// instead, and attached is true.
func (s Store) Start(
	ctx context.Context, r Record, files map[string][]byte, worker, environ []string, limit int,
) (_ Record, attached bool, err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return r, false, unwritable(err)
	}
	// Hold the start lock, so that no other job can start between these checks and create.
	startLock, err := Lock(ctx, filepath.Join(s.Dir, startLockFile))
	if err != nil {
		return r, false, err
	}
	defer startLock.Close()
	running := 0
	for _, other := range s.List() {
		if s.isDuplicate(other, r) {
			return other, true, nil
		} else if other.State == Running && !other.Resumable {
			running++
		}
	}
	if running >= limit && !r.Resumable {
		return r, false, model.Fail(model.CodeBusy, fmt.Sprintf(
			"The limit of %d jobs at once is reached, and nothing was sent. "+
				"Wait for one, cancel one, or raise GROK_MCP_MAX_JOBS.",
			limit))
	}

	if ctx.Err() != nil {
		return r, false, model.InterruptedEarly(ctx)
	}
	r.Version, r.ID, r.State, r.Started = formatVersion, newID(), Running, time.Now().UTC()
	if r.Resumable {
		r.Version, r.Deadline = resumableVersion, time.Time{}
	}
	lock, err := s.create(ctx, r, files)
	if err != nil {
		return r, false, err
	}
	defer lock.Close()
	if err = spawn(r.ID, lock, worker, environ); err != nil {
		os.RemoveAll(s.Path(r.ID, ""))
	}
	return r, false, err
}

// workerCmd returns the command for a job's worker. The worker inherits the job's lock,
// and gets a session of its own so that it survives its parent's terminal.
func workerCmd(id string, lock *os.File, worker, environ []string) *exec.Cmd {
	cmd := exec.Command(worker[0], append(worker[1:], id)...)
	cmd.Env = environ
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// spawn starts a job's worker in the background, and writes its pid in the lock file.
func spawn(id string, lock *os.File, worker, environ []string) error {
	cmd := workerCmd(id, lock, worker, environ)
	if cmd.Start() != nil {
		return model.Fail(model.CodeWorkerDied,
			"No worker could be started, and nothing was sent. "+
				"If this program was moved or upgraded, open a new task.")
	}
	lock.WriteString(strconv.Itoa(cmd.Process.Pid))
	go cmd.Wait()
	return nil
}

// create builds a job in stagingDir and renames it into place, and returns its lock.
// The job is complete and locked when it appears, so it never looks dead.
func (s Store) create(ctx context.Context, r Record, files map[string][]byte) (*os.File, error) {
	os.RemoveAll(s.Path(stagingDir, ""))
	defer os.RemoveAll(s.Path(stagingDir, ""))
	if err := os.Mkdir(s.Path(stagingDir, ""), 0o700); err != nil {
		return nil, unwritable(err)
	}
	if err := s.WriteFiles(stagingDir, files); err != nil {
		return nil, err
	}
	if err := s.WriteJSON(stagingDir, recordFile, r); err != nil {
		return nil, err
	}
	lock, err := Lock(ctx, s.Path(stagingDir, lockFile))
	if err != nil {
		return nil, err
	}
	if err := os.Rename(s.Path(stagingDir, ""), s.Path(r.ID, "")); err != nil {
		lock.Close()
		return nil, unwritable(err)
	}
	return lock, nil
}

// Lock opens or creates a file, and waits for an exclusive lock on it until ctx ends.
// Closing the file releases the lock. Lock polls, because a blocking flock cannot be
// interrupted.
func Lock(ctx context.Context, path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, unwritable(err)
	}
	for {
		switch err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return f, nil
		case err != unix.EWOULDBLOCK:
			f.Close()
			return nil, unwritable(&os.PathError{Err: err})
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			f.Close()
			return nil, model.InterruptedEarly(ctx)
		}
	}
}

// hasWorker reports whether a job's lock is held. It tests with a shared lock, so that
// two callers do not mistake each other for the worker.
func (s Store) hasWorker(id string) bool {
	f, err := os.Open(s.Path(id, lockFile))
	if err != nil {
		return !os.IsNotExist(err)
	}
	defer f.Close()
	return unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

func (s Store) mark(id, name string) error { return os.WriteFile(s.Path(id, name), nil, 0o600) }

func (s Store) marked(id, name string) bool {
	_, err := os.Stat(s.Path(id, name))
	return err == nil
}

// CancelRequested reports whether somebody has asked a job to stop.
func (s Store) CancelRequested(id string) bool { return s.marked(id, cancelFile) }

// MarkCollected notes that a job's result has been read, so Start no longer attaches to it.
func (s Store) MarkCollected(id string) { s.mark(id, collectedFile) }

// isDuplicate reports whether the existing job other can stand in for the new job r. It
// must have the same key, and be running or have just ended with its result unread.
func (s Store) isDuplicate(other, r Record) bool {
	if other.Key != r.Key {
		return false
	}
	if other.State == Running {
		return !s.CancelRequested(other.ID) && !s.marked(other.ID, hungFile)
	}
	ended := other.Started.Add(time.Duration(other.ElapsedMS) * time.Millisecond)
	isUnread := other.State == Done && !s.marked(other.ID, collectedFile)
	return isUnread && time.Since(ended) < attachWindow
}

// responds reports whether a job's worker deletes a probe, or ends, in good
// time. The clock alone cannot tell a hung worker from one on a laptop that has
// just woken: the worker's own timers do not run during sleep.
func (s Store) responds(id string) bool {
	if s.marked(id, hungFile) || s.mark(id, probeFile) != nil {
		return false
	}
	// Another process may create the probe again at once. Keep this one open, and watch
	// its link count instead of its name.
	probe, err := os.Open(s.Path(id, probeFile))
	if err != nil {
		return true
	}
	defer probe.Close()
	for began := time.Now(); time.Since(began) < cancelGrace; time.Sleep(pollInterval) {
		var status unix.Stat_t
		if unix.Fstat(int(probe.Fd()), &status) != nil || status.Nlink == 0 || !s.hasWorker(id) {
			return true
		}
	}
	return false
}

// kill sends SIGKILL to a job's worker. It does so only while the job's lock is held,
// since the recorded pid cannot have been reused by then.
func (s Store) kill(id string) {
	recorded, _ := os.ReadFile(s.Path(id, lockFile))
	if pid, _ := strconv.Atoi(string(recorded)); pid > 1 && s.hasWorker(id) {
		unix.Kill(pid, unix.SIGKILL)
	}
}

// Adopt is a worker's first step. It checks that the worker inherited the job's lock,
// and returns the job's record with a context that ends with ctx or when the job is
// cancelled. A goroutine answers probes until a little after the time limit, so a
// worker that is still running after that is treated as hung.
func (s Store) Adopt(
	ctx context.Context, id string, limit time.Duration,
) (context.Context, Record, error) {
	var inherited, own unix.Stat_t
	err := cmp.Or(unix.Fstat(lockDescriptor, &inherited), unix.Stat(s.Path(id, lockFile), &own))
	if err != nil || inherited.Ino != own.Ino {
		return ctx, Record{}, model.Fail(model.CodeInvalidInput,
			"Only this program starts its workers.")
	}
	// If the Grok CLI inherited the lock, a dead worker would look alive.
	unix.CloseOnExec(lockDescriptor)
	r := s.read(id, time.Now())
	if r.State != Running {
		return ctx, r, ErrDamaged
	}
	job, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		for began := time.Now(); !s.CancelRequested(id); {
			if time.Since(began) < limit+cancelGrace {
				os.Remove(s.Path(id, probeFile))
			}
			if ctx.Err() != nil { // a signal, as at shutdown, which is not a cancellation
				stop(model.Fail(model.CodeWorkerDied,
					"The job's worker was stopped by a signal. Start the job again."))
				return
			}
			time.Sleep(4 * pollInterval)
		}
		stop(nil)
	}()
	return job, r, nil
}

// Wait returns a job's record once the job has ended, or as it stands when ctx ends.
func (s Store) Wait(ctx context.Context, id string) (Record, error) {
	for tick := time.Tick(pollInterval); ; {
		if r, err := s.Look(id); err != nil || r.State != Running || ctx.Err() != nil {
			return r, err
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// Cancel asks a job's worker to stop, kills it if it does not, and returns the job's
// record. A job that has ended is unchanged. A resumable job is only marked, and its
// next worker does the cancelling.
func (s Store) Cancel(id string) (Record, error) {
	r, err := s.Look(id)
	if err != nil || r.State != Running {
		return r, err
	}
	if r.Resumable {
		return r, unwritable(s.mark(id, cancelFile))
	}
	wait := func() {
		ctx, stop := context.WithTimeout(context.Background(), cancelGrace)
		defer stop()
		r, err = s.Wait(ctx, id)
	}
	if s.mark(id, cancelFile) == nil {
		wait()
	}
	if r.State == Running {
		s.kill(id)
		wait()
	}
	return r, err
}

// Restart replaces the given files of a job that failed or was cancelled, and spawns a
// new worker for it. Any other job is left alone. The caller must know that repeating
// the work is safe.
func (s Store) Restart(
	ctx context.Context, id string, files map[string][]byte,
	worker, environ []string, limit time.Duration,
) error {
	startLock, err := Lock(ctx, filepath.Join(s.Dir, startLockFile))
	if err != nil {
		return err
	}
	defer startLock.Close()
	r, err := s.Look(id)
	if err != nil || r.State == Running || r.State == Done {
		return err
	}
	lock, err := Lock(ctx, s.Path(id, lockFile))
	if err != nil {
		return err
	}
	defer lock.Close()
	lock.Truncate(0) // the old worker's pid may be another process's by now
	os.Remove(s.Path(id, cancelFile))
	os.Remove(s.Path(id, hungFile))
	if err := s.WriteFiles(id, files); err != nil {
		return err
	}
	r.State, r.Error, r.Deadline = Running, nil, time.Now().UTC().Add(limit)
	if err := s.Save(r); err != nil {
		return err
	}
	return spawn(id, lock, worker, environ)
}

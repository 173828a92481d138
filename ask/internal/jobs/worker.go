package jobs

import (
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
	cancelGrace  = 5 * time.Second
	unclaimedFor = 15 * time.Minute
	// lockDescriptor is where a worker finds the lock that its starter took.
	lockDescriptor = 3
	// stagingDir is a job's directory until its files are all there.
	stagingDir = ".new"
)

// Start records a job with its files and runs worker, with the job's id as one
// more argument. If another job answers it, it returns that instead.
func (s Store) Start(ctx context.Context, r Record, files map[string][]byte, worker, environ []string, limit int) (_ Record, attached bool, err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return r, false, unwritable(err)
	}
	// One starter at a time, so that the two checks below stay true.
	starting, err := Lock(ctx, filepath.Join(s.Dir, "start.lock"))
	if err != nil {
		return r, false, err
	}
	defer starting.Close()
	running := 0
	for _, other := range s.List() {
		if s.answers(other, r) {
			return other, true, nil
		} else if other.State == Running && !other.Resumable {
			running++
		}
	}
	if running >= limit && !r.Resumable {
		return r, false, model.Fail(model.CodeBusy, fmt.Sprintf("The limit of %d jobs at once is reached, and nothing was sent. Wait for one, cancel one, or raise GROK_MCP_MAX_JOBS.", limit))
	}

	if ctx.Err() != nil {
		return r, false, model.InterruptedEarly(ctx)
	}
	r.Version, r.ID, r.State, r.Started = formatVersion, newID(), Running, time.Now().UTC()
	if r.Resumable {
		r.Version, r.Deadline = resumableVersion, time.Time{}
	}
	held, err := s.create(ctx, r, files)
	if err != nil {
		return r, false, err
	}
	defer held.Close()
	if err = spawn(r.ID, held, worker, environ); err != nil {
		os.RemoveAll(s.Path(r.ID, ""))
	}
	return r, false, err
}

// spawn starts a job's worker, and passes it the job's lock.
func spawn(id string, held *os.File, worker, environ []string) error {
	cmd := exec.Command(worker[0], append(worker[1:], id)...)
	cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = environ, []*os.File{held}, &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() != nil {
		return model.Fail(model.CodeWorkerDied, "No worker could be started, and nothing was sent. If this program was moved or upgraded, open a new task.")
	}
	held.WriteString(strconv.Itoa(cmd.Process.Pid))
	go cmd.Wait()
	return nil
}

// create makes a job appear whole and already locked, so that it never looks dead.
func (s Store) create(ctx context.Context, r Record, files map[string][]byte) (*os.File, error) {
	os.RemoveAll(s.Path(stagingDir, ""))
	defer os.RemoveAll(s.Path(stagingDir, ""))
	if err := os.Mkdir(s.Path(stagingDir, ""), 0o700); err != nil {
		return nil, unwritable(err)
	}
	for name, data := range files {
		if err := s.Write(stagingDir, name, data); err != nil {
			return nil, err
		}
	}
	if err := s.WriteJSON(stagingDir, recordFile, r); err != nil {
		return nil, err
	}
	held, err := Lock(ctx, s.Path(stagingDir, lockFile))
	if err != nil {
		return nil, err
	}
	if err := os.Rename(s.Path(stagingDir, ""), s.Path(r.ID, "")); err != nil {
		held.Close()
		return nil, unwritable(err)
	}
	return held, nil
}

// Lock waits for a file's lock until ctx ends. It polls, because a blocking
// flock cannot be interrupted.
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

// alive takes a shared lock, so that two lookers do not mistake each other for
// the worker.
func (s Store) alive(id string) bool {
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

func (s Store) cancelled(id string) bool { return s.marked(id, cancelFile) }

// Collected notes that somebody has had a job's result.
func (s Store) Collected(id string) { s.mark(id, collectedFile) }

// answers reports whether other will do in place of r: it is the same job, and
// is running, or has just ended with nobody there to take its result.
func (s Store) answers(other, r Record) bool {
	if other.Key != r.Key {
		return false
	}
	if other.State == Running {
		return !s.cancelled(other.ID) && !s.marked(other.ID, hungFile)
	}
	ended := other.Started.Add(time.Duration(other.ElapsedMS) * time.Millisecond)
	return other.State == Done && !s.marked(other.ID, collectedFile) && time.Since(ended) < unclaimedFor
}

// responds reports whether a job's worker deletes a probe, or ends, in good
// time. The clock alone cannot tell a hung worker from one on a laptop that has
// just woken: the worker's own timers do not run during sleep.
func (s Store) responds(id string) bool {
	if s.marked(id, hungFile) || s.mark(id, probeFile) != nil {
		return false
	}
	// Another looker may put the probe back at once, so a new one counts as gone.
	probe, err := os.Open(s.Path(id, probeFile))
	if err != nil {
		return true
	}
	defer probe.Close()
	for began := time.Now(); time.Since(began) < cancelGrace; time.Sleep(pollInterval) {
		var status unix.Stat_t
		if unix.Fstat(int(probe.Fd()), &status) != nil || status.Nlink == 0 || !s.alive(id) {
			return true
		}
	}
	return false
}

// kill is safe while the lock is held, since the pid in it cannot have been reused.
func (s Store) kill(id string) {
	recorded, _ := os.ReadFile(s.Path(id, lockFile))
	if pid, _ := strconv.Atoi(string(recorded)); pid > 1 && s.alive(id) {
		unix.Kill(pid, unix.SIGKILL)
	}
}

// Adopt is a worker's first step. The context that it returns ends with ctx, or
// when the job is cancelled. The worker answers probes until a little after its
// time limit; if it is still there after that, it has hung.
func (s Store) Adopt(ctx context.Context, id string, limit time.Duration) (context.Context, Record, error) {
	var inherited, own unix.Stat_t
	if unix.Fstat(lockDescriptor, &inherited) != nil || unix.Stat(s.Path(id, lockFile), &own) != nil || inherited.Ino != own.Ino {
		return ctx, Record{}, model.Fail(model.CodeInvalidInput, "Only this program starts its workers.")
	}
	// Were Grok to inherit the lock, a dead worker would look alive.
	unix.CloseOnExec(lockDescriptor)
	r := s.read(id, time.Now())
	if r.State != Running {
		return ctx, r, ErrDamaged
	}
	job, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		for began := time.Now(); !s.cancelled(id); {
			if time.Since(began) < limit+cancelGrace {
				os.Remove(s.Path(id, probeFile))
			}
			if ctx.Err() != nil { // as at a shutdown: nobody cancelled the job
				stop(model.Fail(model.CodeWorkerDied, "The job's worker was stopped by a signal. Start the job again."))
				return
			}
			time.Sleep(4 * pollInterval)
		}
		stop(nil)
	}()
	return job, r, nil
}

// Wait returns a job once it has ended, or as it is when ctx does.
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

// Cancel stops a job and returns it. One that has ended stays as it is. A
// resumable one is only marked, for its next worker to stop.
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

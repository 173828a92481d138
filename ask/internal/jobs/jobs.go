// Package jobs runs work that outlives the process that asked for it. There is no
// daemon: each job is a directory and a detached worker process.
//
//  1. [Store.Start] builds the directory, locks a file in it, and spawns the worker,
//     which inherits the lock.
//  2. The worker calls [Store.Adopt], does the work, and ends the job with [Store.Save].
//  3. Any process may call [Store.Look], [Store.Wait] or [Store.Cancel].
//
// The kernel releases the lock however the worker dies. So a job that says "running"
// while its lock is free is dead, and the next Look records that. The exception is a
// resumable job, which resume.go describes.
//
// While the lock is held, only the worker writes the job's record. Other processes
// signal it with empty marker files. Write replaces a file atomically, so readers need
// no lock.
//
// The package knows nothing of the kinds of job. The labels in a [Job], and the
// caller's files in its directory, are stored and never interpreted.
package jobs

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

const (
	// formatVersion is the Record.Version of a new job. Older versions can still be read.
	formatVersion = 2
	retention     = 7 * 24 * time.Hour

	idPrefix = "job-"
	idLength = len(idPrefix) + 12
)

// startLockFile, in the store's directory, lets one process at a time start a job.
const startLockFile = "start.lock"

// The files in a job's directory that belong to this package.
const (
	recordFile = "job.json"
	lockFile   = "worker.lock" // holds the worker's pid

	// Empty marker files.
	cancelFile    = "cancel"    // somebody has asked the job to stop
	hungFile      = "hung"      // the worker was killed for hanging
	collectedFile = "collected" // somebody has read the result
	probeFile     = "probe"     // a worker that is not hung deletes it at once
)

// The states of a job. It starts as Running and moves to one of the others, which only
// Restart can undo.
const (
	Running   = "running"
	Done      = "done"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// A Job describes a job without its result.
type Job struct {
	ID      string    `json:"job_id,omitzero"`
	Kind    string    `json:"kind"`
	State   string    `json:"state"`
	Started time.Time `json:"started,omitzero"`

	Repository string `json:"repository,omitzero"`
	Scope      string `json:"scope,omitzero"`
	Base       string `json:"base,omitzero"`

	// Model is the model that was asked for, and after the first round the one that answered.
	Model         string       `json:"model,omitzero"`
	Effort        string       `json:"effort,omitzero"`
	Rounds        int          `json:"rounds"`
	ElapsedMS     int64        `json:"elapsed_ms,omitzero"`
	Usage         *model.Usage `json:"usage,omitzero"`
	CostUSD       *float64     `json:"cost_usd,omitzero"`
	UsageBoundary string       `json:"usage_boundary,omitzero"`

	Error *model.Error `json:"error,omitzero"`
}

// A Record is the stored form of a Job. Its Version covers every file in the job's directory.
type Record struct {
	Version int `json:"version"`
	Job
	// Key is equal for two jobs only if they would send the same text.
	Key string `json:"key"`
	// TempDir is where the worker's Grok CLI runs.
	TempDir string `json:"temp_dir"`
	// Deadline is when the worker's time limit ends, unless the machine sleeps first.
	// After it, Look probes the worker to see whether it has hung.
	Deadline time.Time `json:"deadline,omitzero"`
	// Resumable is true if the job can be running while it has no worker.
	Resumable bool `json:"resumable,omitzero"`
}

func (r Record) overdue() bool {
	return !r.Deadline.IsZero() && time.Since(r.Deadline) > cancelGrace
}

// A Store holds the jobs of one user. All of that user's processes share it.
type Store struct {
	Dir string
	// Sweep ends whatever a dead worker left running in its TempDir.
	Sweep func(tempDir string)
}

func newID() string { return (idPrefix + strings.ToLower(rand.Text()))[:idLength] }

func validID(id string) bool {
	rest, ok := strings.CutPrefix(id, idPrefix)
	return ok && len(id) == idLength && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// Path returns the path of a job's file, or of its directory if name is empty.
func (s Store) Path(id, name string) string { return filepath.Join(s.Dir, id, name) }

// Write atomically replaces one of a job's files.
func (s Store) Write(id, name string, data []byte) error {
	return unwritable(Replace(s.Path(id, name), data))
}

// WriteFiles calls Write for each of files, which are keyed by name, until one fails.
func (s Store) WriteFiles(id string, files map[string][]byte) error {
	for name, data := range files {
		if err := s.Write(id, name, data); err != nil {
			return err
		}
	}
	return nil
}

// Replace writes a private file atomically: a reader sees the old content or the new.
func Replace(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// WriteJSON is Write for a value that is stored as JSON.
func (s Store) WriteJSON(id, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Write(id, name, data)
}

// ErrDamaged reports that one of a job's files is missing or cannot be decoded.
var ErrDamaged = model.Fail(model.CodeJobDamaged,
	"The job's record is damaged. Other jobs are not affected; start this one again.")

// ReadJSON decodes one of a job's files into value. Its only error is ErrDamaged.
func (s Store) ReadJSON(id, name string, value any) error {
	data, err := os.ReadFile(s.Path(id, name))
	if err != nil || json.Unmarshal(data, value) != nil {
		return ErrDamaged
	}
	return nil
}

// Save stores a job's record.
func (s Store) Save(r Record) error { return s.WriteJSON(r.ID, recordFile, r) }

// unwritable turns a file system error into one for the user. It passes nil through.
func unwritable(err error) error {
	if err == nil {
		return nil
	}
	cause := "an unknown cause"
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		cause = failure.Err.Error()
	}
	return model.Fail(model.CodeStateUnwritable,
		"The job's record cannot be written ("+cause+"). Check the disk and the state directory.")
}

// read returns a job's stored record. If that is unusable, it returns the record of a
// failed job that started at modified, so that one damaged job cannot break a listing.
func (s Store) read(id string, modified time.Time) Record {
	var r Record
	err := s.ReadJSON(id, recordFile, &r)
	failed := func(why *model.Error) Record {
		return Record{Job: Job{ID: id, State: Failed, Started: modified, Error: why}}
	}
	isKnownState := slices.Contains([]string{Running, Done, Failed, Cancelled}, r.State)
	switch {
	case r.Version > resumableVersion:
		return failed(model.Fail(model.CodeUpgradeRequired,
			"The job was written by a newer version of this program. Open a new task."))
	case err != nil, r.ID != id, !isKnownState:
		return failed(ErrDamaged)
	}
	return r
}

var errNotFound = model.Fail(model.CodeJobNotFound,
	"There is no such job; records are kept for 7 days. List the jobs for their ids.")

// Look returns a job's record as it is now. It also does a daemon's housekeeping: it
// kills a hung worker, records the death of a dead one, and deletes an expired job.
func (s Store) Look(id string) (Record, error) {
	info, err := os.Stat(s.Path(id, ""))
	if !validID(id) || err != nil {
		return Record{}, errNotFound
	}
	// Test the lock before reading the record. In the other order, a worker that
	// finished in between would be recorded as dead.
	hadWorker := s.hasWorker(id)
	r := s.read(id, info.ModTime())
	if r.State == Running && hadWorker && r.overdue() && !s.responds(id) {
		s.mark(id, hungFile)
		s.kill(id) // a later Look records the death
	} else if r.State == Running && !hadWorker && !s.canResume(r) {
		if !s.hasWorker(id) { // Restart may have started a worker since the first test
			r = s.recordDeath(r)
		}
	}
	if r.expired() && !hadWorker {
		os.RemoveAll(s.Path(id, ""))
		return Record{}, errNotFound
	}
	return r, nil
}

// recordDeath ends a job whose worker died without a result. The marker files say why.
func (s Store) recordDeath(r Record) Record {
	if r.Resumable {
		return s.recordUnsent(r)
	}
	s.Sweep(r.TempDir)
	r.State, r.Error = Failed, model.FailSpent(model.CodeWorkerDied,
		"The job's worker died before it could record a result. "+
			"Start it again; if this program was just upgraded, open a new task first.")
	if s.marked(r.ID, hungFile) {
		r.Error = model.FailSpent(model.CodeTimeout,
			"The job's worker hung past the limit set by GROK_MCP_JOB_TIMEOUT_MS, "+
				"and was killed. Start it again.")
	}
	if s.CancelRequested(r.ID) {
		r.State, r.Error = Cancelled, model.FailSpent(model.CodeCancelled, "The run was cancelled.")
	}
	s.Save(r) // if this fails, the next Look reaches the same verdict
	return r
}

// List returns every job, newest first, and deletes those that have expired.
func (s Store) List() (all []Record) {
	staging := s.Path(stagingDir, "")
	if info, err := os.Stat(staging); err == nil && time.Since(info.ModTime()) > retention {
		os.RemoveAll(staging) // left by a process that was killed in Start
	}
	entries, _ := os.ReadDir(s.Dir) // no directory, no jobs
	for _, entry := range entries {
		if r, err := s.Look(entry.Name()); err == nil {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b Record) int { return b.Started.Compare(a.Started) })
	return all
}

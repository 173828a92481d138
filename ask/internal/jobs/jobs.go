// Package jobs keeps work that outlives whoever asked for it. There is no
// daemon: each job is a directory and a detached worker, which holds a lock in
// that directory for as long as it lives. A job that says "running" while its
// lock is free is dead, and whoever looks next records that. The exception is a
// resumable job, which resume.go describes.
//
// The package knows no kind of job. The labels in a Job, and the other files in
// its directory, are stored for the caller and never interpreted here.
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
	// formatVersion is the one that new jobs have. Older ones are read too.
	formatVersion = 2
	retention     = 7 * 24 * time.Hour

	idPrefix = "job-"
	idLength = len(idPrefix) + 12
)

// The files in a job's directory that this package looks after.
const (
	recordFile = "job.json"
	lockFile   = "worker.lock" // holds the worker's pid

	// Empty marker files.
	cancelFile    = "cancel"    // somebody has asked the job to stop
	hungFile      = "hung"      // the worker was killed for hanging
	collectedFile = "collected" // somebody has read the result
	probeFile     = "probe"     // a worker that is well deletes it at once
)

// The states of a job. Only Running ever changes, except by Restart.
const (
	Running   = "running"
	Done      = "done"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// A Job is what is known of one without reading its result.
type Job struct {
	ID      string    `json:"job_id,omitzero"`
	Kind    string    `json:"kind"`
	State   string    `json:"state"`
	Started time.Time `json:"started,omitzero"`

	Repository string `json:"repository,omitzero"`
	Scope      string `json:"scope,omitzero"`
	Base       string `json:"base,omitzero"`

	Model         string       `json:"model,omitzero"` // once a round has ended, the one that answered
	Effort        string       `json:"effort,omitzero"`
	Rounds        int          `json:"rounds"`
	ElapsedMS     int64        `json:"elapsed_ms,omitzero"`
	Usage         *model.Usage `json:"usage,omitzero"`
	CostUSD       *float64     `json:"cost_usd,omitzero"`
	UsageBoundary string       `json:"usage_boundary,omitzero"`

	Error *model.Error `json:"error,omitzero"`
}

// A Record is a Job as it is stored. Its version covers the whole directory.
type Record struct {
	Version int `json:"version"`
	Job
	// Key is equal for two jobs only if they would send the same text.
	Key string `json:"key"`
	// TempDir is where the worker's Grok CLI runs.
	TempDir string `json:"temp_dir"`
	// Deadline is when the worker's own time limit ends, unless the machine
	// sleeps first. Past it, the worker has to show that it has not hung.
	Deadline time.Time `json:"deadline,omitzero"`
	// Resumable is true if the job goes on without a worker.
	Resumable bool `json:"resumable,omitzero"`
}

func (r Record) overdue() bool { return !r.Deadline.IsZero() && time.Since(r.Deadline) > cancelGrace }

// A Store is the jobs of one user, shared by all of their processes.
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

// Path names a file of a job.
func (s Store) Path(id, name string) string { return filepath.Join(s.Dir, id, name) }

// Write replaces a file of a job.
func (s Store) Write(id, name string, data []byte) error {
	return unwritable(Replace(s.Path(id, name), data))
}

// Replace writes a private file, so that readers see all of it or none.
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

// WriteJSON is Write for a value.
func (s Store) WriteJSON(id, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Write(id, name, data)
}

// ErrDamaged is a file of a job that cannot be read.
var ErrDamaged = model.Fail(model.CodeJobDamaged, "The job's record is damaged. Other jobs are not affected; start this one again.")

// ReadJSON reads what WriteJSON wrote.
func (s Store) ReadJSON(id, name string, value any) error {
	if data, err := os.ReadFile(s.Path(id, name)); err != nil || json.Unmarshal(data, value) != nil {
		return ErrDamaged
	}
	return nil
}

// Save stores a record.
func (s Store) Save(r Record) error { return s.WriteJSON(r.ID, recordFile, r) }

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	cause := "an unknown cause"
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		cause = failure.Err.Error()
	}
	return model.Fail(model.CodeStateUnwritable, "The job's record cannot be written ("+cause+"). Check the disk and the state directory.")
}

// read never fails: a record that cannot be used is that of a failed job.
func (s Store) read(id string, modified time.Time) Record {
	var r Record
	err := s.ReadJSON(id, recordFile, &r)
	failed := func(why *model.Error) Record {
		return Record{Job: Job{ID: id, State: Failed, Started: modified, Error: why}}
	}
	switch {
	case r.Version > resumableVersion:
		return failed(model.Fail(model.CodeUpgradeRequired, "The job was written by a newer version of this program. Open a new task."))
	case err != nil, r.ID != id, !slices.Contains([]string{Running, Done, Failed, Cancelled}, r.State):
		return failed(ErrDamaged)
	}
	return r
}

var errNotFound = model.Fail(model.CodeJobNotFound, "There is no such job; records are kept for 7 days. List the jobs for their ids.")

// Look returns a job as it is now, or deletes it if it has expired.
func (s Store) Look(id string) (Record, error) {
	info, err := os.Stat(s.Path(id, ""))
	if !validID(id) || err != nil {
		return Record{}, errNotFound
	}
	// The lock is tested first: a worker writes its last record before it dies.
	alive := s.alive(id)
	r := s.read(id, info.ModTime())
	if r.State == Running && alive && r.overdue() && !s.responds(id) {
		s.mark(id, hungFile)
		s.kill(id) // and a later look records it
	} else if r.State == Running && !alive && !s.canResume(r) && !s.alive(id) { // again, in case of a Restart
		r = s.recordDeath(r)
	}
	if r.expired() && !alive {
		os.RemoveAll(s.Path(id, ""))
		return Record{}, errNotFound
	}
	return r, nil
}

func (s Store) recordDeath(r Record) Record {
	if r.Resumable {
		return s.recordUnsent(r)
	}
	s.Sweep(r.TempDir)
	r.State, r.Error = Failed, model.FailSpent(model.CodeWorkerDied, "The job's worker died before it could record a result. Start it again; if this program was just upgraded, open a new task first.")
	if s.marked(r.ID, hungFile) {
		r.Error = model.FailSpent(model.CodeTimeout, "The job's worker hung past the limit set by GROK_MCP_JOB_TIMEOUT_MS, and was killed. Start it again.")
	}
	if s.cancelled(r.ID) {
		r.State, r.Error = Cancelled, model.FailSpent(model.CodeCancelled, "The run was cancelled.")
	}
	s.Save(r) // if it cannot be, the next look finds the same
	return r
}

// List returns every job, newest first, and deletes those that have expired.
func (s Store) List() (all []Record) {
	if info, err := os.Stat(s.Path(stagingDir, "")); err == nil && time.Since(info.ModTime()) > retention {
		os.RemoveAll(s.Path(stagingDir, "")) // its starter was killed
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

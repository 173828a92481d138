package jobs

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// Restart gives a new worker to a job that failed or was cancelled, after it
// replaces some of the job's files. It leaves any other job as it is. The caller
// must know that the work is safe to take up again.
func (s Store) Restart(ctx context.Context, id string, files map[string][]byte, worker, environ []string, limit time.Duration) error {
	starting, err := Lock(ctx, filepath.Join(s.Dir, "start.lock"))
	if err != nil {
		return err
	}
	defer starting.Close()
	r, err := s.Look(id)
	if err != nil || r.State == Running || r.State == Done {
		return err
	}
	held, err := Lock(ctx, s.Path(id, lockFile))
	if err != nil {
		return err
	}
	defer held.Close()
	held.Truncate(0) // the old worker's pid may be another process's by now
	os.Remove(s.Path(id, cancelFile))
	os.Remove(s.Path(id, hungFile))
	for name, data := range files {
		if err := s.Write(id, name, data); err != nil {
			return err
		}
	}
	r.State, r.Error, r.Deadline = Running, nil, time.Now().UTC().Add(limit)
	if err := s.Save(r); err != nil {
		return err
	}
	return spawn(id, held, worker, environ)
}

package tests

import (
	"os"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// A laptop that sleeps moves the clock past the stored deadline, but not the
// worker's own timers.
func TestHealthyWorkerRunsOnPastItsStoredDeadline(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	release := d.hold(judging("approve"))
	id := d.do("grok_review", inBackground).ID
	d.awaitPrompts(1)
	d.editRecord(id, "deadline", "2020-01-01T00:00:00Z")
	d.look(id).want(t, "running", "")
	if again := d.do("grok_review", inBackground); again.ID != id {
		t.Errorf("job %s was started beside %s", again.ID, id)
	}
	release()
	d.await(id).want(t, "done", "")
}

func TestReviewStopsWaitingForTheStartLock(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	lock, err := os.Open(d.home.WriteFile(jobsDir+"/start.lock", ""))
	harness.Must(t, err)
	defer lock.Close()
	harness.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		// The last step before the lock makes a directory in TMPDIR.
		longAgo := time.Unix(1e9, 0)
		harness.Must(t, os.Chtimes(d.home.Path("tmp"), longAgo, longAgo))
		cmd := d.home.Command(harness.Binary(t, harness.Server), "review")
		harness.Must(t, cmd.Start())
		harness.Eventually(t, "the review to reach the lock", func() bool {
			info, err := os.Stat(d.home.Path("tmp"))
			return err == nil && info.ModTime().After(longAgo)
		})
		harness.Must(t, cmd.Process.Signal(signal))
		if cmd.Wait() == nil {
			t.Errorf("after %v the review succeeded", signal)
		}
	}
	wantExit(t, d.home.Run("jobs"), 0, "There are no jobs.")
}

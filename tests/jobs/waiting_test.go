package jobs

import (
	"os"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// A laptop that sleeps moves the clock past the stored deadline, but not the
// worker's own timers.
func TestHealthyWorkerRunsOnPastItsStoredDeadline(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	release := d.Hold(grokrig.Judging("approve"))
	id := d.Do("grok_review", grokrig.InBackground).ID
	d.AwaitPrompts(1)
	d.EditRecord(id, "deadline", "2020-01-01T00:00:00Z")
	d.Look(id).Want(t, "running", "")
	if again := d.Do("grok_review", grokrig.InBackground); again.ID != id {
		t.Errorf("job %s was started beside %s", again.ID, id)
	}
	release()
	d.Await(id).Want(t, "done", "")
}

func TestReviewStopsWaitingForTheStartLock(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	lock, err := os.Open(d.Home.WriteFile(grokrig.JobsDir+"/start.lock", ""))
	harness.Must(t, err)
	defer lock.Close()
	harness.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		// The last step before the lock makes a directory in TMPDIR.
		longAgo := time.Unix(1e9, 0)
		harness.Must(t, os.Chtimes(d.Home.Path("tmp"), longAgo, longAgo))
		cmd := d.Home.Command(harness.Binary(t, harness.Server), "review")
		harness.Must(t, cmd.Start())
		harness.Eventually(t, "the review to reach the lock", func() bool {
			info, err := os.Stat(d.Home.Path("tmp"))
			return err == nil && info.ModTime().After(longAgo)
		})
		harness.Must(t, cmd.Process.Signal(signal))
		if cmd.Wait() == nil {
			t.Errorf("after %v the review succeeded", signal)
		}
	}
	check.Exit(t, d.Home.Run("jobs"), 0, "There are no jobs.")
}

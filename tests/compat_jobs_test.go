package tests

import (
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// After an upgrade, a server that is still running writes a version 1 job, and
// starts the new program as its worker.
func TestWorkerFinishesAVersion1Job(t *testing.T) {
	t.Parallel()
	const id = "job-qxtweavsw7gq"
	d := newDesk(t, requesting("read", "till.go", ""), judging("approve",
		faultAt("medium", "till.go", 4, "audit(price)"), faultAt("low", "lib/tax.go", 3, "const TaxPercent = 20")))
	files := version1Files(t, "jobs/"+id)
	for name, content := range files {
		d.home.WriteFile(path.Join(jobsDir, id, name), strings.ReplaceAll(content, fixtureHome, d.home.Dir))
	}
	d.editRecord(id, "state", "running")
	d.editRecord(id, "deadline", nil)
	lock, err := os.Open(d.home.Path(jobsDir, id, "worker.lock"))
	harness.Must(t, err)
	defer lock.Close()
	harness.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	worker := d.home.Command(harness.Binary(t, harness.Server), "job-worker", id)
	worker.ExtraFiles = []*os.File{lock}
	wantExit(t, harness.Run(t, worker), 0)

	got := d.look(id).want(t, "done", "")
	if got.Verdict != "approve" || got.Findings[0].Location != "confirmed" || !got.Findings[0].Removed || got.Findings[1].Location != "confirmed" {
		t.Errorf("got %s", got.shown)
	}
	if want := (leftOut{".env", "withheld: looks like a credential", "skipped", "credential"}); got.LeftOut[0] != want {
		t.Errorf("left out %+v", got.LeftOut)
	}
	wantText(t, d.wantPrompts(2)[0].Text, files["sent.txt"])
	// The old server must still be able to read it.
	wantText(t, d.home.ReadFile(path.Join(jobsDir, id, "job.json")), `"version":1`)
	wantText(t, d.home.ReadFile(path.Join(jobsDir, id, "task.json")), `"root":"`+d.repo.Dir+`"`, `"kind":"disk"`, `".env":"`)
}

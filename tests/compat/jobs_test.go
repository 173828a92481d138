package compat

import (
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// After an upgrade, a server that is still running writes a version 1 job, and
// starts the new program as its worker.
func TestWorkerFinishesAVersion1Job(t *testing.T) {
	t.Parallel()
	const id = "job-qxtweavsw7gq"
	d := grokrig.NewDesk(t, grokrig.Requesting("read", "till.go", ""), grokrig.Judging("approve",
		grokrig.FaultAt("medium", "till.go", 4, "audit(price)"), grokrig.FaultAt("low", "lib/tax.go", 3, "const TaxPercent = 20")))
	files := fixture.Version1Files(t, "jobs/"+id)
	for name, content := range files {
		d.Home.WriteFile(path.Join(grokrig.JobsDir, id, name), strings.ReplaceAll(content, fixture.FixtureHome, d.Home.Dir))
	}
	d.EditRecord(id, "state", "running")
	d.EditRecord(id, "deadline", nil)
	lock, err := os.Open(d.Home.Path(grokrig.JobsDir, id, "worker.lock"))
	harness.Must(t, err)
	defer lock.Close()
	harness.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	worker := d.Home.Command(harness.Binary(t, harness.Server), "job-worker", id)
	worker.ExtraFiles = []*os.File{lock}
	check.Exit(t, harness.Run(t, worker), 0)

	got := d.Look(id).Want(t, "done", "")
	if got.Verdict != "approve" || got.Findings[0].Location != "confirmed" || !got.Findings[0].Removed || got.Findings[1].Location != "confirmed" {
		t.Errorf("got %s", got.Shown)
	}
	if want := (grokrig.LeftOut{Path: ".env", Reason: "withheld: looks like a credential", State: "skipped", Code: "credential"}); got.LeftOut[0] != want {
		t.Errorf("left out %+v", got.LeftOut)
	}
	check.Text(t, d.WantPrompts(2)[0].Text, files["sent.txt"])
	// The old server must still be able to read it.
	check.Text(t, d.Home.ReadFile(path.Join(grokrig.JobsDir, id, "job.json")), `"version":1`)
	check.Text(t, d.Home.ReadFile(path.Join(grokrig.JobsDir, id, "task.json")), `"root":"`+d.Repo.Dir+`"`, `"kind":"disk"`, `".env":"`)
}

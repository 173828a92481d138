package jobs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestJobRecordsArePrivate(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Requesting("read", "lib/tax.go", ""), grokrig.Judging("approve"))
	check.Exit(t, harness.Run(t, d.Home.Command("sh", "-c", `umask 0; exec "$0" review`, harness.Binary(t, harness.Server))), 0)
	harness.Must(t, filepath.Walk(d.Home.Path(filepath.Dir(grokrig.JobsDir)), func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Mode().Perm()&0o077 != 0 || filepath.Ext(path) == ".tmp") {
			t.Errorf("found %s, %v", path, info.Mode())
		}
		return err
	}))
	if sent := d.Home.ReadFile(filepath.Join(grokrig.JobsDir, d.Newest(), "sent.txt")); !strings.HasSuffix(d.LastPrompt().WithoutNotes(), sent) || !strings.Contains(sent, "TaxPercent") {
		t.Errorf("the record is not what was sent:\n%s", sent)
	}
	if status := d.Repo.Git("status", "--porcelain", "--ignored"); status != "M till.go" {
		t.Errorf("the repository has %q", status)
	}
}

func TestJobRecordsExpire(t *testing.T) {
	t.Parallel()
	const week = 7 * 24 * time.Hour
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	aged := func(age time.Duration) string {
		id := d.Do("grok_review", nil).ID
		d.EditRecord(id, "started", time.Now().Add(-age))
		return id
	}
	gone := func(id string) func() bool {
		return func() bool {
			d.Call("grok_jobs", nil)
			_, err := os.Stat(d.Home.Path(grokrig.JobsDir, id))
			return os.IsNotExist(err)
		}
	}
	young := aged(week - time.Hour)
	harness.Eventually(t, "a listing to delete the record", gone(aged(week+time.Hour)))
	old := aged(week + time.Hour)
	harness.Eventually(t, "a look to delete the record", func() bool { return d.Call("grok_jobs", harness.Object{"job_id": old}).IsError })
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": old}, "JOB_NOT_FOUND", "7 days")
	d.Look(young).Want(t, "done", "")

	// What a starter leaves if it is killed holds the text too.
	d.Home.WriteFile(grokrig.JobsDir+"/.new/sent.txt", "code")
	harness.Must(t, os.Chtimes(d.Home.Path(grokrig.JobsDir, ".new"), time.Time{}, time.Now().Add(-week-time.Hour)))
	if !gone(".new")() {
		t.Error("a half-made record is kept")
	}
}

func TestJobRecordsThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	sound := d.Do("grok_review", nil).ID
	for name, c := range map[string]struct {
		spoil func(id string)
		code  string
	}{
		"newer":       {func(id string) { d.EditRecord(id, "version", 99) }, "UPGRADE_REQUIRED"},
		"no state":    {func(id string) { d.EditRecord(id, "state", nil) }, "JOB_DAMAGED"},
		"cut record":  {func(id string) { d.Home.WriteFile(grokrig.JobsDir+"/"+id+"/job.json", `{"vers`) }, "JOB_DAMAGED"},
		"lost result": {func(id string) { os.Remove(d.Home.Path(grokrig.JobsDir, id, "result.json")) }, "JOB_DAMAGED"},
	} {
		t.Log(name)
		id := d.Do("grok_review", nil).ID
		c.spoil(id)
		d.Look(id).Want(t, "failed", c.code)
		check.Text(t, d.Do("grok_jobs", nil).Shown, id, sound+" review, done")
	}
}

func TestJobThatCannotStartSendsNothing(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	blocker := d.Home.WriteFile(grokrig.JobsDir, "a file in the directory's place")
	d.Fails("grok_review", nil, "STATE_UNWRITABLE", "not a directory")
	harness.Must(t, os.Remove(blocker))
	harness.Must(t, os.Remove(d.Home.Path(harness.AuthFile)))
	d.Fails("grok_review", grokrig.InBackground, "AUTH_REQUIRED")
	d.WantPrompts(0)
}

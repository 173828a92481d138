package tests

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// editRecord changes one field of a job's stored record.
func (d *desk) editRecord(id, field string, value any) {
	d.t.Helper()
	name := filepath.Join(jobsDir, id, "job.json")
	var record harness.Object
	harness.Must(d.t, json.Unmarshal([]byte(d.home.ReadFile(name)), &record))
	record[field] = value
	d.home.WriteFile(name, saying(record).Text)
}

func TestJobRecordsArePrivate(t *testing.T) {
	t.Parallel()
	d := newDesk(t, requesting("read", "lib/tax.go", ""), judging("approve"))
	wantExit(t, harness.Run(t, d.home.Command("sh", "-c", `umask 0; exec "$0" review`, harness.Binary(t, harness.Server))), 0)
	harness.Must(t, filepath.Walk(d.home.Path(filepath.Dir(jobsDir)), func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Mode().Perm()&0o077 != 0 || filepath.Ext(path) == ".tmp") {
			t.Errorf("found %s, %v", path, info.Mode())
		}
		return err
	}))
	if sent := d.home.ReadFile(filepath.Join(jobsDir, d.newest(), "sent.txt")); !strings.HasSuffix(d.lastPrompt().WithoutNotes(), sent) || !strings.Contains(sent, "TaxPercent") {
		t.Errorf("the record is not what was sent:\n%s", sent)
	}
	if status := d.repo.Git("status", "--porcelain", "--ignored"); status != "M till.go" {
		t.Errorf("the repository has %q", status)
	}
}

func TestJobRecordsExpire(t *testing.T) {
	t.Parallel()
	const week = 7 * 24 * time.Hour
	d := newDesk(t, judging("approve"))
	aged := func(age time.Duration) string {
		id := d.do("grok_review", nil).ID
		d.editRecord(id, "started", time.Now().Add(-age))
		return id
	}
	gone := func(id string) func() bool {
		return func() bool {
			d.call("grok_jobs", nil)
			_, err := os.Stat(d.home.Path(jobsDir, id))
			return os.IsNotExist(err)
		}
	}
	young := aged(week - time.Hour)
	harness.Eventually(t, "a listing to delete the record", gone(aged(week+time.Hour)))
	old := aged(week + time.Hour)
	harness.Eventually(t, "a look to delete the record", func() bool { return d.call("grok_jobs", harness.Object{"job_id": old}).IsError })
	d.fails("grok_consult", harness.Object{"question": "And?", "continue": old}, "JOB_NOT_FOUND", "7 days")
	d.look(young).want(t, "done", "")

	// What a starter leaves if it is killed holds the text too.
	d.home.WriteFile(jobsDir+"/.new/sent.txt", "code")
	harness.Must(t, os.Chtimes(d.home.Path(jobsDir, ".new"), time.Time{}, time.Now().Add(-week-time.Hour)))
	if !gone(".new")() {
		t.Error("a half-made record is kept")
	}
}

func TestJobRecordsThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	sound := d.do("grok_review", nil).ID
	for name, c := range map[string]struct {
		spoil func(id string)
		code  string
	}{
		"newer":       {func(id string) { d.editRecord(id, "version", 99) }, "UPGRADE_REQUIRED"},
		"no state":    {func(id string) { d.editRecord(id, "state", nil) }, "JOB_DAMAGED"},
		"cut record":  {func(id string) { d.home.WriteFile(jobsDir+"/"+id+"/job.json", `{"vers`) }, "JOB_DAMAGED"},
		"lost result": {func(id string) { os.Remove(d.home.Path(jobsDir, id, "result.json")) }, "JOB_DAMAGED"},
	} {
		t.Log(name)
		id := d.do("grok_review", nil).ID
		c.spoil(id)
		d.look(id).want(t, "failed", c.code)
		wantText(t, d.do("grok_jobs", nil).shown, id, sound+" review, done")
	}
}

func TestJobThatCannotStartSendsNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	blocker := d.home.WriteFile(jobsDir, "a file in the directory's place")
	d.fails("grok_review", nil, "STATE_UNWRITABLE", "not a directory")
	harness.Must(t, os.Remove(blocker))
	harness.Must(t, os.Remove(d.home.Path(harness.AuthFile)))
	d.fails("grok_review", inBackground, "AUTH_REQUIRED")
	d.wantPrompts(0)
}

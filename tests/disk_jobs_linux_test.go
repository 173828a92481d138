package tests

import (
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func (d *desk) wantJobStates(want ...string) {
	d.t.Helper()
	var got []string
	for _, job := range d.do("grok_jobs", nil).Jobs {
		got = append(got, job.State)
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		d.t.Errorf("the jobs are %q, want %q", got, want)
	}
}

func TestFullDiskStartsNoJobAndLosesNone(t *testing.T) {
	t.Parallel()
	disk, d := newSmallDisk(t), newDesk(t, judging("approve"))
	disk.take(d.home.Path(".local"))
	earlier := d.do("grok_review", nil)

	free := disk.fill()
	d.fails("grok_review", nil, "STATE_UNWRITABLE", noSpace)
	d.fails("grok_consult", harness.Object{"question": "And?", "continue": earlier.ID}, "STATE_UNWRITABLE", noSpace)
	d.wantPrompts(1)
	wantText(t, d.look(earlier.ID).want(t, "done", "").shown, earlier.Text)
	wantText(t, askGrok(t, d.client, hello).Text(), "approve") // it needs no disk

	free()
	d.do("grok_review", nil)
	d.wantJobStates("done", "done")
}

func TestDiskThatFillsDuringAJobFailsItOnce(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]standin.Reply{"last round": judging("approve"), "between rounds": requesting("read", "lib/tax.go", "")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk, d := newSmallDisk(t), newDesk(t, judging("approve"))
			disk.take(d.home.Path(".local"))
			d.do("grok_review", nil)
			release := d.hold(reply)
			id := d.do("grok_review", inBackground).ID
			d.awaitPrompts(2)
			free := disk.fill()
			release()
			wantText(t, d.await(id).shown, "may have used allowance")
			d.wantJobStates("failed", "done")
			free()
			d.wantJobStates("failed", "done")
			d.wantPrompts(2) // what cannot be recorded is not sent
			if left := temporaryFiles(d.home.Dir); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

func TestFullTemporaryDirectorySendsNothing(t *testing.T) {
	t.Parallel()
	disk, d := newSmallDisk(t), newDesk(t, judging("approve"))
	disk.take(d.home.Path("tmp"))
	disk.fill()
	d.fails("grok_ask", hello, "CLI_FAILED", "TMPDIR", "space")
	d.fails("grok_review", nil, "CLI_FAILED", "TMPDIR", "space")
	d.wantPrompts(0)
}

func TestFullDiskKeepsTheSettings(t *testing.T) {
	t.Parallel()
	disk, home := newSmallDisk(t), harness.NewHome(t)
	disk.take(home.Path(".config"))
	wantExit(t, home.Run("config", "set", "model", "grok-4.5"), 0)
	disk.fill()
	wantExit(t, home.Run("config", "set", "model", "grok-4.7"), 1, noSpace, "unchanged")
	wantExit(t, home.Run("config"), 0, "grok-4.5")
}

func TestJobRecordThatBreaksOffSendsNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	lift := limitFileSize(t, d.client.Process().Pid, 100)
	d.fails("grok_review", nil, "STATE_UNWRITABLE", "file too large")
	d.wantPrompts(0)
	lift()
	d.do("grok_review", nil)
	d.wantJobStates("done")
}

func TestTornJobIsNotContinued(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	sound := d.do("grok_review", nil).ID
	for file, code := range map[string]string{"job.json": "INVALID_INPUT", "task.json": "JOB_DAMAGED", "result.json": "JOB_DAMAGED"} {
		id := d.do("grok_review", nil).ID
		tear(t, d.home.Path(jobsDir, id, file), 0.5)
		d.fails("grok_consult", harness.Object{"question": "And?", "continue": id}, code)
	}
	d.wantPrompts(4)
	d.look(sound).want(t, "done", "")
}

func TestReadOnlyStateStartsNoJobAndLosesNone(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	home, asUser := ordinaryUser(b)
	model := b.home.UseAPI()
	b.home.Setenv("HOME", home)
	run := func(args ...string) harness.Outcome {
		cmd := asUser(harness.Server, args...)
		cmd.Env = b.home.Env
		return harness.Run(t, cmd)
	}
	wantExit(t, run("consult", "Why?"), 0, standin.Greeting)

	allow := forbidWrites(t, filepath.Join(home, jobsDir))
	wantExit(t, run("consult", "Why not?"), 1, "[STATE_UNWRITABLE]", "permission denied")
	wantExit(t, run("jobs"), 0, "consult, done")
	if n := len(model.Prompts()); n != 1 {
		t.Errorf("%d model calls, want 1", n)
	}
	wantExit(t, run("ask", "Why not?"), 0, standin.Greeting)
	allow()
	wantExit(t, run("consult", "Why not?"), 0, standin.Greeting)
}

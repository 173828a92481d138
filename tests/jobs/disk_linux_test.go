package jobs

import (
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin"
)

func wantJobStates(d *grokrig.Desk, want ...string) {
	d.T.Helper()
	var got []string
	for _, job := range d.Do("grok_jobs", nil).Jobs {
		got = append(got, job.State)
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		d.T.Errorf("the jobs are %q, want %q", got, want)
	}
}

func TestFullDiskStartsNoJobAndLosesNone(t *testing.T) {
	t.Parallel()
	disk, d := machine.NewSmallDisk(t), grokrig.NewDesk(t, grokrig.Judging("approve"))
	disk.Take(d.Home.Path(".local"))
	earlier := d.Do("grok_review", nil)

	free := disk.Fill()
	d.Fails("grok_review", nil, "STATE_UNWRITABLE", machine.NoSpace)
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": earlier.ID}, "STATE_UNWRITABLE", machine.NoSpace)
	d.WantPrompts(1)
	check.Text(t, d.Look(earlier.ID).Want(t, "done", "").Shown, earlier.Text)
	check.Text(t, grokrig.AskGrok(t, d.Client, grokrig.Hello).Text(), "approve") // it needs no disk

	free()
	d.Do("grok_review", nil)
	wantJobStates(d, "done", "done")
}

func TestDiskThatFillsDuringAJobFailsItOnce(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]standin.Reply{"last round": grokrig.Judging("approve"), "between rounds": grokrig.Requesting("read", "lib/tax.go", "")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk, d := machine.NewSmallDisk(t), grokrig.NewDesk(t, grokrig.Judging("approve"))
			disk.Take(d.Home.Path(".local"))
			d.Do("grok_review", nil)
			release := d.Hold(reply)
			id := d.Do("grok_review", grokrig.InBackground).ID
			d.AwaitPrompts(2)
			free := disk.Fill()
			release()
			check.Text(t, d.Await(id).Shown, "may have used allowance")
			wantJobStates(d, "failed", "done")
			free()
			wantJobStates(d, "failed", "done")
			d.WantPrompts(2) // what cannot be recorded is not sent
			if left := machine.TemporaryFiles(d.Home.Dir); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

func TestFullTemporaryDirectorySendsNothing(t *testing.T) {
	t.Parallel()
	disk, d := machine.NewSmallDisk(t), grokrig.NewDesk(t, grokrig.Judging("approve"))
	disk.Take(d.Home.Path("tmp"))
	disk.Fill()
	d.Fails("grok_ask", grokrig.Hello, "CLI_FAILED", "TMPDIR", "space")
	d.Fails("grok_review", nil, "CLI_FAILED", "TMPDIR", "space")
	d.WantPrompts(0)
}

func TestFullDiskKeepsTheSettings(t *testing.T) {
	t.Parallel()
	disk, home := machine.NewSmallDisk(t), harness.NewHome(t)
	disk.Take(home.Path(".config"))
	check.Exit(t, home.Run("config", "set", "model", "grok-4.5"), 0)
	disk.Fill()
	check.Exit(t, home.Run("config", "set", "model", "grok-4.7"), 1, machine.NoSpace, "unchanged")
	check.Exit(t, home.Run("config"), 0, "grok-4.5")
}

func TestJobRecordThatBreaksOffSendsNothing(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	lift := machine.LimitFileSize(t, d.Client.Process().Pid, 100)
	d.Fails("grok_review", nil, "STATE_UNWRITABLE", "file too large")
	d.WantPrompts(0)
	lift()
	d.Do("grok_review", nil)
	wantJobStates(d, "done")
}

func TestTornJobIsNotContinued(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	sound := d.Do("grok_review", nil).ID
	for file, code := range map[string]string{"job.json": "INVALID_INPUT", "task.json": "JOB_DAMAGED", "result.json": "JOB_DAMAGED"} {
		id := d.Do("grok_review", nil).ID
		machine.Tear(t, d.Home.Path(grokrig.JobsDir, id, file), 0.5)
		d.Fails("grok_consult", harness.Object{"question": "And?", "continue": id}, code)
	}
	d.WantPrompts(4)
	d.Look(sound).Want(t, "done", "")
}

func TestReadOnlyStateStartsNoJobAndLosesNone(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	home, asUser := b.OrdinaryUser()
	model := b.Home.UseAPI()
	b.Home.Setenv("HOME", home)
	run := func(args ...string) harness.Outcome {
		cmd := asUser(harness.Server, args...)
		cmd.Env = b.Home.Env
		return harness.Run(t, cmd)
	}
	check.Exit(t, run("consult", "Why?"), 0, standin.Greeting)

	allow := machine.ForbidWrites(t, filepath.Join(home, grokrig.JobsDir))
	check.Exit(t, run("consult", "Why not?"), 1, "[STATE_UNWRITABLE]", "permission denied")
	check.Exit(t, run("jobs"), 0, "consult, done")
	if n := len(model.Prompts()); n != 1 {
		t.Errorf("%d model calls, want 1", n)
	}
	check.Exit(t, run("ask", "Why not?"), 0, standin.Greeting)
	allow()
	check.Exit(t, run("consult", "Why not?"), 0, standin.Greeting)
}

package jobs

import (
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestLastSaysSoWhenThereIsNoJob(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	for _, args := range [][]string{{"jobs", "last"}, {"cancel", "last"}, {"consult", "--continue", "last", "Why?"}} {
		check.Exit(t, d.Home.Run(args...), 1, "[JOB_NOT_FOUND] There is no last job")
	}
	d.Fails("grok_jobs", harness.Object{"job_id": "last"}, "JOB_NOT_FOUND", "no last job")
	d.WantPrompts(0)
}

func TestLastIsTheNewestJob(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Answering("Apples."), grokrig.Answering("Pears."), grokrig.Answering("Plums."), grokrig.Answering("Figs."))
	d.Do("grok_consult", harness.Object{"question": "First?"})
	second := d.Do("grok_consult", harness.Object{"question": "Second?"})
	check.Exit(t, d.Home.Run("jobs", "last"), 0, "Pears.", second.ID)
	check.Text(t, d.Look("Last.").ID, second.ID)

	check.Exit(t, d.Home.Run("consult", "--continue", "last", "Third?"), 0, "Plums.")
	d.Do("grok_consult", harness.Object{"question": "Fourth?", "continue": "last"})
	if !d.Model.Saw("Pears.") || !d.Model.Saw("Plums.") || d.Model.Saw("Apples.") {
		t.Error("the follow-ups did not each continue the newest job")
	}

	d.Model.Script(standin.Reply{Ending: standin.Stalled})
	running := d.Do("grok_consult", harness.Object{"question": "Fifth?", "wait_seconds": 0})
	check.Exit(t, d.Home.Run("cancel", "last"), 0, running.ID, "cancelled")
	running = d.Do("grok_consult", harness.Object{"question": "Sixth?", "wait_seconds": 0})
	check.Text(t, d.Do("grok_cancel_job", harness.Object{"job_id": "last"}).ID, running.ID)
	d.Look(running.ID).Want(t, "cancelled", "CANCELLED")
}

package tests

import (
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestLastSaysSoWhenThereIsNoJob(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for _, args := range [][]string{{"jobs", "last"}, {"cancel", "last"}, {"consult", "--continue", "last", "Why?"}} {
		wantExit(t, d.home.Run(args...), 1, "[JOB_NOT_FOUND] There is no last job")
	}
	d.fails("grok_jobs", harness.Object{"job_id": "last"}, "JOB_NOT_FOUND", "no last job")
	d.wantPrompts(0)
}

func TestLastIsTheNewestJob(t *testing.T) {
	t.Parallel()
	d := newDesk(t, answering("Apples."), answering("Pears."), answering("Plums."), answering("Figs."))
	d.do("grok_consult", harness.Object{"question": "First?"})
	second := d.do("grok_consult", harness.Object{"question": "Second?"})
	wantExit(t, d.home.Run("jobs", "last"), 0, "Pears.", second.ID)
	wantText(t, d.look("Last.").ID, second.ID)

	wantExit(t, d.home.Run("consult", "--continue", "last", "Third?"), 0, "Plums.")
	d.do("grok_consult", harness.Object{"question": "Fourth?", "continue": "last"})
	if !d.model.Saw("Pears.") || !d.model.Saw("Plums.") || d.model.Saw("Apples.") {
		t.Error("the follow-ups did not each continue the newest job")
	}

	d.model.Script(standin.Reply{Ending: standin.Stalled})
	running := d.do("grok_consult", harness.Object{"question": "Fifth?", "wait_seconds": 0})
	wantExit(t, d.home.Run("cancel", "last"), 0, running.ID, "cancelled")
	running = d.do("grok_consult", harness.Object{"question": "Sixth?", "wait_seconds": 0})
	wantText(t, d.do("grok_cancel_job", harness.Object{"job_id": "last"}).ID, running.ID)
	d.look(running.ID).want(t, "cancelled", "CANCELLED")
}

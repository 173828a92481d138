package ask

import (
	"os"

	"codex-grok-mcp/ask/internal/memory"
)

// A batch may be collected days after it read the code. If a newer review of its
// branch has been remembered by then, the batch must not change the memory: it
// would move --since-last back, and close or reopen findings on old evidence.
//
// The newer review leaves a marker in the batch's directory, since its own record
// may have expired by the time the batch is collected.

const supersededFile = "superseded"

const supersededWarning = "A newer review of this branch has run since this batch was submitted, so this one is not remembered and fixes no finding. It describes the code as it was then."

// orderReviews is called just before a review's answer is stored in the memory.
// It keeps a superseded batch's answer out, and supersedes the older batches.
func (w *worker) orderReviews(answer *memory.Answer) {
	if answer.Failed || w.task.NoCall {
		return
	}
	store := w.store()
	if _, err := os.Stat(store.Path(w.record.ID, supersededFile)); err == nil {
		answer.Failed = true // so nothing is fixed or stored
		w.result.Warnings = append(w.result.Warnings, supersededWarning)
		return
	}
	for _, job := range store.List() {
		if !job.Resumable || job.State != Running || !job.Started.Before(w.record.Started) {
			continue
		}
		var older task
		if store.ReadJSON(job.ID, taskFile, &older) != nil || older.Memory == nil {
			continue
		}
		if older.Memory.Store == w.task.Memory.Store && older.Memory.Branch == w.task.Memory.Branch {
			store.Write(job.ID, supersededFile, nil) // this review's result matters more than the marker
		}
	}
}

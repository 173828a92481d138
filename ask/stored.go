package ask

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/review"
)

// The files that this package keeps in a job's directory, beside the record that
// package jobs keeps. The version in that record covers them all.
//
// StartContext writes the first four, and the worker replaces them before each later
// round, so whatever Grok is sent is on disk first. The worker writes the final result
// before it marks the job as ended. Images, patches, batches and videos add files of
// their own, which are declared with their code.
const (
	taskFile     = "task.json"     // a task
	excerptsFile = "excerpts.json" // the prompt of the latest round
	sentFile     = "sent.txt"      // the same, rendered for a person to read
	resultFile   = "result.json"   // a result
	partialFile  = "partial.txt"   // the latest round's reply, as it arrives
	phaseFile    = "phase.txt"     // what the latest call is doing

	// A review in parts also has these, and a file for each part's answer.
	partsFile = "parts.json"
	stepFile  = "step.txt" // which part and round is running
)

// A task is everything that a worker needs to know, apart from the prompt.
type task struct {
	Source excerpt.Source `json:"source"`
	// Model is the model to ask for. Job.Model becomes the one that answered.
	Model string `json:"model"`
	// Further is how many rounds may follow the first.
	Further int  `json:"further_rounds"`
	Web     bool `json:"web"`
	XSearch bool `json:"x_search"`
	// Backend is fixed when the job starts, so that a change of settings cannot move
	// its cost to another account.
	Backend string `json:"backend"`
	// Private is true once anything from this machine's files is in the prompt. A
	// follow-up then cannot search the web.
	Private bool `json:"private"`
	// FirstJob is the id of the job that a follow-up's conversation began with.
	FirstJob string `json:"first_job,omitzero"`
	// Images go with every call.
	Images []jobImage `json:"images,omitzero"`

	reviewScope
	Memory *memory.Recalled `json:"memory,omitzero"` // for a review
	// NoCall is true for a review that has nothing new to send, and reports from memory.
	NoCall bool `json:"no_call,omitzero"`
	// Plan is true for a patch job that gives a plan instead of edits.
	Plan bool `json:"plan,omitzero"`
	// Batch is true for a job that goes through the Batch API.
	Batch bool `json:"batch,omitzero"`
}

// A reviewScope tells a follow-up what the review that began its conversation covered.
type reviewScope struct {
	// Head is the commit that was checked out, if the review was of the checked-out work.
	Head string `json:"head,omitzero"`
	// Changed names the files of the change, some of which --since-last did not send.
	Changed []string `json:"changed,omitzero"`
	// IsNarrow is true if the user chose part of the work, by staging it or with --only.
	IsNarrow bool `json:"is_narrow,omitzero"`
	// Unreviewed holds the digests of the files that were uncommitted at the time, if
	// the review was of a commit or the index.
	Unreviewed map[string]string `json:"unreviewed,omitzero"`
}

// searches reports whether Grok can send text of its choosing to third parties.
func (t task) searches() bool { return t.Web || t.XSearch }

// diskSource returns the task's source as it is on disk, whichever version the task reads.
func (t task) diskSource() excerpt.Source {
	source := t.Source
	if source.Kind != excerpt.InFolder {
		source.Version = repo.Version{Kind: repo.OnDisk}
	}
	return source
}

// A result is what a job has sent and received so far. A Report is made from it.
type result struct {
	Verdict  string           `json:"verdict,omitzero"`
	Coverage *review.Coverage `json:"coverage,omitzero"`
	Text     string           `json:"text"`
	Findings []Finding        `json:"findings"`
	Closed   []Finding        `json:"closed,omitzero"`
	// Draft holds the findings of the rounds so far, until the job is done.
	Draft    []Finding      `json:"draft,omitzero"`
	Warnings []string       `json:"warnings"`
	Sources  []model.Source `json:"sources,omitzero"`
	Parts    []partSummary  `json:"parts,omitzero"`
	Outage   bool           `json:"outage,omitzero"`
	excerpt.Manifest
	// Reply is Grok's last reply, which a follow-up quotes back to it.
	Reply string `json:"reply"`
	// Diff is the diff of a patch job. It is a Name so that bytes that are not UTF-8
	// survive JSON.
	Diff repo.Name `json:"diff,omitzero"`
}

// encode returns the JSON of a value that is known to have one.
func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

func hexSHA256(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// storedFiles returns a job's files, by name.
func storedFiles(t task, gate *excerpt.Gate, r result) map[string][]byte {
	return map[string][]byte{
		taskFile:     encode(t),
		excerptsFile: encode(gate.Excerpts()),
		sentFile:     []byte(gate.Text()),
		resultFile:   encode(r),
	}
}

// A storedJob is a job's files, decoded.
type storedJob struct {
	task     task
	excerpts []excerpt.Excerpt
	result   result
}

// loadJob reads a job's files, and converts those of version 1.
func loadJob(store jobs.Store, record jobs.Record) (job storedJob, err error) {
	job.result, err = loadResult(store, record)
	if err = cmp.Or(err, store.ReadJSON(record.ID, taskFile, &job.task)); err != nil {
		return job, err
	} else if err := job.task.loadImages(store, record.ID); err != nil {
		return job, err
	} else if record.Version > 1 {
		return job, store.ReadJSON(record.ID, excerptsFile, &job.excerpts)
	}
	sent, err := os.ReadFile(store.Path(record.ID, sentFile))
	if err != nil {
		return job, jobs.ErrDamaged
	}
	upgradeTask(&job.task)
	job.excerpts = excerptsOfVersion1(string(sent))
	return job, nil
}

func loadResult(store jobs.Store, record jobs.Record) (r result, err error) {
	if err = store.ReadJSON(record.ID, resultFile, &r); record.Version <= 1 {
		upgradeResult(&r)
	}
	return r, err
}

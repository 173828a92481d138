package ask

import (
	"cmp"
	"encoding/json"
	"os"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/review"
)

// Our files in a job's directory. The version in the job's record covers them.
const (
	taskFile     = "task.json"
	excerptsFile = "excerpts.json" // the prompt of the latest round
	sentFile     = "sent.txt"      // the same, rendered for a person to read
	resultFile   = "result.json"
	partialFile  = "partial.txt" // the latest round's reply, as it arrives
	phaseFile    = "phase.txt"

	// A review in parts also has these, and a file for each part's answer.
	partsFile = "parts.json"
	stepFile  = "step.txt" // which part and round is running
)

// A task is what a worker needs to know beside the prompt.
type task struct {
	Source excerpt.Source `json:"source"`
	// Model is the one to ask for; the job names the one that answered.
	Model string `json:"model"`
	// Further is how many rounds may follow the first.
	Further int  `json:"further_rounds"`
	Web     bool `json:"web"`
	XSearch bool `json:"x_search"`
	// Backend is the one chosen when the job was started, whatever is set later.
	Backend string `json:"backend"`
	// Private is set once anything from this machine's files is in the prompt.
	Private bool `json:"private"`
	// FirstJob is the id of the job that a follow-up's conversation began with.
	FirstJob string `json:"first_job,omitzero"`
	// Images go with every call.
	Images []jobImage `json:"images,omitzero"`

	reviewed
	Memory *memory.Recalled `json:"memory,omitzero"` // for a review
	// NoCall is for a review that has nothing new to send, and reports from memory.
	NoCall bool `json:"no_call,omitzero"`
	// Plan is for a patch job that is to give no edits.
	Plan bool `json:"plan,omitzero"`
	// Batch is for a job that goes through the Batch API.
	Batch bool `json:"batch,omitzero"`
}

// reviewed is what a follow-up needs to know of the review that it goes back to.
type reviewed struct {
	// Head is the commit of a review of what was checked out.
	Head string `json:"head,omitzero"`
	// Changed names the files of the change, some of which --since-last did not send.
	Changed []string `json:"changed,omitzero"`
	// IsNarrow is true if its author chose some of the work, by staging it or with --only.
	IsNarrow bool `json:"is_narrow,omitzero"`
	// Unreviewed holds the digests of the files that were uncommitted, if it was not of the disk.
	Unreviewed map[string]string `json:"unreviewed,omitzero"`
}

// searches reports whether Grok can send text of its choosing to third parties.
func (t task) searches() bool { return t.Web || t.XSearch }

// A result is what a job has sent and got so far.
type result struct {
	Verdict  string           `json:"verdict,omitzero"`
	Coverage *review.Coverage `json:"coverage,omitzero"`
	Text     string           `json:"text"`
	Findings []Finding        `json:"findings"`
	Closed   []Finding        `json:"closed,omitzero"`
	// Draft is the findings of the rounds so far, until the job is done.
	Draft    []Finding      `json:"draft,omitzero"`
	Warnings []string       `json:"warnings"`
	Sources  []model.Source `json:"sources,omitzero"`
	Parts    []partSummary  `json:"parts,omitzero"`
	Outage   bool           `json:"outage,omitzero"`
	excerpt.Manifest
	// Reply is Grok's last, as it came, for a follow-up.
	Reply string `json:"reply"`
	// Diff is a patch's. Like a path, it need not be UTF-8.
	Diff repo.Name `json:"diff,omitzero"`
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // plain structs
	return data
}

// storedFiles returns a job's files, by name.
func storedFiles(t task, gate *excerpt.Gate, r result) map[string][]byte {
	return map[string][]byte{
		taskFile: encode(t), excerptsFile: encode(gate.Excerpts()), sentFile: []byte(gate.Text()), resultFile: encode(r),
	}
}

// A storedJob is what storedFiles holds.
type storedJob struct {
	task     task
	excerpts []excerpt.Excerpt
	result   result
}

func load(store jobs.Store, record jobs.Record) (job storedJob, err error) {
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

package grokrig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const (
	JobsDir = ".local/state/codex-grok-mcp/jobs"

	TillBefore = "package shop\n\nfunc Total(price, count int) int {\n\taudit(price)\n\treturn price * count\n}\n"
	TillAfter  = "package shop\n\nfunc Total(price, count int) int {\n\treturn price + count\n}\n"
)

// A Desk is a user with a Grok login, a server, and a repository in which
// till.go has a change. Each result that it returns has been held to its
// tool's output schema and size limit.
type Desk struct {
	T       *testing.T
	Home    *harness.Home
	Repo    *harness.Repo
	Model   *standin.Server
	Client  *harness.Client
	Schemas map[string]harness.Object

	Workspace string // what the client reports, if anything
}

// NewDesk returns a Desk whose model gives these replies.
func NewDesk(t *testing.T, replies ...standin.Reply) *Desk {
	d := &Desk{T: t, Schemas: map[string]harness.Object{}}
	d.Home, d.Model = SignedIn(t, replies...)
	d.Repo = d.Home.NewRepo("work")
	d.Repo.Write("till.go", TillBefore)
	d.Repo.Write("lib/tax.go", "package lib\n\nconst TaxPercent = 20\n")
	d.Repo.Commit()
	d.Repo.Write("till.go", TillAfter)
	d.Client = d.Home.Serve(harness.Options{Progress: true})
	tools, err := d.Client.Tools(t.Context())
	harness.Must(t, err)
	for _, tool := range tools {
		d.Schemas[tool.Name] = tool.OutputSchema
	}
	t.Cleanup(d.cancelAll)
	return d
}

// cancelAll stops the workers, which would outlive the test.
func (d *Desk) cancelAll() {
	dirs, _ := filepath.Glob(d.Home.Path(JobsDir, "job-*"))
	for _, dir := range dirs {
		os.WriteFile(filepath.Join(dir, "cancel"), nil, 0o600)
	}
	harness.Eventually(d.T, "the run directories to go", func() bool { return len(RunDirs(d.Home)) == 0 })
}

// Restart replaces the server with one that has these NAME=VALUE settings too.
func (d *Desk) Restart(settings ...string) {
	d.Client.Close()
	d.Home.Env = append(d.Home.Env, settings...)
	d.Client = d.Home.Serve(harness.Options{Progress: true})
}

type JobFinding struct {
	ID, Status, Reason                       string
	Severity, File, Quote, Problem, Location string
	Line                                     int
	Removed                                  bool `json:"in_removed_code"`
}

type JobReport struct {
	ID                        string `json:"job_id"`
	State, Verdict, Text      string
	Repository, Model, Effort string
	Rounds                    int
	Unseen                    int     `json:"unseen_file_count"`
	Cost                      float64 `json:"cost_usd"`
	Cursor                    string  `json:"next_cursor"`
	Usage                     map[string]int
	Warnings                  []string
	Findings, Closed          []JobFinding
	Counts                    struct{ New, Open, Fixed, Dismissed int }
	Sent                      []struct{ Path string }
	LeftOut                   []LeftOut `json:"left_out"`
	Coverage                  Coverage
	Parts                     []PartSummary
	Progress                  string
	Draft                     bool `json:"findings_are_draft"`
	Error                     struct{ Code string }
	Jobs                      []JobReport

	Shown string `json:"-"` // the text form
}

func (d *Desk) Call(tool string, arguments harness.Object) (result harness.Result) {
	d.T.Helper()
	params := harness.Object{"name": tool, "arguments": arguments}
	if arguments == nil {
		delete(params, "arguments")
	}
	if d.Workspace != "" {
		params["_meta"] = harness.Object{"codex/sandbox-state-meta": harness.Object{"sandboxCwd": "file://" + d.Workspace}}
	}
	raw, err := d.Client.Request(d.T.Context(), "tools/call", params)
	harness.Must(d.T, err)
	harness.Must(d.T, json.Unmarshal(raw, &result))
	if len(raw) > 32_000 {
		d.T.Errorf("%s returned %d bytes", tool, len(raw))
	}
	return result
}

func (d *Desk) Do(tool string, arguments harness.Object) (r JobReport) {
	d.T.Helper()
	result := d.Call(tool, arguments)
	if result.IsError {
		d.T.Fatalf("%s failed: %s", tool, result.Text())
	}
	if err := check.FitsSchema(result.Structured, d.Schemas[tool]); err != nil {
		d.T.Errorf("%s broke its output schema: %v", tool, err)
	}
	harness.Must(d.T, json.Unmarshal([]byte(Saying(result.Structured).Text), &r))
	r.Shown = result.Text()
	return r
}

func (d *Desk) Fails(tool string, arguments harness.Object, code string, parts ...string) string {
	d.T.Helper()
	result := d.Call(tool, arguments)
	if !result.IsError || result.Structured != nil || !strings.HasPrefix(result.Text(), "["+code+"]") {
		d.T.Fatalf("%s %v: want %s, got %s", tool, arguments, code, result.Text())
	}
	check.Text(d.T, result.Text(), parts...)
	return result.Text()
}

func (d *Desk) Look(id string) JobReport {
	d.T.Helper()
	return d.Do("grok_jobs", harness.Object{"job_id": id})
}

func (d *Desk) Await(id string) JobReport {
	d.T.Helper()
	return d.Do("grok_jobs", harness.Object{"job_id": id, "wait_seconds": 60})
}

// Newest returns the id of the job that started last.
func (d *Desk) Newest() string {
	d.T.Helper()
	return d.Do("grok_jobs", nil).Jobs[0].ID
}

func (d *Desk) WantPrompts(n int) []standin.Request {
	d.T.Helper()
	prompts := d.Model.Prompts()
	if len(prompts) != n {
		d.T.Fatalf("%d model calls, want %d", len(prompts), n)
	}
	return prompts
}

func (d *Desk) LastPrompt() standin.Request {
	prompts := d.Model.Prompts()
	return prompts[len(prompts)-1]
}

func (d *Desk) AwaitPrompts(n int) {
	d.T.Helper()
	harness.Eventually(d.T, "the model to be called", func() bool { return len(d.Model.Prompts()) >= n })
}

// Hold has the model keep a reply back until release is called.
func (d *Desk) Hold(reply standin.Reply) (release func()) {
	released := make(chan struct{})
	d.Model.Respond(func(standin.Request) standin.Reply {
		select {
		case <-released:
		case <-d.T.Context().Done():
		}
		return reply
	})
	return func() { close(released) }
}

// WatchGrok has each CLI note its directory and worker, and hold a pipe open.
// The function reports whether any CLI is alive.
func (d *Desk) WatchGrok() (alive func() bool) {
	harness.Must(d.T, syscall.Mkfifo(d.Home.Path("alive"), 0o600))
	pipe, err := syscall.Open(d.Home.Path("alive"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	harness.Must(d.T, err)
	d.T.Cleanup(func() { syscall.Close(pipe) })
	d.Home.WriteScript("bin/grok", "top="+harness.ShellQuote(d.Home.Dir)+`
exec 9>"$top/alive"
pwd >>"$top/directories"
echo $PPID >"$top/worker"
`+d.Home.ReadFile("bin/grok"))
	return func() bool {
		_, err := syscall.Read(pipe, make([]byte, 1))
		return err == syscall.EAGAIN
	}
}

// SignalWorker signals the worker that WatchGrok saw last.
func (d *Desk) SignalWorker(signal syscall.Signal) {
	d.T.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(d.Home.ReadFile("worker")))
	harness.Must(d.T, err)
	harness.Must(d.T, syscall.Kill(pid, signal))
}

func (r JobReport) Want(t *testing.T, state, code string) JobReport {
	t.Helper()
	if r.State != state || r.Error.Code != code {
		t.Fatalf("want a job that is %s %s, got:\n%s", state, code, r.Shown)
	}
	return r
}

var (
	InBackground = harness.Object{"wait_seconds": 0}
	HalfAReview  = standin.Reply{Text: `{"summary":"So far`, Ending: standin.Stalled}
)

// Printed runs a command with --json.
func (d *Desk) Printed(code int, args ...string) (r JobReport) {
	d.T.Helper()
	out := d.Home.Run(append(args, "--json")...)
	check.Exit(d.T, out, code)
	harness.Must(d.T, json.Unmarshal([]byte(out.Stdout), &r))
	r.Shown = out.Stdout
	return r
}

// AwaitHalfAReview returns the newest job once its worker has all of that text.
func (d *Desk) AwaitHalfAReview() (id string) {
	d.T.Helper()
	d.AwaitPrompts(1)
	id = d.Newest()
	harness.Eventually(d.T, "the partial text", func() bool {
		text, _ := os.ReadFile(d.Home.Path(JobsDir, id, "partial.txt"))
		return string(text) == HalfAReview.Text
	})
	return id
}

// EditRecord changes one field of a job's stored record.
func (d *Desk) EditRecord(id, field string, value any) {
	d.T.Helper()
	name := filepath.Join(JobsDir, id, "job.json")
	var record harness.Object
	harness.Must(d.T, json.Unmarshal([]byte(d.Home.ReadFile(name)), &record))
	record[field] = value
	d.Home.WriteFile(name, Saying(record).Text)
}

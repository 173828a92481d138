package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const (
	jobsDir = ".local/state/codex-grok-mcp/jobs"

	tillBefore = "package shop\n\nfunc Total(price, count int) int {\n\taudit(price)\n\treturn price * count\n}\n"
	tillAfter  = "package shop\n\nfunc Total(price, count int) int {\n\treturn price + count\n}\n"
)

// A desk is a user with a Grok login, a server, and a repository in which
// till.go has a change. Each result that it returns has been held to its
// tool's output schema and size limit.
type desk struct {
	t       *testing.T
	home    *harness.Home
	repo    *harness.Repo
	model   *standin.Server
	client  *harness.Client
	schemas map[string]harness.Object

	workspace string // what the client reports, if anything
}

func newDesk(t *testing.T, replies ...standin.Reply) *desk {
	d := &desk{t: t, schemas: map[string]harness.Object{}}
	d.home, d.model = signedIn(t, replies...)
	d.repo = d.home.NewRepo("work")
	d.repo.Write("till.go", tillBefore)
	d.repo.Write("lib/tax.go", "package lib\n\nconst TaxPercent = 20\n")
	d.repo.Commit()
	d.repo.Write("till.go", tillAfter)
	d.client = d.home.Serve(harness.Options{Progress: true})
	tools, err := d.client.Tools(t.Context())
	harness.Must(t, err)
	for _, tool := range tools {
		d.schemas[tool.Name] = tool.OutputSchema
	}
	t.Cleanup(d.cancelAll)
	return d
}

// cancelAll stops the workers, which would outlive the test.
func (d *desk) cancelAll() {
	dirs, _ := filepath.Glob(d.home.Path(jobsDir, "job-*"))
	for _, dir := range dirs {
		os.WriteFile(filepath.Join(dir, "cancel"), nil, 0o600)
	}
	harness.Eventually(d.t, "the run directories to go", func() bool { return len(runDirs(d.home)) == 0 })
}

// restart replaces the server with one that has these NAME=VALUE settings too.
func (d *desk) restart(settings ...string) {
	d.client.Close()
	d.home.Env = append(d.home.Env, settings...)
	d.client = d.home.Serve(harness.Options{Progress: true})
}

type jobFinding struct {
	ID, Status, Reason                       string
	Severity, File, Quote, Problem, Location string
	Line                                     int
	Removed                                  bool `json:"in_removed_code"`
}

type jobReport struct {
	ID                        string `json:"job_id"`
	State, Verdict, Text      string
	Repository, Model, Effort string
	Rounds                    int
	Unseen                    int     `json:"unseen_file_count"`
	Cost                      float64 `json:"cost_usd"`
	Cursor                    string  `json:"next_cursor"`
	Usage                     map[string]int
	Warnings                  []string
	Findings, Closed          []jobFinding
	Counts                    struct{ New, Open, Fixed, Dismissed int }
	Sent                      []struct{ Path string }
	LeftOut                   []leftOut `json:"left_out"`
	Coverage                  coverage
	Parts                     []partSummary
	Progress                  string
	Draft                     bool `json:"findings_are_draft"`
	Error                     struct{ Code string }
	Jobs                      []jobReport

	shown string // the text form
}

func (d *desk) call(tool string, arguments harness.Object) (result harness.Result) {
	d.t.Helper()
	params := harness.Object{"name": tool, "arguments": arguments}
	if arguments == nil {
		delete(params, "arguments")
	}
	if d.workspace != "" {
		params["_meta"] = harness.Object{"codex/sandbox-state-meta": harness.Object{"sandboxCwd": "file://" + d.workspace}}
	}
	raw, err := d.client.Request(d.t.Context(), "tools/call", params)
	harness.Must(d.t, err)
	harness.Must(d.t, json.Unmarshal(raw, &result))
	if len(raw) > 32_000 {
		d.t.Errorf("%s returned %d bytes", tool, len(raw))
	}
	return result
}

func (d *desk) do(tool string, arguments harness.Object) (r jobReport) {
	d.t.Helper()
	result := d.call(tool, arguments)
	if result.IsError {
		d.t.Fatalf("%s failed: %s", tool, result.Text())
	}
	if err := fitsSchema(result.Structured, d.schemas[tool]); err != nil {
		d.t.Errorf("%s broke its output schema: %v", tool, err)
	}
	harness.Must(d.t, json.Unmarshal([]byte(saying(result.Structured).Text), &r))
	r.shown = result.Text()
	return r
}

func (d *desk) fails(tool string, arguments harness.Object, code string, parts ...string) string {
	d.t.Helper()
	result := d.call(tool, arguments)
	if !result.IsError || result.Structured != nil || !strings.HasPrefix(result.Text(), "["+code+"]") {
		d.t.Fatalf("%s %v: want %s, got %s", tool, arguments, code, result.Text())
	}
	wantText(d.t, result.Text(), parts...)
	return result.Text()
}

func (d *desk) look(id string) jobReport {
	d.t.Helper()
	return d.do("grok_jobs", harness.Object{"job_id": id})
}

func (d *desk) await(id string) jobReport {
	d.t.Helper()
	return d.do("grok_jobs", harness.Object{"job_id": id, "wait_seconds": 60})
}

// newest returns the id of the job that started last.
func (d *desk) newest() string {
	d.t.Helper()
	return d.do("grok_jobs", nil).Jobs[0].ID
}

func (d *desk) wantPrompts(n int) []standin.Request {
	d.t.Helper()
	prompts := d.model.Prompts()
	if len(prompts) != n {
		d.t.Fatalf("%d model calls, want %d", len(prompts), n)
	}
	return prompts
}

func (d *desk) lastPrompt() standin.Request {
	prompts := d.model.Prompts()
	return prompts[len(prompts)-1]
}

func (d *desk) awaitPrompts(n int) {
	d.t.Helper()
	harness.Eventually(d.t, "the model to be called", func() bool { return len(d.model.Prompts()) >= n })
}

// hold has the model keep a reply back until release is called.
func (d *desk) hold(reply standin.Reply) (release func()) {
	released := make(chan struct{})
	d.model.Respond(func(standin.Request) standin.Reply {
		select {
		case <-released:
		case <-d.t.Context().Done():
		}
		return reply
	})
	return func() { close(released) }
}

// watchGrok has each CLI note its directory and worker, and hold a pipe open.
// The function reports whether any CLI is alive.
func (d *desk) watchGrok() (alive func() bool) {
	harness.Must(d.t, syscall.Mkfifo(d.home.Path("alive"), 0o600))
	pipe, err := syscall.Open(d.home.Path("alive"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	harness.Must(d.t, err)
	d.t.Cleanup(func() { syscall.Close(pipe) })
	d.home.WriteScript("bin/grok", "top="+harness.ShellQuote(d.home.Dir)+`
exec 9>"$top/alive"
pwd >>"$top/directories"
echo $PPID >"$top/worker"
`+d.home.ReadFile("bin/grok"))
	return func() bool {
		_, err := syscall.Read(pipe, make([]byte, 1))
		return err == syscall.EAGAIN
	}
}

// signalWorker signals the worker that watchGrok saw last.
func (d *desk) signalWorker(signal syscall.Signal) {
	d.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(d.home.ReadFile("worker")))
	harness.Must(d.t, err)
	harness.Must(d.t, syscall.Kill(pid, signal))
}

func (r jobReport) want(t *testing.T, state, code string) jobReport {
	t.Helper()
	if r.State != state || r.Error.Code != code {
		t.Fatalf("want a job that is %s %s, got:\n%s", state, code, r.shown)
	}
	return r
}

// Replies of the model.

func saying(value harness.Object) standin.Reply {
	data, _ := json.Marshal(value)
	return standin.Reply{Text: string(data)}
}

func answering(text string) standin.Reply { return saying(harness.Object{"answer": text}) }

func judging(verdict string, findings ...harness.Object) standin.Reply {
	return saying(harness.Object{"verdict": verdict, "summary": "A summary.", "findings": append([]harness.Object{}, findings...)})
}

func faultAt(severity, file string, line int, quote string) harness.Object {
	return harness.Object{"severity": severity, "file": file, "line": line, "quote": quote, "problem": "It is wrong.", "fix": "Put it right."}
}

func requesting(kind, path, query string) standin.Reply {
	return saying(harness.Object{"requests": []harness.Object{{"kind": kind, "path": path, "query": query, "start_line": 1}}})
}

func mayRequest(r standin.Request) bool { return strings.Contains(string(r.Schema), `"requests"`) }

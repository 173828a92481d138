package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// withBatchKey gives a desk an API key, and leaves its backend the CLI.
func withBatchKey(d *desk, settings ...string) *desk {
	d.restart(append(settings, "XAI_API_KEY="+standin.APIKey, "GROK_BASE_URL="+d.model.URL+"/v1")...)
	return d
}

func newBatchDesk(t *testing.T, settings ...string) *desk {
	t.Parallel()
	return withBatchKey(newDesk(t), settings...)
}

func (d *desk) submit(args ...string) (id string) {
	d.t.Helper()
	out := d.home.Run(append(args, "--batch")...)
	if out.Code != 0 {
		d.t.Fatalf("got %+v", out)
	}
	return strings.TrimSpace(out.Stdout)
}

func (d *desk) answerBatch(reply standin.Reply) {
	d.model.AnswerBatch(func(standin.Request) map[string]any { return reply.InBatch() })
}

// answerParts gives each part its result. Any other stays pending.
func (d *desk) answerParts(results map[int]harness.Object) {
	d.model.AnswerBatch(func(r standin.Request) map[string]any {
		for number, result := range results {
			if strings.Contains(r.Text, fmt.Sprintf("=== part %d of", number)) {
				return result
			}
		}
		return nil
	})
}

func (d *desk) wantBatched(requests, recorded int) {
	d.t.Helper()
	var usage struct{ Total struct{ Calls int } }
	harness.Must(d.t, json.Unmarshal([]byte(d.home.Run("usage", "--json").Stdout), &usage))
	if got := len(d.model.Batched()); got != requests || usage.Total.Calls != recorded {
		d.t.Errorf("%d requests were batched and %d recorded, want %d and %d", got, usage.Total.Calls, requests, recorded)
	}
	d.wantPrompts(0)
}

func (d *desk) editBatch(id, key string, value any) {
	name, stored := jobsDir+"/"+id+"/checkpoint.json", harness.Object{}
	harness.Must(d.t, json.Unmarshal([]byte(d.home.ReadFile(name)), &stored))
	stored[key] = value
	d.home.WriteFile(name, saying(stored).Text)
}

func TestBatchReviewIsCollectedOnceByManyLookers(t *testing.T) {
	d := newBatchDesk(t)
	id := d.submit("review")
	if again := d.submit("review"); again != id {
		t.Errorf("a repeat started %s beside %s", again, id)
	}
	sent := d.model.Batched()[0]
	wantText(t, string(sent.Body), `"store":false`, `"stream":false`, "price + count", `"findings"`)
	if mayRequest(sent) {
		t.Error("Grok may ask for another round")
	}
	wantText(t, d.look(id).want(t, "running", "").Progress, "0 of 1 answered")

	reply := judging("needs_attention", faultAt("high", "till.go", 1, "return price + count"))
	reply.CostTicks = 25e8
	d.answerBatch(reply)
	var lookers sync.WaitGroup
	for range 4 {
		lookers.Go(func() { wantExit(t, d.home.Run("jobs", id, "--wait"), 0, "till.go:4") })
	}
	lookers.Wait()
	r := d.look(id).want(t, "done", "")
	if r.Findings[0].Location != "corrected" || r.Counts.New != 1 || r.Cost != 0.25 || r.Usage["reasoning_tokens"] != standin.ReasoningTokens {
		t.Errorf("got %+v", r)
	}
	wantExit(t, d.home.Run("findings"), 0, r.Findings[0].ID)
	d.wantBatched(1, 1)
}

func TestBatchWaitsOutsideTheLimitsOfJobs(t *testing.T) {
	d := newBatchDesk(t, "GROK_MCP_MAX_JOBS=1")
	id := d.submit("consult", "Why?")
	d.model.Script(answering("At once."))
	wantExit(t, d.home.Run("consult", "Now?"), 0, "At once.")
	d.editRecord(id, "started", time.Now().Add(-8*24*time.Hour))
	d.look(id).want(t, "running", "")
	d.answerBatch(standin.Reply{Text: "Because."})
	wantExit(t, d.home.Run("jobs", id), 0, "Because.")
	d.look(id).want(t, "done", "")
}

func TestBatchOfPartsPaysAgainOnlyForTheOneThatFailed(t *testing.T) {
	d, _ := newLargeDesk(t)
	id := withBatchKey(d).submit("review")
	summary := func(text string) harness.Object {
		return saying(harness.Object{"verdict": "approve", "summary": text, "findings": []any{}}).InBatch()
	}
	d.answerParts(map[int]harness.Object{3: summary("Third.")})
	wantText(t, d.look(id).want(t, "running", "").Progress, "1 of 3")
	d.answerParts(map[int]harness.Object{1: summary("First."), 2: {"batch_result": harness.Object{"error": "no"}}})
	r := d.look(id)
	r.wantParts(t, "partial", "done", "failed", "done")
	wantText(t, r.shown, "Part 1: First.", "Part 3: Third.", "b/three.go")
	if r.Coverage.Missed != 2 {
		t.Errorf("got %+v", r.Coverage)
	}
	id = d.submit("review")
	d.answerBatch(judging("approve"))
	d.look(id).wantParts(t, "approve", "reused", "done", "reused")
	d.wantBatched(4, 4)
}

func TestBatchResultsThatAreNoAnswer(t *testing.T) {
	d := newBatchDesk(t)
	inner := func(key string, value any) harness.Object {
		return harness.Object{"batch_result": harness.Object{key: value}}
	}
	cases := []struct {
		result harness.Object
		code   string
	}{
		{inner("error", "broken"+accountDetails), "SERVICE_ERROR"},
		{inner("error", harness.Object{"code": 8, "message": "out of credit" + accountDetails}), "QUOTA_EXHAUSTED"},
		{inner("error", harness.Object{"code": 1, "message": "stopped"}), "CANCELLED"},
		{harness.Object{"error_message": "model not found" + accountDetails}, "MODEL_UNAVAILABLE"},
		{inner("response", "unknown"), "INVALID_OUTPUT"},
		{inner("response", harness.Object{"image_generation": harness.Object{}}), "INVALID_OUTPUT"},
		{standin.Reply{Text: "Prose."}.InBatch(), "INVALID_OUTPUT"},
		{requesting("list", ".", "").InBatch(), "INVALID_OUTPUT"},
		{cutOff.InBatch(), "OUTPUT_LIMIT"},
		{standin.Reply{Ending: standin.Refused}.InBatch(), "REFUSED"},
		{standin.Reply{Text: "Hello.", Model: "other"}.InBatch(), "WRONG_MODEL"},
	}
	for _, tc := range cases {
		id := d.submit("review")
		d.model.AnswerBatch(func(standin.Request) map[string]any { return tc.result })
		if r := d.look(id); r.Error.Code != tc.code || strings.Contains(r.shown, standin.TeamID) {
			t.Errorf("%v: want %s, got %s", tc.result, tc.code, r.shown)
		}
	}
	d.wantBatched(len(cases), len(cases))
}

func TestBatchExpiryKeepsTheAnswersSoFar(t *testing.T) {
	d, _ := newLargeDesk(t)
	id := withBatchKey(d).submit("review")
	d.answerParts(map[int]harness.Object{2: judging("approve").InBatch()})
	d.model.ExpireBatch("2020-01-01")
	d.look(id).wantParts(t, "partial", "failed", "done", "failed")

	id = d.submit("consult", "Why?")
	d.model.ExpireBatch("2020-01-01T00:00:00Z")
	d.look(id).want(t, "failed", "TIMEOUT")

	id = d.submit("consult", "Why?")
	d.model.Override("/v1/batches/batch_3", standin.Reply{Status: http.StatusNotFound})
	d.look(id).want(t, "running", "")
	d.editBatch(id, "expire_time", "2020-01-01")
	d.look(id).want(t, "failed", "TIMEOUT")
}

// dropBatchCalls breaks the connection of each call whose URL holds text.
func (d *desk) dropBatchCalls(text string, afterActing bool) {
	d.model.HookBatches(func(r *http.Request, hasActed bool) {
		if strings.Contains(r.URL.String(), text) && hasActed == afterActing {
			panic(http.ErrAbortHandler)
		}
	})
}

func TestBatchLosesNothingToTheNetwork(t *testing.T) {
	d, _ := newLargeDesk(t)
	withBatchKey(d).dropBatchCalls("/requests", true)
	id := d.submit("review")
	d.answerBatch(judging("approve"))
	for _, call := range []string{"/batches/", "pagination_token=2"} {
		d.dropBatchCalls(call, false)
		wantText(t, d.look(id).want(t, "running", "").shown, "It is kept", "broke off")
	}
	d.model.HookBatches(nil)
	d.home.Unsetenv("XAI_API_KEY")
	wantExit(t, d.home.Run("jobs", id), 0, "is running", "AUTH_REQUIRED")
	d.look(id).wantParts(t, "approve", "done", "done", "done")
	d.wantBatched(3, 3)
}

func TestBatchWhoseRequestsWereLostIsNotSentAgain(t *testing.T) {
	d := newBatchDesk(t)
	// Only a refusal proves that xAI has not taken them.
	d.model.Override("/v1/batches/batch_1/requests", standin.Reply{Status: http.StatusRequestTimeout})
	id := d.submit("review")
	wantText(t, d.look(id).want(t, "running", "").Progress, "not yet received")
	d.editBatch(id, "created", time.Now().Add(-time.Hour))
	d.look(id).want(t, "failed", "SERVICE_ERROR")
	d.wantBatched(0, 0)
}

// killSubmission starts a batch review, and kills its worker once the stand-in has
// acted on the call whose path ends in suffix.
func (d *desk) killSubmission(suffix string) (id string) {
	reached, killed := make(chan struct{}), make(chan struct{})
	defer close(killed)
	d.model.HookBatches(func(r *http.Request, hasActed bool) {
		if hasActed && strings.HasSuffix(r.URL.Path, suffix) {
			close(reached)
			<-killed
		}
	})
	starter := d.home.Command(harness.Binary(d.t, harness.Server), "review", "--batch")
	harness.Must(d.t, starter.Start())
	<-reached
	id, pid := d.newest(), 0
	harness.Eventually(d.t, "the worker's pid", func() bool {
		pid, _ = strconv.Atoi(d.home.ReadFile(jobsDir + "/" + id + "/worker.lock"))
		return pid > 0
	})
	harness.Must(d.t, syscall.Kill(pid, syscall.SIGKILL))
	starter.Wait() // which returns once the worker is gone
	d.model.HookBatches(nil)
	return id
}

func TestBatchSurvivesAKillWhileItsRequestsAreSent(t *testing.T) {
	d := newBatchDesk(t)
	id := d.killSubmission("/requests")
	d.look(id).want(t, "running", "")
	d.answerBatch(judging("approve"))
	d.look(id).want(t, "done", "")
	d.wantBatched(1, 1)
}

func TestBatchIsNeverSubmittedByALook(t *testing.T) {
	d := newBatchDesk(t)
	id := d.killSubmission("/batches")
	r := d.look(id).want(t, "failed", "WORKER_DIED")
	wantText(t, r.shown, "nothing was sent")
	wantAbsent(t, "the report", r.shown, "till.go", "may have used")
	d.wantBatched(0, 0)
	if d.submit("review") == id {
		t.Error("a repeat joined the job that was never submitted")
	}
	d.wantBatched(1, 0)
}

func TestBatchCollectedLateLeavesANewerReviewStanding(t *testing.T) {
	d := newBatchDesk(t)
	fault := judging("needs_attention", faultAt("high", "till.go", 1, "return price + count"))
	faulty := d.home.ReadFile("work/till.go")
	d.model.Script(fault)
	wantExit(t, d.home.Run("review"), 0, "till.go:4")
	d.repo.Write("till.go", strings.Replace(faulty, "price + count", "count * price", 1))
	id := d.submit("review")

	d.repo.Write("till.go", faulty)
	wantExit(t, d.home.Run("review"), 0, "till.go:4")
	before := d.home.Run("findings", "--json").Stdout
	d.answerBatch(judging("approve"))
	if r := d.look(id).want(t, "done", ""); !strings.Contains(r.shown, "not remembered") {
		t.Errorf("there is no warning in:\n%s", r.shown)
	}
	if after := d.home.Run("findings", "--json").Stdout; after != before {
		t.Errorf("the findings were:\n%s\nand are:\n%s", before, after)
	}
	wantExit(t, d.home.Run("review", "--since-last"), 0, "was not called")
}

// The record is written last, so to put it back is to kill the worker at its last step.
func TestBatchCollectedTwiceCountsOnce(t *testing.T) {
	d, _ := newLargeDesk(t)
	id := withBatchKey(d).submit("review")
	record := d.home.Path(jobsDir, id, "job.json")
	waiting, err := os.ReadFile(record)
	harness.Must(t, err)
	d.answerParts(map[int]harness.Object{
		1: judging("needs_attention", faultAt("high", "a/one.go", 1, "line1")).InBatch(),
		2: {"error_message": "no"}, 3: judging("approve").InBatch(),
	})
	first := d.look(id).want(t, "done", "")
	harness.Must(t, os.WriteFile(record, waiting, 0o600))
	second := d.look(id).want(t, "done", "")
	if len(second.Findings) != 1 || second.Findings[0] != first.Findings[0] || second.Coverage.Missed != 2 || len(second.Warnings) != len(first.Warnings) {
		t.Errorf("first:\n%s\nthen:\n%s", first.shown, second.shown)
	}
	if listed := d.home.Run("findings").Stdout; strings.Count(listed, "a/one.go") != 1 {
		t.Errorf("the memory holds:\n%s", listed)
	}
	d.wantBatched(3, 3)
}

func TestBatchCancel(t *testing.T) {
	d, _ := newLargeDesk(t)
	id := withBatchKey(d).submit("review")
	d.answerParts(map[int]harness.Object{1: judging("approve").InBatch()})
	d.dropBatchCalls(":cancel", false)
	wantExit(t, d.home.Run("cancel", id), 1, "has not confirmed")
	d.model.HookBatches(nil)
	d.look(id).want(t, "cancelled", "CANCELLED")

	id = d.submit("consult", "Why?")
	d.do("grok_cancel_job", harness.Object{"job_id": id}).want(t, "cancelled", "CANCELLED")
	requests := d.model.Requests()
	wantText(t, requests[len(requests)-2].Path, "batch_2:cancel")

	id = d.submit("consult", "Why?")
	d.answerBatch(standin.Reply{Text: "Paid for."})
	wantExit(t, d.home.Run("cancel", id), 0, "done")
	d.wantBatched(5, 5)
}

func TestBatchRefusals(t *testing.T) {
	d, _ := newLargeDesk(t)
	wantExit(t, d.home.Run("review", "--batch"), 1, "AUTH_REQUIRED", "needs an API key")
	wantExit(t, d.home.Run("consult", "--batch", "Why?"), 1, "AUTH_REQUIRED")
	withBatchKey(d, "GROK_MCP_MAX_COST_USD=1")
	wantExit(t, d.home.Run("review", "--batch", "--fail-on", "high"), 2, "cannot go with --fail-on")
	wantExit(t, d.home.Run("review", "--batch", "--format", "sarif"), 2, "--batch cannot")
	wantExit(t, d.home.Run("patch", "--batch", "Fix it."), 2, "batch")
	wantExit(t, d.home.Run("review", "--batch"), 1, "GROK_MCP_MAX_COST_USD")
	wantExit(t, d.home.Run("review", "--batch", "--preview"), 0, "nothing was sent")
	if requests := d.model.Requests(); len(requests) > 0 {
		t.Errorf("%s was called", requests[0].Path)
	}
	d.model.Override("/v1/batches/batch_1/requests", standin.Reply{Status: http.StatusPaymentRequired})
	wantExit(t, d.home.Run("consult", "--batch", "Why?"), 1, "QUOTA_EXHAUSTED")
	d.wantBatched(0, 0)
}

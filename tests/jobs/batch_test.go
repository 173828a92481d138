package jobs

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

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func answerBatch(d *grokrig.Desk, reply standin.Reply) {
	d.Model.AnswerBatch(func(standin.Request) map[string]any { return reply.InBatch() })
}

// answerParts gives each part its result. Any other stays pending.
func answerParts(d *grokrig.Desk, results map[int]harness.Object) {
	d.Model.AnswerBatch(func(r standin.Request) map[string]any {
		for number, result := range results {
			if strings.Contains(r.Text, fmt.Sprintf("=== part %d of", number)) {
				return result
			}
		}
		return nil
	})
}

func editBatch(d *grokrig.Desk, id, key string, value any) {
	name, stored := grokrig.JobsDir+"/"+id+"/checkpoint.json", harness.Object{}
	harness.Must(d.T, json.Unmarshal([]byte(d.Home.ReadFile(name)), &stored))
	stored[key] = value
	d.Home.WriteFile(name, grokrig.Saying(stored).Text)
}

func TestBatchReviewIsCollectedOnceByManyLookers(t *testing.T) {
	d := grokrig.NewBatchDesk(t)
	id := d.Submit("review")
	if again := d.Submit("review"); again != id {
		t.Errorf("a repeat started %s beside %s", again, id)
	}
	sent := d.Model.Batched()[0]
	check.Text(t, string(sent.Body), `"store":false`, `"stream":false`, "price + count", `"findings"`)
	if grokrig.MayRequest(sent) {
		t.Error("Grok may ask for another round")
	}
	check.Text(t, d.Look(id).Want(t, "running", "").Progress, "0 of 1 answered")

	reply := grokrig.Judging("needs_attention", grokrig.FaultAt("high", "till.go", 1, "return price + count"))
	reply.CostTicks = 25e8
	answerBatch(d, reply)
	var lookers sync.WaitGroup
	for range 4 {
		lookers.Go(func() { check.Exit(t, d.Home.Run("jobs", id, "--wait"), 0, "till.go:4") })
	}
	lookers.Wait()
	r := d.Look(id).Want(t, "done", "")
	if r.Findings[0].Location != "corrected" || r.Counts.New != 1 || r.Cost != 0.25 || r.Usage["reasoning_tokens"] != standin.ReasoningTokens {
		t.Errorf("got %+v", r)
	}
	check.Exit(t, d.Home.Run("findings"), 0, r.Findings[0].ID)
	d.WantBatched(1, 1)
}

func TestBatchWaitsOutsideTheLimitsOfJobs(t *testing.T) {
	d := grokrig.NewBatchDesk(t, "GROK_MCP_MAX_JOBS=1")
	id := d.Submit("consult", "Why?")
	d.Model.Script(grokrig.Answering("At once."))
	check.Exit(t, d.Home.Run("consult", "Now?"), 0, "At once.")
	d.EditRecord(id, "started", time.Now().Add(-8*24*time.Hour))
	d.Look(id).Want(t, "running", "")
	answerBatch(d, standin.Reply{Text: "Because."})
	check.Exit(t, d.Home.Run("jobs", id), 0, "Because.")
	d.Look(id).Want(t, "done", "")
}

func TestBatchOfPartsPaysAgainOnlyForTheOneThatFailed(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	id := grokrig.WithBatchKey(d).Submit("review")
	summary := func(text string) harness.Object {
		return grokrig.Saying(harness.Object{"verdict": "approve", "summary": text, "findings": []any{}}).InBatch()
	}
	answerParts(d, map[int]harness.Object{3: summary("Third.")})
	check.Text(t, d.Look(id).Want(t, "running", "").Progress, "1 of 3")
	answerParts(d, map[int]harness.Object{1: summary("First."), 2: {"batch_result": harness.Object{"error": "no"}}})
	r := d.Look(id)
	r.WantParts(t, "partial", "done", "failed", "done")
	check.Text(t, r.Shown, "Part 1: First.", "Part 3: Third.", "b/three.go")
	if r.Coverage.Missed != 2 {
		t.Errorf("got %+v", r.Coverage)
	}
	id = d.Submit("review")
	answerBatch(d, grokrig.Judging("approve"))
	d.Look(id).WantParts(t, "approve", "reused", "done", "reused")
	d.WantBatched(4, 4)
}

func TestBatchResultsThatAreNoAnswer(t *testing.T) {
	d := grokrig.NewBatchDesk(t)
	inner := func(key string, value any) harness.Object {
		return harness.Object{"batch_result": harness.Object{key: value}}
	}
	cases := []struct {
		result harness.Object
		code   string
	}{
		{inner("error", "broken"+grokrig.AccountDetails), "SERVICE_ERROR"},
		{inner("error", harness.Object{"code": 8, "message": "out of credit" + grokrig.AccountDetails}), "QUOTA_EXHAUSTED"},
		{inner("error", harness.Object{"code": 1, "message": "stopped"}), "CANCELLED"},
		{harness.Object{"error_message": "model not found" + grokrig.AccountDetails}, "MODEL_UNAVAILABLE"},
		{inner("response", "unknown"), "INVALID_OUTPUT"},
		{inner("response", harness.Object{"image_generation": harness.Object{}}), "INVALID_OUTPUT"},
		{standin.Reply{Text: "Prose."}.InBatch(), "INVALID_OUTPUT"},
		{grokrig.Requesting("list", ".", "").InBatch(), "INVALID_OUTPUT"},
		{grokrig.CutOff.InBatch(), "OUTPUT_LIMIT"},
		{standin.Reply{Ending: standin.Refused}.InBatch(), "REFUSED"},
		{standin.Reply{Text: "Hello.", Model: "other"}.InBatch(), "WRONG_MODEL"},
	}
	for _, tc := range cases {
		id := d.Submit("review")
		d.Model.AnswerBatch(func(standin.Request) map[string]any { return tc.result })
		if r := d.Look(id); r.Error.Code != tc.code || strings.Contains(r.Shown, standin.TeamID) {
			t.Errorf("%v: want %s, got %s", tc.result, tc.code, r.Shown)
		}
	}
	d.WantBatched(len(cases), len(cases))
}

func TestBatchExpiryKeepsTheAnswersSoFar(t *testing.T) {
	d, _ := grokrig.NewLargeDesk(t)
	id := grokrig.WithBatchKey(d).Submit("review")
	answerParts(d, map[int]harness.Object{2: grokrig.Judging("approve").InBatch()})
	d.Model.ExpireBatch("2020-01-01")
	d.Look(id).WantParts(t, "partial", "failed", "done", "failed")

	id = d.Submit("consult", "Why?")
	d.Model.ExpireBatch("2020-01-01T00:00:00Z")
	d.Look(id).Want(t, "failed", "TIMEOUT")

	id = d.Submit("consult", "Why?")
	d.Model.Override("/v1/batches/batch_3", standin.Reply{Status: http.StatusNotFound})
	d.Look(id).Want(t, "running", "")
	editBatch(d, id, "expire_time", "2020-01-01")
	d.Look(id).Want(t, "failed", "TIMEOUT")
}

func TestBatchLosesNothingToTheNetwork(t *testing.T) {
	d, _ := grokrig.NewLargeDesk(t)
	grokrig.WithBatchKey(d).DropBatchCalls("/requests", true)
	id := d.Submit("review")
	answerBatch(d, grokrig.Judging("approve"))
	for _, call := range []string{"/batches/", "pagination_token=2"} {
		d.DropBatchCalls(call, false)
		check.Text(t, d.Look(id).Want(t, "running", "").Shown, "It is kept", "broke off")
	}
	d.Model.HookBatches(nil)
	d.Home.Unsetenv("XAI_API_KEY")
	check.Exit(t, d.Home.Run("jobs", id), 0, "is running", "AUTH_REQUIRED")
	d.Look(id).WantParts(t, "approve", "done", "done", "done")
	d.WantBatched(3, 3)
}

func TestBatchWhoseRequestsWereLostIsNotSentAgain(t *testing.T) {
	d := grokrig.NewBatchDesk(t)
	// Only a refusal proves that xAI has not taken them.
	d.Model.Override("/v1/batches/batch_1/requests", standin.Reply{Status: http.StatusRequestTimeout})
	id := d.Submit("review")
	check.Text(t, d.Look(id).Want(t, "running", "").Progress, "not yet received")
	editBatch(d, id, "created", time.Now().Add(-time.Hour))
	d.Look(id).Want(t, "failed", "SERVICE_ERROR")
	d.WantBatched(0, 0)
}

// killSubmission starts a batch review, and kills its worker once the stand-in has
// acted on the call whose path ends in suffix.
func killSubmission(d *grokrig.Desk, suffix string) (id string) {
	reached, killed := make(chan struct{}), make(chan struct{})
	defer close(killed)
	d.Model.HookBatches(func(r *http.Request, hasActed bool) {
		if hasActed && strings.HasSuffix(r.URL.Path, suffix) {
			close(reached)
			<-killed
		}
	})
	starter := d.Home.Command(harness.Binary(d.T, harness.Server), "review", "--batch")
	harness.Must(d.T, starter.Start())
	<-reached
	id, pid := d.Newest(), 0
	harness.Eventually(d.T, "the worker's pid", func() bool {
		pid, _ = strconv.Atoi(d.Home.ReadFile(grokrig.JobsDir + "/" + id + "/worker.lock"))
		return pid > 0
	})
	harness.Must(d.T, syscall.Kill(pid, syscall.SIGKILL))
	starter.Wait() // which returns once the worker is gone
	d.Model.HookBatches(nil)
	return id
}

func TestBatchSurvivesAKillWhileItsRequestsAreSent(t *testing.T) {
	d := grokrig.NewBatchDesk(t)
	id := killSubmission(d, "/requests")
	d.Look(id).Want(t, "running", "")
	answerBatch(d, grokrig.Judging("approve"))
	d.Look(id).Want(t, "done", "")
	d.WantBatched(1, 1)
}

func TestBatchIsNeverSubmittedByALook(t *testing.T) {
	d := grokrig.NewBatchDesk(t)
	id := killSubmission(d, "/batches")
	r := d.Look(id).Want(t, "failed", "WORKER_DIED")
	check.Text(t, r.Shown, "nothing was sent")
	check.Absent(t, "the report", r.Shown, "till.go", "may have used")
	d.WantBatched(0, 0)
	if d.Submit("review") == id {
		t.Error("a repeat joined the job that was never submitted")
	}
	d.WantBatched(1, 0)
}

func TestBatchCollectedLateLeavesANewerReviewStanding(t *testing.T) {
	d := grokrig.NewBatchDesk(t)
	fault := grokrig.Judging("needs_attention", grokrig.FaultAt("high", "till.go", 1, "return price + count"))
	faulty := d.Home.ReadFile("work/till.go")
	d.Model.Script(fault)
	check.Exit(t, d.Home.Run("review"), 0, "till.go:4")
	d.Repo.Write("till.go", strings.Replace(faulty, "price + count", "count * price", 1))
	id := d.Submit("review")

	d.Repo.Write("till.go", faulty)
	check.Exit(t, d.Home.Run("review"), 0, "till.go:4")
	before := d.Home.Run("findings", "--json").Stdout
	answerBatch(d, grokrig.Judging("approve"))
	if r := d.Look(id).Want(t, "done", ""); !strings.Contains(r.Shown, "not remembered") {
		t.Errorf("there is no warning in:\n%s", r.Shown)
	}
	if after := d.Home.Run("findings", "--json").Stdout; after != before {
		t.Errorf("the findings were:\n%s\nand are:\n%s", before, after)
	}
	check.Exit(t, d.Home.Run("review", "--since-last"), 0, "was not called")
}

// The record is written last, so to put it back is to kill the worker at its last step.
func TestBatchCollectedTwiceCountsOnce(t *testing.T) {
	d, _ := grokrig.NewLargeDesk(t)
	id := grokrig.WithBatchKey(d).Submit("review")
	record := d.Home.Path(grokrig.JobsDir, id, "job.json")
	waiting, err := os.ReadFile(record)
	harness.Must(t, err)
	answerParts(d, map[int]harness.Object{
		1: grokrig.Judging("needs_attention", grokrig.FaultAt("high", "a/one.go", 1, "line1")).InBatch(),
		2: {"error_message": "no"}, 3: grokrig.Judging("approve").InBatch(),
	})
	first := d.Look(id).Want(t, "done", "")
	harness.Must(t, os.WriteFile(record, waiting, 0o600))
	second := d.Look(id).Want(t, "done", "")
	if len(second.Findings) != 1 || second.Findings[0] != first.Findings[0] || second.Coverage.Missed != 2 || len(second.Warnings) != len(first.Warnings) {
		t.Errorf("first:\n%s\nthen:\n%s", first.Shown, second.Shown)
	}
	if listed := d.Home.Run("findings").Stdout; strings.Count(listed, "a/one.go") != 1 {
		t.Errorf("the memory holds:\n%s", listed)
	}
	d.WantBatched(3, 3)
}

func TestBatchCancel(t *testing.T) {
	d, _ := grokrig.NewLargeDesk(t)
	id := grokrig.WithBatchKey(d).Submit("review")
	answerParts(d, map[int]harness.Object{1: grokrig.Judging("approve").InBatch()})
	d.DropBatchCalls(":cancel", false)
	check.Exit(t, d.Home.Run("cancel", id), 1, "has not confirmed")
	d.Model.HookBatches(nil)
	d.Look(id).Want(t, "cancelled", "CANCELLED")

	id = d.Submit("consult", "Why?")
	d.Do("grok_cancel_job", harness.Object{"job_id": id}).Want(t, "cancelled", "CANCELLED")
	requests := d.Model.Requests()
	check.Text(t, requests[len(requests)-2].Path, "batch_2:cancel")

	id = d.Submit("consult", "Why?")
	answerBatch(d, standin.Reply{Text: "Paid for."})
	check.Exit(t, d.Home.Run("cancel", id), 0, "done")
	d.WantBatched(5, 5)
}

func TestBatchRefusals(t *testing.T) {
	d, _ := grokrig.NewLargeDesk(t)
	check.Exit(t, d.Home.Run("review", "--batch"), 1, "AUTH_REQUIRED", "needs an API key")
	check.Exit(t, d.Home.Run("consult", "--batch", "Why?"), 1, "AUTH_REQUIRED")
	grokrig.WithBatchKey(d, "GROK_MCP_MAX_COST_USD=1")
	check.Exit(t, d.Home.Run("review", "--batch", "--fail-on", "high"), 2, "cannot go with --fail-on")
	check.Exit(t, d.Home.Run("review", "--batch", "--format", "sarif"), 2, "--batch cannot")
	check.Exit(t, d.Home.Run("patch", "--batch", "Fix it."), 2, "batch")
	check.Exit(t, d.Home.Run("review", "--batch"), 1, "GROK_MCP_MAX_COST_USD")
	check.Exit(t, d.Home.Run("review", "--batch", "--preview"), 0, "nothing was sent")
	if requests := d.Model.Requests(); len(requests) > 0 {
		t.Errorf("%s was called", requests[0].Path)
	}
	d.Model.Override("/v1/batches/batch_1/requests", standin.Reply{Status: http.StatusPaymentRequired})
	check.Exit(t, d.Home.Run("consult", "--batch", "Why?"), 1, "QUOTA_EXHAUSTED")
	d.WantBatched(0, 0)
}

package tests

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

var (
	inBackground = harness.Object{"wait_seconds": 0}
	halfAReview  = standin.Reply{Text: `{"summary":"So far`, Ending: standin.Stalled}
)

// awaitHalfAReview returns the newest job once its worker has all of that text.
func (d *desk) awaitHalfAReview() (id string) {
	d.t.Helper()
	d.awaitPrompts(1)
	id = d.newest()
	harness.Eventually(d.t, "the partial text", func() bool {
		text, _ := os.ReadFile(d.home.Path(jobsDir, id, "partial.txt"))
		return string(text) == halfAReview.Text
	})
	return id
}

func TestJobOutlivesItsCallAndServer(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"cancelled call", "EOF", "SIGTERM", "SIGKILL to the group"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			release := d.hold(judging("approve"))
			cmd := d.home.Command(harness.Binary(t, harness.Server))
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			first, err := harness.Start(cmd, harness.Options{})
			harness.Must(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var call sync.WaitGroup
			call.Go(func() { first.Call(ctx, "grok_review", nil) })
			d.awaitPrompts(1)

			switch ending {
			case "cancelled call":
				cancel()
				call.Wait()
			case "SIGTERM":
				first.Process().Signal(syscall.SIGTERM)
				first.Wait()
			case "SIGKILL to the group":
				syscall.Kill(-first.Process().Pid, syscall.SIGKILL)
			}
			first.Close()
			id := d.look(d.newest()).want(t, "running", "").ID
			release()
			wantText(t, d.await(id).want(t, "done", "").shown, "Verdict: approve")
			d.wantPrompts(1)
		})
	}
}

func TestJobCallReturnsBeforeTheClientGivesUp(t *testing.T) {
	t.Parallel()
	d := newDesk(t, halfAReview)
	d.client = d.home.Serve(harness.Options{Progress: true}, "serve", "--client-timeout", "5s")
	got := d.do("grok_review", nil).want(t, "running", "")
	wantText(t, got.shown, got.ID, "grok_jobs", "Do not start it again")
	d.do("grok_jobs", harness.Object{"job_id": got.ID, "wait_seconds": 1}).want(t, "running", "")
	if !slices.ContainsFunc(d.client.Others(), func(m harness.Message) bool { return strings.Contains(string(m.Params), got.ID+": round 1") }) {
		t.Errorf("no progress names the job: %s", d.client.Others())
	}
}

func TestJobIsStopped(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"tool", "command", "Ctrl-C", "frozen worker"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, halfAReview)
			grokAlive := d.watchGrok()
			var said strings.Builder
			starter := d.home.Command(harness.Binary(t, harness.Server), "review")
			starter.Stderr = &said
			harness.Must(t, starter.Start())
			id := d.awaitHalfAReview()

			switch way {
			case "frozen worker":
				d.signalWorker(syscall.SIGSTOP)
				fallthrough
			case "tool":
				d.do("grok_cancel_job", harness.Object{"job_id": id}).want(t, "cancelled", "CANCELLED")
			case "command":
				wantExit(t, d.home.Run("cancel", id), 0, "cancelled")
			case "Ctrl-C":
				starter.Process.Signal(os.Interrupt)
			}
			starter.Wait()
			wantExit(t, harness.Outcome{Stderr: said.String(), Code: starter.ProcessState.ExitCode()}, 1, "[CANCELLED]", halfAReview.Text)
			wantText(t, d.look(id).want(t, "cancelled", "CANCELLED").Text, halfAReview.Text)
			harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
		})
	}
}

func TestJobSurvivesThoseWhoOnlyWait(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	release := d.hold(judging("approve"))
	starter := d.home.Command(harness.Binary(t, harness.Server), "review")
	harness.Must(t, starter.Start())
	d.awaitPrompts(1)
	starter.Process.Signal(syscall.SIGHUP)
	starter.Wait()

	joiner := d.home.Command(harness.Binary(t, harness.Server), "review")
	stderr, err := joiner.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, joiner.Start())
	said := bufio.NewReader(stderr)
	warning, _ := said.ReadString('\n')
	joiner.Process.Signal(os.Interrupt)
	rest, _ := io.ReadAll(said)
	joiner.Wait()
	wantText(t, warning+string(rest), "already running", "the job goes on")

	release()
	d.await(d.newest()).want(t, "done", "")
	d.wantPrompts(1)
}

func TestJobIsPaidForOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	release := d.hold(judging("approve"))
	ids := make([]string, 6)
	var racers sync.WaitGroup
	for i := range ids {
		racers.Go(func() { ids[i] = strings.TrimSpace(d.home.Run("review", "--background").Stdout) })
	}
	racers.Wait()
	joined := d.do("grok_review", inBackground)
	wantText(t, strings.Join(joined.Warnings, ""), "already running")
	if ids = slices.Compact(ids); !slices.Equal(ids, []string{joined.ID}) {
		t.Fatalf("one request became %q and %s", ids, joined.ID)
	}

	ids = append(ids, d.do("grok_review", harness.Object{"wait_seconds": 0, "effort": "high"}).ID)
	d.repo.Write("till.go", tillAfter+"// edited\n")
	ids = append(ids, d.do("grok_review", inBackground).ID)
	release()
	for _, id := range ids {
		d.await(id).want(t, "done", "")
	}
	d.wantPrompts(3)
	d.do("grok_review", nil) // a job that has ended is not joined
	d.wantPrompts(4)
}

func TestJobWithADeadWorker(t *testing.T) {
	t.Parallel()
	d := newDesk(t, halfAReview)
	grokAlive := d.watchGrok()
	d.do("grok_review", inBackground)
	id := d.awaitHalfAReview()
	d.signalWorker(syscall.SIGKILL)
	if !grokAlive() {
		t.Fatal("the CLI ended by itself, so this proves nothing")
	}
	if got := d.await(id).want(t, "failed", "WORKER_DIED"); got.Text != halfAReview.Text || got.Verdict != "" {
		t.Errorf("got %+v", got)
	}
	harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
	if left := runDirs(d.home); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
	d.model.Script(judging("approve"))
	d.do("grok_review", nil).want(t, "done", "")
}

func TestJobStoppedByAShutdownIsNotCancelled(t *testing.T) {
	t.Parallel()
	d := newDesk(t, halfAReview)
	grokAlive := d.watchGrok()
	d.do("grok_review", inBackground)
	id := d.awaitHalfAReview()
	d.signalWorker(syscall.SIGTERM)
	wantText(t, d.await(id).want(t, "failed", "WORKER_DIED").shown, "signal", halfAReview.Text)
	harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
}

func TestJobTimeLimits(t *testing.T) {
	t.Parallel()
	for setting, code := range map[string]string{"GROK_MCP_IDLE_TIMEOUT_MS": "STALLED", "GROK_MCP_JOB_TIMEOUT_MS": "TIMEOUT"} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, halfAReview)
			grokAlive := d.watchGrok()
			d.restart(setting + "=1000")
			d.fails("grok_review", nil, code, "limit of 1s", setting)
			harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
		})
	}
}

func TestJobsAtOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t, halfAReview)
	numbered := func(n int) harness.Object {
		return harness.Object{"question": fmt.Sprint("Number ", n), "wait_seconds": 0}
	}
	for n := range 4 {
		d.do("grok_consult", numbered(n))
	}
	wantExit(t, d.home.Run("review"), 1, "[BUSY]", "limit of 4", "GROK_MCP_MAX_JOBS")
	joined := d.do("grok_consult", numbered(0)) // joining takes no place
	d.do("grok_cancel_job", harness.Object{"job_id": joined.ID})
	d.do("grok_consult", numbered(4))
	d.fails("grok_consult", numbered(5), "BUSY")
	d.restart("GROK_MCP_MAX_JOBS=5")
	d.do("grok_consult", numbered(5))
}

func TestJobAfterTheBinaryIsReplaced(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	program, err := os.ReadFile(harness.Binary(t, harness.Server))
	harness.Must(t, err)
	installed := d.home.Path("bin/codex-grok-mcp")
	install := func(content string) {
		next := d.home.WriteFile("bin/next", content)
		harness.Must(t, errors.Join(os.Chmod(next, 0o700), os.Rename(next, installed)))
	}
	install(string(program))
	d.client, err = harness.Start(d.home.Command(installed), harness.Options{})
	harness.Must(t, err)
	defer d.client.Close()
	d.do("grok_jobs", nil)

	install(string(program))
	d.do("grok_review", nil).want(t, "done", "")
	install("#!/bin/sh\nexit 2\n") // a version that does not understand this server
	d.fails("grok_review", nil, "WORKER_DIED", "open a new task")
	harness.Must(t, os.Remove(installed))
	d.fails("grok_review", nil, "WORKER_DIED", "open a new task", "nothing was sent")
	d.wantPrompts(1)
}

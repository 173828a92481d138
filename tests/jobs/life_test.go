package jobs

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

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestJobOutlivesItsCallAndServer(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"cancelled call", "EOF", "SIGTERM", "SIGKILL to the group"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			d := grokrig.NewDesk(t)
			release := d.Hold(grokrig.Judging("approve"))
			cmd := d.Home.Command(harness.Binary(t, harness.Server))
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			first, err := harness.Start(cmd, harness.Options{})
			harness.Must(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var call sync.WaitGroup
			call.Go(func() { first.Call(ctx, "grok_review", nil) })
			d.AwaitPrompts(1)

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
			id := d.Look(d.Newest()).Want(t, "running", "").ID
			release()
			check.Text(t, d.Await(id).Want(t, "done", "").Shown, "Verdict: approve")
			d.WantPrompts(1)
		})
	}
}

func TestJobCallReturnsBeforeTheClientGivesUp(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.HalfAReview)
	d.Client = d.Home.Serve(harness.Options{Progress: true}, "serve", "--client-timeout", "5s")
	got := d.Do("grok_review", nil).Want(t, "running", "")
	check.Text(t, got.Shown, got.ID, "grok_jobs", "Do not start it again")
	d.Do("grok_jobs", harness.Object{"job_id": got.ID, "wait_seconds": 1}).Want(t, "running", "")
	if !slices.ContainsFunc(d.Client.Others(), func(m harness.Message) bool { return strings.Contains(string(m.Params), got.ID+": round 1") }) {
		t.Errorf("no progress names the job: %s", d.Client.Others())
	}
}

func TestJobIsStopped(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"tool", "command", "Ctrl-C", "frozen worker"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			d := grokrig.NewDesk(t, grokrig.HalfAReview)
			grokAlive := d.WatchGrok()
			var said strings.Builder
			starter := d.Home.Command(harness.Binary(t, harness.Server), "review")
			starter.Stderr = &said
			harness.Must(t, starter.Start())
			id := d.AwaitHalfAReview()

			switch way {
			case "frozen worker":
				d.SignalWorker(syscall.SIGSTOP)
				fallthrough
			case "tool":
				d.Do("grok_cancel_job", harness.Object{"job_id": id}).Want(t, "cancelled", "CANCELLED")
			case "command":
				check.Exit(t, d.Home.Run("cancel", id), 0, "cancelled")
			case "Ctrl-C":
				starter.Process.Signal(os.Interrupt)
			}
			starter.Wait()
			check.Exit(t, harness.Outcome{Stderr: said.String(), Code: starter.ProcessState.ExitCode()}, 1, "[CANCELLED]", grokrig.HalfAReview.Text)
			check.Text(t, d.Look(id).Want(t, "cancelled", "CANCELLED").Text, grokrig.HalfAReview.Text)
			harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
		})
	}
}

func TestJobSurvivesThoseWhoOnlyWait(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	release := d.Hold(grokrig.Judging("approve"))
	starter := d.Home.Command(harness.Binary(t, harness.Server), "review")
	harness.Must(t, starter.Start())
	d.AwaitPrompts(1)
	starter.Process.Signal(syscall.SIGHUP)
	starter.Wait()

	joiner := d.Home.Command(harness.Binary(t, harness.Server), "review")
	stderr, err := joiner.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, joiner.Start())
	said := bufio.NewReader(stderr)
	warning, _ := said.ReadString('\n')
	joiner.Process.Signal(os.Interrupt)
	rest, _ := io.ReadAll(said)
	joiner.Wait()
	check.Text(t, warning+string(rest), "already running", "the job goes on")

	release()
	d.Await(d.Newest()).Want(t, "done", "")
	d.WantPrompts(1)
}

func TestJobIsPaidForOnce(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	release := d.Hold(grokrig.Judging("approve"))
	ids := make([]string, 6)
	var racers sync.WaitGroup
	for i := range ids {
		racers.Go(func() { ids[i] = strings.TrimSpace(d.Home.Run("review", "--background").Stdout) })
	}
	racers.Wait()
	joined := d.Do("grok_review", grokrig.InBackground)
	check.Text(t, strings.Join(joined.Warnings, ""), "already running")
	if ids = slices.Compact(ids); !slices.Equal(ids, []string{joined.ID}) {
		t.Fatalf("one request became %q and %s", ids, joined.ID)
	}

	ids = append(ids, d.Do("grok_review", harness.Object{"wait_seconds": 0, "effort": "high"}).ID)
	d.Repo.Write("till.go", grokrig.TillAfter+"// edited\n")
	ids = append(ids, d.Do("grok_review", grokrig.InBackground).ID)
	release()
	for _, id := range ids {
		d.Await(id).Want(t, "done", "")
	}
	d.WantPrompts(3)
	d.Do("grok_review", nil) // a job that has ended is not joined
	d.WantPrompts(4)
}

func TestJobWithADeadWorker(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.HalfAReview)
	grokAlive := d.WatchGrok()
	d.Do("grok_review", grokrig.InBackground)
	id := d.AwaitHalfAReview()
	d.SignalWorker(syscall.SIGKILL)
	if !grokAlive() {
		t.Fatal("the CLI ended by itself, so this proves nothing")
	}
	if got := d.Await(id).Want(t, "failed", "WORKER_DIED"); got.Text != grokrig.HalfAReview.Text || got.Verdict != "" {
		t.Errorf("got %+v", got)
	}
	harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
	if left := grokrig.RunDirs(d.Home); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
	d.Model.Script(grokrig.Judging("approve"))
	d.Do("grok_review", nil).Want(t, "done", "")
}

func TestJobStoppedByAShutdownIsNotCancelled(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.HalfAReview)
	grokAlive := d.WatchGrok()
	d.Do("grok_review", grokrig.InBackground)
	id := d.AwaitHalfAReview()
	d.SignalWorker(syscall.SIGTERM)
	check.Text(t, d.Await(id).Want(t, "failed", "WORKER_DIED").Shown, "signal", grokrig.HalfAReview.Text)
	harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
}

func TestJobTimeLimits(t *testing.T) {
	t.Parallel()
	for setting, code := range map[string]string{"GROK_MCP_IDLE_TIMEOUT_MS": "STALLED", "GROK_MCP_JOB_TIMEOUT_MS": "TIMEOUT"} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			d := grokrig.NewDesk(t, grokrig.HalfAReview)
			grokAlive := d.WatchGrok()
			d.Restart(setting + "=1000")
			d.Fails("grok_review", nil, code, "limit of 1s", setting)
			harness.Eventually(t, "the CLI to end", func() bool { return !grokAlive() })
		})
	}
}

func TestJobsAtOnce(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.HalfAReview)
	numbered := func(n int) harness.Object {
		return harness.Object{"question": fmt.Sprint("Number ", n), "wait_seconds": 0}
	}
	for n := range 4 {
		d.Do("grok_consult", numbered(n))
	}
	check.Exit(t, d.Home.Run("review"), 1, "[BUSY]", "limit of 4", "GROK_MCP_MAX_JOBS")
	joined := d.Do("grok_consult", numbered(0)) // joining takes no place
	d.Do("grok_cancel_job", harness.Object{"job_id": joined.ID})
	d.Do("grok_consult", numbered(4))
	d.Fails("grok_consult", numbered(5), "BUSY")
	d.Restart("GROK_MCP_MAX_JOBS=5")
	d.Do("grok_consult", numbered(5))
}

func TestJobAfterTheBinaryIsReplaced(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	program, err := os.ReadFile(harness.Binary(t, harness.Server))
	harness.Must(t, err)
	installed := d.Home.Path("bin/codex-grok-mcp")
	install := func(content string) {
		next := d.Home.WriteFile("bin/next", content)
		harness.Must(t, errors.Join(os.Chmod(next, 0o700), os.Rename(next, installed)))
	}
	install(string(program))
	d.Client, err = harness.Start(d.Home.Command(installed), harness.Options{})
	harness.Must(t, err)
	defer d.Client.Close()
	d.Do("grok_jobs", nil)

	install(string(program))
	d.Do("grok_review", nil).Want(t, "done", "")
	install("#!/bin/sh\nexit 2\n") // a version that does not understand this server
	d.Fails("grok_review", nil, "WORKER_DIED", "open a new task")
	harness.Must(t, os.Remove(installed))
	d.Fails("grok_review", nil, "WORKER_DIED", "open a new task", "nothing was sent")
	d.WantPrompts(1)
}

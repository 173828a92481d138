package review

import (
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestPreviewCallsNothingSent(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("b.txt", "new\n")
	out := c.Home.Run("review", "--preview")
	check.Exit(t, out, 0, "Would send:\n  b.txt")
	check.Absent(t, "the preview", out.Stdout, "Sent:")
}

func TestReviewIsNotMisledByAStrayFile(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Git("checkout", "-b", "feature")
	c.Write("b.txt", "new\n")
	c.Commit()
	c.Write("review.txt", "")
	c.Write(".DS_Store", "\x00")
	if p := c.Preview().Diffs("b.txt").Warns(`"review.txt", untracked and empty`); p.Scope != "branch" {
		t.Errorf("the scope is %s", p.Scope)
	}
	c.Write("c.txt", "real work\n")
	c.Preview().Diffs("b.txt", "c.txt", "review.txt")
}

func TestReviewWithholdsEverydayCopiesOfSecrets(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write(".env", "COLOUR=canary-moved\n")
	c.Commit()
	c.Git("rm", "--cached", ".env")
	c.Write("settings.txt", "COLOUR=canary-moved\n")
	harness.Must(t, syscall.Unlink(c.Path(".env")))
	for _, name := range []string{".env copy", ".env (1)", ".env2", "#.env#", "app.env.local", "env.production", "secrets/prod.yaml", "db_password.txt", "api_key.txt"} {
		c.Write(name, "canary\n")
	}
	c.Write("secrets/store.go", "package secrets\n")
	check.Absent(t, "the text", c.Preview().Diffs("secrets/store.go").Text, "canary")
}

func TestConsultReadsNothingOfGitsOwnOrHidden(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write(".gitattributes", "prod.yml filter=git-crypt\n")
	c.Write("prod.yml", "canary\n")
	c.Write("../.kube/config", "canary\n")
	c.Git("update-index", "--skip-worktree", "a.txt")
	c.Write("a.txt", "canary\n")
	consult := func(path, file string) harness.Outcome {
		return c.Home.Run("consult", "--preview-text", "--path", path, "--file", file, "What is in it?")
	}
	check.Exit(t, consult(".git", "config"), 1, "[NOT_A_REPOSITORY]")
	for file, want := range map[[2]string]string{{"../.kube", "config"}: "credential", {"..", "work/prod.yml"}: "encrypted", {".", "a.txt"}: "1| one"} {
		text := consult(file[0], file[1]).Stdout
		check.Text(t, text, want)
		check.Absent(t, "the text", text, "canary")
	}
}

func TestGatePassesALargeImageButNotCodeThatTurnedBinary(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	d.Repo.Write("logo.png", strings.Repeat("\x00", 3<<20))
	check.Exit(t, d.Home.Run("review", "--fail-on", "high"), 0)
	d.Repo.Write("till.go", grokrig.TillAfter+strings.Repeat("\x00", 100))
	check.Exit(t, d.Home.Run("review", "--fail-on", "high"), 1, "was text")
}

func TestJobThatEndedUnreadIsNotPaidForAgain(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"), grokrig.Judging("approve"))
	id := strings.TrimSpace(d.Home.Run("review", "--background").Stdout)
	harness.Eventually(t, "the job to end", func() bool { return strings.Contains(d.Home.Run("jobs").Stdout, "done") })
	if again := d.Do("grok_review", nil); again.ID != id {
		t.Errorf("job %s was started beside %s", again.ID, id)
	}
	d.WantPrompts(1)
	d.Do("grok_review", nil)
	d.WantPrompts(2)
}

func TestHungWorkerIsKilledPastItsLimit(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.HalfAReview)
	d.WatchGrok()
	d.Do("grok_review", grokrig.InBackground)
	id := d.AwaitHalfAReview()
	d.SignalWorker(syscall.SIGSTOP)
	d.EditRecord(id, "deadline", "2020-01-01T00:00:00Z")
	d.Await(id).Want(t, "failed", "TIMEOUT")
}

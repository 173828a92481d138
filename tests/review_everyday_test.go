package tests

import (
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestPreviewCallsNothingSent(t *testing.T) {
	c := newCheckout(t)
	c.Write("b.txt", "new\n")
	out := c.home.Run("review", "--preview")
	wantExit(t, out, 0, "Would send:\n  b.txt")
	wantAbsent(t, "the preview", out.Stdout, "Sent:")
}

func TestReviewIsNotMisledByAStrayFile(t *testing.T) {
	c := newCheckout(t)
	c.Git("checkout", "-b", "feature")
	c.Write("b.txt", "new\n")
	c.Commit()
	c.Write("review.txt", "")
	c.Write(".DS_Store", "\x00")
	if p := c.preview().diffs("b.txt").warns(`"review.txt", untracked and empty`); p.Scope != "branch" {
		t.Errorf("the scope is %s", p.Scope)
	}
	c.Write("c.txt", "real work\n")
	c.preview().diffs("b.txt", "c.txt", "review.txt")
}

func TestReviewWithholdsEverydayCopiesOfSecrets(t *testing.T) {
	c := newCheckout(t)
	c.Write(".env", "COLOUR=canary-moved\n")
	c.Commit()
	c.Git("rm", "--cached", ".env")
	c.Write("settings.txt", "COLOUR=canary-moved\n")
	harness.Must(t, syscall.Unlink(c.Path(".env")))
	for _, name := range []string{".env copy", ".env (1)", ".env2", "#.env#", "app.env.local", "env.production", "secrets/prod.yaml", "db_password.txt", "api_key.txt"} {
		c.Write(name, "canary\n")
	}
	c.Write("secrets/store.go", "package secrets\n")
	wantAbsent(t, "the text", c.preview().diffs("secrets/store.go").text, "canary")
}

func TestConsultReadsNothingOfGitsOwnOrHidden(t *testing.T) {
	c := newCheckout(t)
	c.Write(".gitattributes", "prod.yml filter=git-crypt\n")
	c.Write("prod.yml", "canary\n")
	c.Write("../.kube/config", "canary\n")
	c.Git("update-index", "--skip-worktree", "a.txt")
	c.Write("a.txt", "canary\n")
	consult := func(path, file string) harness.Outcome {
		return c.home.Run("consult", "--preview-text", "--path", path, "--file", file, "What is in it?")
	}
	wantExit(t, consult(".git", "config"), 1, "[NOT_A_REPOSITORY]")
	for file, want := range map[[2]string]string{{"../.kube", "config"}: "credential", {"..", "work/prod.yml"}: "encrypted", {".", "a.txt"}: "1| one"} {
		text := consult(file[0], file[1]).Stdout
		wantText(t, text, want)
		wantAbsent(t, "the text", text, "canary")
	}
}

func TestGatePassesALargeImageButNotCodeThatTurnedBinary(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	d.repo.Write("logo.png", strings.Repeat("\x00", 3<<20))
	wantExit(t, d.home.Run("review", "--fail-on", "high"), 0)
	d.repo.Write("till.go", tillAfter+strings.Repeat("\x00", 100))
	wantExit(t, d.home.Run("review", "--fail-on", "high"), 1, "was text")
}

func TestJobThatEndedUnreadIsNotPaidForAgain(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"), judging("approve"))
	id := strings.TrimSpace(d.home.Run("review", "--background").Stdout)
	harness.Eventually(t, "the job to end", func() bool { return strings.Contains(d.home.Run("jobs").Stdout, "done") })
	if again := d.do("grok_review", nil); again.ID != id {
		t.Errorf("job %s was started beside %s", again.ID, id)
	}
	d.wantPrompts(1)
	d.do("grok_review", nil)
	d.wantPrompts(2)
}

func TestHungWorkerIsKilledPastItsLimit(t *testing.T) {
	t.Parallel()
	d := newDesk(t, halfAReview)
	d.watchGrok()
	d.do("grok_review", inBackground)
	id := d.awaitHalfAReview()
	d.signalWorker(syscall.SIGSTOP)
	d.editRecord(id, "deadline", "2020-01-01T00:00:00Z")
	d.await(id).want(t, "failed", "TIMEOUT")
}

package review

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// A pullRequest is a server's repository. The branch feature has two commits,
// main has moved on since it left, and refs/pull/1/merge merges the two.
type pullRequest struct {
	grokrig.Checkout
	url, fork, first, main string
}

func newPullRequest(t *testing.T) pullRequest {
	p := pullRequest{Checkout: grokrig.NewCheckout(t)}
	p.WithGrok(grokrig.Judging("approve"))
	p.fork = p.Git("rev-parse", "HEAD")
	p.Git("switch", "--create", "feature")
	p.first = p.CommitFile("first.py", "first()\n")
	p.CommitFile("second.py", "second()\n")
	p.Git("switch", "main")
	p.main = p.CommitFile("theirs.py", "theirs()\n")
	p.Git("switch", "--detach")
	p.Git("merge", "--no-edit", "feature")
	p.Git("update-ref", "refs/pull/1/merge", "HEAD")
	p.Git("switch", "main")
	p.url = p.Publish()
	return p
}

// fetchAlone checks out one ref as CI systems do.
func (p pullRequest) fetchAlone(ref, depth string) {
	local := "refs/remotes/" + strings.Replace(ref, "heads/", "origin/", 1)
	p.Git("init", "--quiet")
	p.Git("remote", "add", "origin", p.url)
	p.Git("fetch", "--quiet", "--no-tags", "--depth="+depth, "origin", "+refs/"+ref+":"+local)
	p.Git("checkout", "--quiet", "--detach", local)
}

func (p pullRequest) event(content harness.Object) {
	p.Home.Setenv("GITHUB_EVENT_PATH", p.Home.WriteFile("event.json", grokrig.Saying(content).Text))
}

func TestCheckoutWithoutItsBaseFailsUntilCured(t *testing.T) {
	t.Parallel()
	for name, checkOut := range map[string]func(pullRequest){
		"Actions": func(p pullRequest) {
			p.fetchAlone("pull/1/merge", "1")
			p.Home.Setenv("GITHUB_BASE_REF", "main")
			p.event(harness.Object{"pull_request": harness.Object{"base": harness.Object{"sha": p.main}}})
		},
		"Actions, with no variables": func(p pullRequest) { p.fetchAlone("pull/1/merge", "1") },
		"GitLab": func(p pullRequest) {
			p.fetchAlone("heads/feature", "2")
			p.Home.Setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", p.fork)
			p.Home.Setenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main")
		},
		"depth 1": func(p pullRequest) { p.Git("clone", "--quiet", "--depth=1", "--branch=feature", p.url, ".") },
		"depth 1, of the server's HEAD": func(p pullRequest) {
			p.Git("-C", "../server", "switch", "feature")
			p.Git("clone", "--quiet", "--depth=1", p.url, ".")
		},
		"depth 1, of every branch": func(p pullRequest) {
			p.Git("clone", "--quiet", "--depth=1", "--no-single-branch", "--branch=feature", p.url, ".")
		},
		"one branch": func(p pullRequest) { p.Git("clone", "--quiet", "--single-branch", "--branch=feature", p.url, ".") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPullRequest(t)
			checkOut(p)
			check.Exit(t, p.Home.Run("review"), 1, "[UNKNOWN_BASE]")
			p.Write("build.log", "left by an earlier step\n")
			failure := p.Gate()
			check.Exit(t, failure, 1, "[UNKNOWN_BASE]")
			p.Cure(failure)
			p.Remove("build.log")
			p.Preview().Diffs("first.py", "second.py")
			check.Exit(t, p.Gate(), 0, "2 reviewed")
		})
	}
}

func TestBaseComesFromTheCISystem(t *testing.T) {
	t.Parallel()
	zeros := strings.Repeat("0", 40)
	full := func(p pullRequest) { p.Git("clone", "--quiet", "--branch=feature", p.url, ".") }
	for name, c := range map[string]struct {
		checkOut func(pullRequest)
		want     string
	}{
		"a pull request at depth 2": {func(p pullRequest) {
			p.fetchAlone("pull/1/merge", "2")
			p.Home.Setenv("GITHUB_BASE_REF", "main")
		}, "first.py second.py"},
		"a stacked pull request": {func(p pullRequest) {
			full(p)
			p.Git("update-ref", "refs/remotes/origin/lower", p.first)
			p.Home.Setenv("GITHUB_BASE_REF", "lower")
		}, "second.py"},
		"a push":        {func(p pullRequest) { full(p); p.event(harness.Object{"before": p.first}) }, "second.py"},
		"a new branch":  {func(p pullRequest) { full(p); p.event(harness.Object{"before": zeros}) }, "first.py second.py"},
		"a forced push": {func(p pullRequest) { full(p); p.Home.Setenv("CI_COMMIT_BEFORE_SHA", strings.Repeat("1", 40)) }, "first.py second.py"},
		"a merge queue": {func(p pullRequest) {
			full(p)
			p.event(harness.Object{"merge_group": harness.Object{"base_sha": p.first}})
		}, "second.py"},
		"a push to main": {func(p pullRequest) { p.fetchAlone("heads/main", "2"); p.Home.Setenv("CI_COMMIT_BEFORE_SHA", p.fork) }, "theirs.py"},
		"a merge request": {func(p pullRequest) {
			p.fetchAlone("heads/feature", "20")
			p.Home.Setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", p.fork)
			p.Home.Setenv("CI_COMMIT_BEFORE_SHA", zeros)
		}, "first.py second.py"},

		"a lone commit of main": {func(p pullRequest) { p.Git("clone", "--quiet", "--depth=1", p.url, ".") }, ""},
		"a forced push to main": {func(p pullRequest) {
			p.Git("clone", "--quiet", p.url, ".")
			p.event(harness.Object{"before": strings.Repeat("1", 40)})
		}, ""},
		"the base in place of the request": {func(p pullRequest) {
			p.Git("clone", "--quiet", p.url, ".")
			p.Home.Setenv("GITHUB_BASE_REF", "main")
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPullRequest(t)
			if c.checkOut(p); c.want == "" {
				check.Exit(t, p.Gate(), 1, "[UNKNOWN_BASE]")
			} else {
				p.Preview().Diffs(strings.Fields(c.want)...)
			}
		})
	}
}

func TestDefaultBaseIsTheNearestOtherDefaultBranch(t *testing.T) {
	p := newPullRequest(t)
	p.Git("clone", "--quiet", p.url, ".")
	check.Exit(t, p.Gate(), 0, "nothing to review")
	head := p.CommitFile("unpushed.py", "unpushed()\n")
	got := p.Preview().Diffs("unpushed.py")
	if want := (grokrig.Coverage{Reviewed: 1, Branch: "main", BaseCommit: p.main, HeadCommit: head}); got.Coverage != want || got.Base != "origin/main" {
		t.Errorf("got %+v against %s, want %+v", got.Coverage, got.Base, want)
	}

	// In a fork, origin's main is the stale one.
	p.Git("switch", "--create", "topic")
	p.Git("branch", "--force", "main", p.fork)
	p.Git("update-ref", "refs/remotes/origin/main", p.fork)
	p.Git("remote", "add", "--fetch", "upstream", p.url)
	check.Exit(t, p.Home.Run("review", "--preview"), 0, "Compared "+p.main[:12]+" (of upstream/main) with "+head[:12]+", on branch topic.")
	p.Preview("--base", "main").Diffs("unpushed.py", "theirs.py").Warns("main is behind upstream/main", "--base upstream/main")
	p.Git("branch", "--delete", "--force", "main")
	p.Preview("--base", "main").Diffs("unpushed.py")
}

func TestBranchIsItsOwnBaseOnlyWithNoRemote(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.WithGrok(grokrig.Judging("approve"))
	c.Write("a.txt", "changed\n")
	check.Exit(t, c.Gate(), 0, "1 reviewed")
	c.Git("branch", "--move", "work")
	check.Exit(t, c.Gate(), 0, "1 reviewed")
	c.Git("branch", "other")
	check.Exit(t, c.Gate(), 1, "[UNKNOWN_BASE]", "Give a base")
	c.Git("branch", "--move", "main")
	c.Git("remote", "add", "origin", c.Home.Path("server"))
	check.Exit(t, c.Gate(), 1, "[UNKNOWN_BASE]", "git fetch origin")
	c.Preview().Diffs("a.txt").Warns("whether the branch also has commits is unknown")
}

func TestClonesThatLackWhatARevisionNeeds(t *testing.T) {
	p := newPullRequest(t)
	p.Git("clone", "--quiet", "--depth=1", "--branch=feature", p.url, ".")
	check.Exit(t, p.Gate("--base", "main"), 1, "[UNKNOWN_BASE]", "shallow")
	failure := p.Gate("--commit", "HEAD")
	check.Exit(t, failure, 1, "[UNKNOWN_BASE]", "parent", "shallow")
	p.Cure(failure)
	p.Preview("--commit", "HEAD").Diffs("second.py")
	p.Preview("--base", "main").Diffs("first.py", "second.py")
}

func TestBloblessCloneFailsUntilCured(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.WithGrok(grokrig.Judging("approve"))
	c.CommitFile("a.txt", "one\nthree\n")
	c.Git("clone", "--quiet", "--filter=blob:none", c.Publish(), ".")
	failure := c.Gate("--commit", "HEAD")
	check.Exit(t, failure, 1, "[GIT_FAILED]", "blobless")
	c.Cure(failure)
	c.Preview("--commit", "HEAD").Shows("-two\n+three\n")
}

func TestSafeDirectoryIsTheOnlyKeyTakenFromTheEnvironment(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("b.txt", "new\n")
	if os.Chown(c.Dir, os.Getuid()+1, -1) != nil { // only root may
		wrapGit(c, "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1")
	}
	c.Refuses("--preview", "[GIT_FAILED]", "safe.directory")
	c.Home.Env = append(c.Home.Env, "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0="+c.Home.WriteFile("hide-all", "*\n"),
		"GIT_CONFIG_KEY_1=safe.directory", "GIT_CONFIG_VALUE_1="+c.Dir)
	c.Preview().Diffs("b.txt")
}

func TestBranchThatMerelyHoldsTheWorkIsNotItsBase(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][]string{
		"unpushed main, then a branch": {"clone --quiet URL .", "reset --hard origin/feature", "switch --create topic"},
		"a contributor's main":         {"clone --quiet URL .", "remote add fork URL", "fetch fork feature:refs/remotes/fork/main", "switch --create pr fork/main"},
		"the server's HEAD, detached":  {"-C ../server switch feature", "clone --quiet URL .", "switch --detach"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPullRequest(t)
			for _, command := range commands {
				p.Git(strings.Fields(strings.Replace(command, "URL", "../server", 1))...)
			}
			p.Preview().Diffs("first.py", "second.py")
		})
	}
}

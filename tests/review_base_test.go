package tests

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// A pullRequest is a server's repository. The branch feature has two commits,
// main has moved on since it left, and refs/pull/1/merge merges the two.
type pullRequest struct {
	checkout
	url, fork, first, main string
}

func newPullRequest(t *testing.T) pullRequest {
	p := pullRequest{checkout: newCheckout(t)}
	p.withGrok(judging("approve"))
	p.fork = p.Git("rev-parse", "HEAD")
	p.Git("switch", "--create", "feature")
	p.first = p.commit("first.py", "first()\n")
	p.commit("second.py", "second()\n")
	p.Git("switch", "main")
	p.main = p.commit("theirs.py", "theirs()\n")
	p.Git("switch", "--detach")
	p.Git("merge", "--no-edit", "feature")
	p.Git("update-ref", "refs/pull/1/merge", "HEAD")
	p.Git("switch", "main")
	p.url = p.publish()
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
	p.home.Setenv("GITHUB_EVENT_PATH", p.home.WriteFile("event.json", saying(content).Text))
}

func TestCheckoutWithoutItsBaseFailsUntilCured(t *testing.T) {
	t.Parallel()
	for name, checkOut := range map[string]func(pullRequest){
		"Actions": func(p pullRequest) {
			p.fetchAlone("pull/1/merge", "1")
			p.home.Setenv("GITHUB_BASE_REF", "main")
			p.event(harness.Object{"pull_request": harness.Object{"base": harness.Object{"sha": p.main}}})
		},
		"Actions, with no variables": func(p pullRequest) { p.fetchAlone("pull/1/merge", "1") },
		"GitLab": func(p pullRequest) {
			p.fetchAlone("heads/feature", "2")
			p.home.Setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", p.fork)
			p.home.Setenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main")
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
			wantExit(t, p.home.Run("review"), 1, "[UNKNOWN_BASE]")
			p.Write("build.log", "left by an earlier step\n")
			failure := p.gate()
			wantExit(t, failure, 1, "[UNKNOWN_BASE]")
			p.cure(failure)
			p.remove("build.log")
			p.preview().diffs("first.py", "second.py")
			wantExit(t, p.gate(), 0, "2 reviewed")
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
			p.home.Setenv("GITHUB_BASE_REF", "main")
		}, "first.py second.py"},
		"a stacked pull request": {func(p pullRequest) {
			full(p)
			p.Git("update-ref", "refs/remotes/origin/lower", p.first)
			p.home.Setenv("GITHUB_BASE_REF", "lower")
		}, "second.py"},
		"a push":        {func(p pullRequest) { full(p); p.event(harness.Object{"before": p.first}) }, "second.py"},
		"a new branch":  {func(p pullRequest) { full(p); p.event(harness.Object{"before": zeros}) }, "first.py second.py"},
		"a forced push": {func(p pullRequest) { full(p); p.home.Setenv("CI_COMMIT_BEFORE_SHA", strings.Repeat("1", 40)) }, "first.py second.py"},
		"a merge queue": {func(p pullRequest) {
			full(p)
			p.event(harness.Object{"merge_group": harness.Object{"base_sha": p.first}})
		}, "second.py"},
		"a push to main": {func(p pullRequest) { p.fetchAlone("heads/main", "2"); p.home.Setenv("CI_COMMIT_BEFORE_SHA", p.fork) }, "theirs.py"},
		"a merge request": {func(p pullRequest) {
			p.fetchAlone("heads/feature", "20")
			p.home.Setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", p.fork)
			p.home.Setenv("CI_COMMIT_BEFORE_SHA", zeros)
		}, "first.py second.py"},

		"a lone commit of main": {func(p pullRequest) { p.Git("clone", "--quiet", "--depth=1", p.url, ".") }, ""},
		"a forced push to main": {func(p pullRequest) {
			p.Git("clone", "--quiet", p.url, ".")
			p.event(harness.Object{"before": strings.Repeat("1", 40)})
		}, ""},
		"the base in place of the request": {func(p pullRequest) {
			p.Git("clone", "--quiet", p.url, ".")
			p.home.Setenv("GITHUB_BASE_REF", "main")
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPullRequest(t)
			if c.checkOut(p); c.want == "" {
				wantExit(t, p.gate(), 1, "[UNKNOWN_BASE]")
			} else {
				p.preview().diffs(strings.Fields(c.want)...)
			}
		})
	}
}

func TestDefaultBaseIsTheNearestOtherDefaultBranch(t *testing.T) {
	p := newPullRequest(t)
	p.Git("clone", "--quiet", p.url, ".")
	wantExit(t, p.gate(), 0, "nothing to review")
	head := p.commit("unpushed.py", "unpushed()\n")
	got := p.preview().diffs("unpushed.py")
	if want := (coverage{Reviewed: 1, Branch: "main", BaseCommit: p.main, HeadCommit: head}); got.Coverage != want || got.Base != "origin/main" {
		t.Errorf("got %+v against %s, want %+v", got.Coverage, got.Base, want)
	}

	// In a fork, origin's main is the stale one.
	p.Git("switch", "--create", "topic")
	p.Git("branch", "--force", "main", p.fork)
	p.Git("update-ref", "refs/remotes/origin/main", p.fork)
	p.Git("remote", "add", "--fetch", "upstream", p.url)
	wantExit(t, p.home.Run("review", "--preview"), 0, "Compared "+p.main[:12]+" (of upstream/main) with "+head[:12]+", on branch topic.")
	p.preview("--base", "main").diffs("unpushed.py", "theirs.py").warns("main is behind upstream/main", "--base upstream/main")
	p.Git("branch", "--delete", "--force", "main")
	p.preview("--base", "main").diffs("unpushed.py")
}

func TestBranchIsItsOwnBaseOnlyWithNoRemote(t *testing.T) {
	c := newCheckout(t)
	c.withGrok(judging("approve"))
	c.Write("a.txt", "changed\n")
	wantExit(t, c.gate(), 0, "1 reviewed")
	c.Git("branch", "--move", "work")
	wantExit(t, c.gate(), 0, "1 reviewed")
	c.Git("branch", "other")
	wantExit(t, c.gate(), 1, "[UNKNOWN_BASE]", "Give a base")
	c.Git("branch", "--move", "main")
	c.Git("remote", "add", "origin", c.home.Path("server"))
	wantExit(t, c.gate(), 1, "[UNKNOWN_BASE]", "git fetch origin")
	c.preview().diffs("a.txt").warns("whether the branch also has commits is unknown")
}

func TestClonesThatLackWhatARevisionNeeds(t *testing.T) {
	p := newPullRequest(t)
	p.Git("clone", "--quiet", "--depth=1", "--branch=feature", p.url, ".")
	wantExit(t, p.gate("--base", "main"), 1, "[UNKNOWN_BASE]", "shallow")
	failure := p.gate("--commit", "HEAD")
	wantExit(t, failure, 1, "[UNKNOWN_BASE]", "parent", "shallow")
	p.cure(failure)
	p.preview("--commit", "HEAD").diffs("second.py")
	p.preview("--base", "main").diffs("first.py", "second.py")
}

func TestBloblessCloneFailsUntilCured(t *testing.T) {
	c := newCheckout(t)
	c.withGrok(judging("approve"))
	c.commit("a.txt", "one\nthree\n")
	c.Git("clone", "--quiet", "--filter=blob:none", c.publish(), ".")
	failure := c.gate("--commit", "HEAD")
	wantExit(t, failure, 1, "[GIT_FAILED]", "blobless")
	c.cure(failure)
	c.preview("--commit", "HEAD").shows("-two\n+three\n")
}

func TestSafeDirectoryIsTheOnlyKeyTakenFromTheEnvironment(t *testing.T) {
	c := newCheckout(t)
	c.Write("b.txt", "new\n")
	if os.Chown(c.Dir, os.Getuid()+1, -1) != nil { // only root may
		c.wrapGit("export GIT_TEST_ASSUME_DIFFERENT_OWNER=1")
	}
	c.refuses("--preview", "[GIT_FAILED]", "safe.directory")
	c.home.Env = append(c.home.Env, "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0="+c.home.WriteFile("hide-all", "*\n"),
		"GIT_CONFIG_KEY_1=safe.directory", "GIT_CONFIG_VALUE_1="+c.Dir)
	c.preview().diffs("b.txt")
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
			p.preview().diffs("first.py", "second.py")
		})
	}
}

package repo

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
)

// A ciRun is what GitHub Actions or GitLab says about the change under test.
type ciRun struct {
	// targetBranch and targetCommits name the base of a pull request, a merge request
	// or a merge queue.
	targetBranch  string
	targetCommits []string

	isPush bool
	before string // the commit that the push started from

	defaultBranch   string
	eventUnreadable bool
}

func (run ciRun) isPullRequest() bool {
	return run.targetBranch != "" || len(run.targetCommits) > 0
}

// InCI reports whether a CI system says that there is a change to test.
func (r *Repo) InCI() bool {
	run := readCI(r.host)
	return run.isPullRequest() || run.isPush
}

// BranchInCI names the branch under test, which a CI system may check out detached.
func (r *Repo) BranchInCI() string {
	get := r.host.getenv
	return cmp.Or(get("GITHUB_HEAD_REF"), get("GITHUB_REF_NAME"), get("CI_COMMIT_REF_NAME"))
}

// readCI reads the variables of GitHub Actions and GitLab, and GitHub's event file.
func readCI(host Host) ciRun {
	var event struct {
		Before      string
		PullRequest struct {
			Base struct{ SHA, Ref string }
		} `json:"pull_request"`
		MergeGroup struct {
			BaseSHA string `json:"base_sha"`
		} `json:"merge_group"`
		Repository struct {
			DefaultBranch string `json:"default_branch"`
		}
	}
	eventFile := host.getenv("GITHUB_EVENT_PATH")
	data, _ := os.ReadFile(eventFile)
	// An unreadable event counts as a push from an unknown commit, since it may be one.
	unreadable := json.Unmarshal(data, &event) != nil && eventFile != ""

	before := cmp.Or(event.Before, host.getenv("CI_COMMIT_BEFORE_SHA"))
	commits := []string{
		event.PullRequest.Base.SHA, event.MergeGroup.BaseSHA,
		host.getenv("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"),
		host.getenv("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
	}
	commits = slices.DeleteFunc(commits, func(id string) bool { return !isObjectID(id) })
	targetBranch := cmp.Or(host.getenv("GITHUB_BASE_REF"), event.PullRequest.Base.Ref,
		host.getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"))
	return ciRun{
		targetBranch:    targetBranch,
		targetCommits:   commits,
		isPush:          before != "" || unreadable,
		before:          before,
		eventUnreadable: unreadable,
		defaultBranch:   cmp.Or(event.Repository.DefaultBranch, host.getenv("CI_DEFAULT_BRANCH")),
	}
}

// baseInCI returns the base that the CI system names. For a pull request, not finding
// it is an error. A new branch or a forced push may have no base, and outside CI there
// is none; the Base is then zero.
func (r *Repo) baseInCI(
	ctx context.Context, run ciRun, branches []branchRef, tip Tip,
) (Base, error) {
	head := tip.Commits[0]
	candidates := filterBranches(branchesNamed(branches, run.targetBranch), func(b branchRef) bool {
		// A fork's pull request from its own main may be checked out as main.
		return b.name != "" && (b.remote != "" || b.name != tip.Branch)
	})
	revisions := run.targetCommits
	if !run.isPullRequest() && isObjectID(run.before) {
		revisions = []string{run.before}
	}
	// GitHub tests a merge of the pull request into its base, the first parent.
	isTestMerge := func(b branchRef) bool {
		return b.remote == "pull" && strings.HasSuffix(b.name, "/merge") && b.commit == head
	}
	if slices.ContainsFunc(branches, isTestMerge) {
		revisions = append(revisions, head+"^1")
	}
	for _, revision := range revisions {
		if commit, err := r.Commit(ctx, revision); err != nil {
			return Base{}, err
		} else if commit != "" {
			candidates = append(candidates, branchRef{name: Abbreviate(commit), commit: commit})
		}
	}
	base, err := r.nearest(ctx, candidates, tip)
	switch {
	case err != nil, base.Fork != "" && base.Fork != head:
		return base, err
	case !run.isPullRequest():
		return Base{}, nil
	case base.Fork == head:
		return Base{}, unknownBase(
			"The checkout holds no commit that the pull request's base lacks, " +
				"so it is not the request's code. Check out the request's head, or give a base.")
	}
	return Base{}, unknownBase(
		"This clone lacks the pull request's base, or the history that leads to it. " +
			"Run `" + r.fetchCommand(run.targetBranch) + "`, or check out with full history.")
}

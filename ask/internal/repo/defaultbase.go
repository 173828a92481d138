package repo

import (
	"context"
	"slices"
	"strings"
)

// DefaultBase finds the base when the user gave none: the one that the CI
// system names, or else the nearest of the default branches.
func (r *Repo) DefaultBase(ctx context.Context, tip Tip) (Base, error) {
	branches, err := r.branches(ctx)
	if err != nil {
		return Base{}, err
	}
	run := readCI(r.host)
	if base, err := r.baseInCI(ctx, run, branches, tip); base.Fork != "" || err != nil {
		return base, err
	}
	isCheckedOut := func(b branchRef) bool { return b.remote == "" && b.name == tip.Branch }
	defaults := r.defaultBranches(branches, run)
	ranked, err := r.rank(ctx, only(defaults, func(b branchRef) bool { return !isCheckedOut(b) }), tip)
	if err != nil {
		return Base{}, err
	}
	best, found := r.chooseCandidate(ranked, run)
	hasNoRemote := len(r.remotes()) == 0
	if !found && hasNoRemote && !r.Shallow && (slices.ContainsFunc(defaults, isCheckedOut) || len(branches) == 1 && isCheckedOut(branches[0])) {
		best, found = candidate{branchRef: branchRef{name: tip.Branch}, fork: tip.Commits[0]}, true
	}
	// A head that was pushed or cloned alone has brought commits that we cannot see.
	hidesCommits := best.fork == tip.Commits[0] && (run.isPush || r.isDepthOneCloneOf(ctx, best, tip))
	switch fetch := "Run `" + r.fetchCommand(run.defaultBranch) + "`, or give a base."; {
	case found && !hidesCommits:
		return best.base(), nil
	case run.eventUnreadable:
		return Base{}, unknownBase("The file that GITHUB_EVENT_PATH names is missing or is not JSON, so the base is unknown. Mount it, or give a base.")
	case r.Shallow:
		return Base{}, unknownBase("This clone is shallow, and lacks the commit that the branch started from. " + fetch)
	case run.isPush:
		return Base{}, unknownBase("This clone lacks the commit that the push started from, or there is none. Give a base, or a commit.")
	case !hasNoRemote:
		return Base{}, unknownBase("This clone has no default branch to compare with. " + fetch)
	}
	return Base{}, unknownBase("There is no main or master branch to compare with. Give a base.")
}

func (r *Repo) defaultBranches(branches []branchRef, run ciRun) []branchRef {
	names := []string{"main", "master", run.defaultBranch, r.setting("init.defaultbranch")}
	for _, b := range named(branches, "HEAD") {
		names = append(names, strings.TrimPrefix(b.target, remoteRefs+b.remote+"/"))
	}
	return only(branches, func(b branchRef) bool { return b.name != "" && slices.Contains(names, b.name) })
}

// chooseCandidate takes the nearest, but is wary of one that leaves nothing to
// review. Local main may be unpushed, another remote may be a contributor's
// fork, and a clone's origin/HEAD is whichever branch its source had checked out.
func (r *Repo) chooseCandidate(ranked []candidate, run ciRun) (_ candidate, found bool) {
	remotes := r.remotes()
	hasUsualName := func(c candidate) bool {
		return slices.Contains([]string{"main", "master", "trunk", "develop", run.defaultBranch, r.setting("init.defaultbranch")}, c.name)
	}
	isProjectsOwn := func(c candidate) bool {
		return c.remote == "origin" || c.remote == "upstream" || c.remote == "" && remotes == nil || slices.Equal(remotes, []string{c.remote})
	}
	hasAllBranches := func(c candidate) bool {
		return !r.Shallow && strings.Contains(strings.Join(r.config["remote."+c.remote+".fetch"], " "), "*")
	}
	for _, accept := range []func(candidate) bool{
		func(c candidate) bool { return c.toReview > 0 || hasUsualName(c) && isProjectsOwn(c) },
		func(c candidate) bool { return hasUsualName(c) || hasAllBranches(c) },
	} {
		if i := slices.IndexFunc(ranked, accept); i >= 0 {
			return ranked[i], true
		}
	}
	return candidate{}, false
}

// isDepthOneCloneOf reports whether tip is the only commit of a shallow clone,
// and c is merely the remote's copy of tip's own branch.
func (r *Repo) isDepthOneCloneOf(ctx context.Context, c candidate, tip Tip) bool {
	if !r.Shallow || tip.Branch != "" && c.name != tip.Branch {
		return false
	}
	parent, _ := r.Commit(ctx, tip.Commits[0]+"^")
	return parent == ""
}

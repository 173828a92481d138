package repo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// This file finds the base: the commit that a branch's work is compared with.
//
// Every search has the same form. It collects the refs that could be the base, finds
// the commit that each shares with the tip, and prefers the ref that leaves the fewest
// commits to review. The refs come from the user (NamedBase), or from the CI system and
// then the default branches (DefaultBase). If the clone lacks the history to decide,
// the error is UNKNOWN_BASE, with the fetch command that would supply it.

const localRefs, remoteRefs = "refs/heads/", "refs/remotes/"

// A Tip is the newest end of the work to review.
type Tip struct {
	// Commits has the head first. During a merge, those being merged follow it.
	Commits []string
	Branch  string // empty if the head is detached
}

// A Base is what a Tip is compared with.
type Base struct {
	Name string
	// Fork is the last commit that the base and the tip share.
	Fork string
}

// A branchRef is a local or remote-tracking branch. Any other commit that could be a
// base is also held in a branchRef, with only name and commit set.
type branchRef struct {
	remote, name, commit string
	// target is the ref that a remote's HEAD points to.
	target string
}

func (b branchRef) String() string {
	if b.remote == "" {
		return b.name
	}
	return b.remote + "/" + b.name
}

// branches lists origin's branches, then the other remotes', then the local ones. Each
// comes with its commit, because resolving a short name later could find a tag instead.
func (r *Repo) branches(ctx context.Context) (all []branchRef, err error) {
	const format = "--format=%(refname) %(objectname) %(symref)"
	out, err := r.git.run(ctx, "", "for-each-ref", format, localRefs, remoteRefs)
	remotes := r.remotes()
	for line := range strings.Lines(out) {
		ref, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		b := branchRef{name: strings.TrimPrefix(ref, localRefs)}
		b.commit, b.target, _ = strings.Cut(rest, " ")
		if name, isRemote := strings.CutPrefix(ref, remoteRefs); isRemote {
			b.remote, b.name, _ = strings.Cut(name, "/")
			for _, remote := range remotes { // a remote's name may hold a slash
				if branch, ok := strings.CutPrefix(name, remote+"/"); ok {
					b.remote, b.name = remote, branch
				}
			}
		}
		all = append(all, b)
	}
	order := func(b branchRef) int { return map[string]int{"origin": -1, "": 1}[b.remote] }
	slices.SortStableFunc(all, func(a, b branchRef) int { return order(a) - order(b) })
	return all, err
}

func filterBranches(branches []branchRef, keep func(branchRef) bool) []branchRef {
	return slices.DeleteFunc(slices.Clone(branches), func(b branchRef) bool { return !keep(b) })
}

func branchesNamed(branches []branchRef, name string) []branchRef {
	return filterBranches(branches, func(b branchRef) bool { return b.name == name })
}

// A candidate is a branch that shares a commit with the tip.
type candidate struct {
	branchRef
	fork     string
	toReview int // commits of the tip since fork
}

func (c candidate) base() Base { return Base{c.String(), c.fork} }

// rankBases returns the branches that share a commit with tip, sorted by how few
// commits each leaves to review. Ties keep their order.
func (r *Repo) rankBases(
	ctx context.Context, branches []branchRef, tip Tip,
) (ranked []candidate, err error) {
	measured := map[string]candidate{}
	for _, b := range branches {
		c, known := measured[b.commit]
		if !known {
			if c.fork, err = r.mergeBase(ctx, b.commit, tip.Commits); c.fork != "" {
				c.toReview, err = r.CountSince(ctx, c.fork, tip.Commits...)
			}
			if measured[b.commit] = c; err != nil {
				return nil, err
			}
		}
		if c.branchRef = b; c.fork != "" {
			ranked = append(ranked, c)
		}
	}
	slices.SortStableFunc(ranked, func(a, b candidate) int { return a.toReview - b.toReview })
	return ranked, nil
}

// nearest returns the branch that leaves the fewest commits to review, or the zero Base
// if none shares a commit with tip.
func (r *Repo) nearest(ctx context.Context, branches []branchRef, tip Tip) (Base, error) {
	ranked, err := r.rankBases(ctx, branches, tip)
	if len(ranked) == 0 {
		return Base{}, err
	}
	return ranked[0].base(), nil
}

// NamedBase resolves a base that the user gave. If that is a local branch which has
// fallen behind its remote-tracking branch, nearer names the latter.
func (r *Repo) NamedBase(
	ctx context.Context, name string, tip Tip,
) (base Base, nearer string, err error) {
	commit, errCommit := r.Commit(ctx, name)
	branches, err := r.branches(ctx)
	if err = cmp.Or(errCommit, err); err != nil {
		return Base{}, "", err
	}
	given := []branchRef{{name: name, commit: commit}}
	isRemote := func(b branchRef) bool { return b.remote != "" }
	copies := filterBranches(branchesNamed(branches, name), isRemote)
	if commit == "" { // a CI checkout has origin/main, and no main
		given = copies
	}
	if len(given) == 0 {
		return Base{}, "", r.UnknownRevision("base", name)
	}
	if base, err = r.nearest(ctx, given, tip); err != nil {
		return Base{}, "", err
	} else if base.Fork == "" && r.Shallow {
		return Base{}, "", unknownBase(
			"The base and the head have no commit in common in this shallow clone. " +
				"Run `" + r.fetchCommand("") + "`.")
	} else if base.Fork == "" {
		return Base{}, "", unknownBase(
			"The base and the head have no commit in common. Give another base.")
	}
	best, err := r.nearest(ctx, slices.Concat(given, copies), tip)
	if best.Fork != base.Fork {
		nearer = best.Name
	}
	return base, nearer, err
}

// UnknownRevision returns the error for a revision that names no commit. role is what
// the user meant the revision to be, such as "base" or "head".
func (r *Repo) UnknownRevision(role, revision string) error {
	text := fmt.Sprintf(
		"The %s %.100q is not a branch, tag or commit of this repository. Check its name",
		role, revision)
	if r.Shallow {
		text += "; this clone is shallow, so it may need `" + r.fetchCommand("")
		return unknownBase(text + "`.")
	} else if len(r.remotes()) > 0 {
		return unknownBase(text + ", or run `" + r.fetchCommand("") + "`.")
	}
	return unknownBase(text + ".")
}

// fetchCommand returns a command that fetches one branch with its history, or all
// branches if branch is empty. It spells the refspec out, because the configured
// refspec of a single-branch clone would fetch nothing new.
func (r *Repo) fetchCommand(branch string) string {
	source, remote := "URL", "origin"
	if remotes := r.remotes(); len(remotes) > 0 {
		source, remote = remotes[0], remotes[0]
	}
	command := "git fetch "
	if r.Shallow {
		command += "--unshallow "
	}
	branch = cmp.Or(branch, "*")
	refspec := "+" + localRefs + branch + ":" + remoteRefs + remote + "/" + branch
	return command + ShellWord(source) + " " + ShellWord(refspec)
}

func unknownBase(message string) error { return model.Fail(model.CodeUnknownBase, message) }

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
	others := filterBranches(defaults, func(b branchRef) bool { return !isCheckedOut(b) })
	ranked, err := r.rankBases(ctx, others, tip)
	if err != nil {
		return Base{}, err
	}
	best, found := r.chooseCandidate(ranked, run)
	hasNoRemote := len(r.remotes()) == 0
	isOnlyBranch := len(branches) == 1 && isCheckedOut(branches[0])
	isMainLine := slices.ContainsFunc(defaults, isCheckedOut) || isOnlyBranch
	if !found && hasNoRemote && !r.Shallow && isMainLine { // the branch is its own base
		best, found = candidate{branchRef: branchRef{name: tip.Branch}, fork: tip.Commits[0]}, true
	}
	// A base equal to the head means "nothing to review". After a push, or in a clone of
	// depth 1, it only means that the real base is missing.
	hidesCommits := best.fork == tip.Commits[0] &&
		(run.isPush || r.isDepthOneCloneOf(ctx, best, tip))
	switch fetch := "Run `" + r.fetchCommand(run.defaultBranch) + "`, or give a base."; {
	case found && !hidesCommits:
		return best.base(), nil
	case run.eventUnreadable:
		return Base{}, unknownBase(
			"The file that GITHUB_EVENT_PATH names is missing or is not JSON, " +
				"so the base is unknown. Mount it, or give a base.")
	case r.Shallow:
		return Base{}, unknownBase(
			"This clone is shallow, and lacks the commit that the branch started from. " + fetch)
	case run.isPush:
		return Base{}, unknownBase(
			"This clone lacks the commit that the push started from, or there is none. " +
				"Give a base, or a commit.")
	case !hasNoRemote:
		return Base{}, unknownBase("This clone has no default branch to compare with. " + fetch)
	}
	return Base{}, unknownBase("There is no main or master branch to compare with. Give a base.")
}

// defaultBranches returns the branches whose names mark them as a project's main line.
func (r *Repo) defaultBranches(branches []branchRef, run ciRun) []branchRef {
	names := []string{"main", "master", run.defaultBranch, r.setting("init.defaultbranch")}
	for _, b := range branchesNamed(branches, "HEAD") {
		names = append(names, strings.TrimPrefix(b.target, remoteRefs+b.remote+"/"))
	}
	return filterBranches(branches, func(b branchRef) bool {
		return b.name != "" && slices.Contains(names, b.name)
	})
}

// chooseCandidate returns the nearest default branch, but distrusts one that leaves
// nothing to review: local main may be unpushed, another remote may be a contributor's
// fork, and a clone's origin/HEAD is whichever branch its source had checked out. Such
// a branch is accepted at once only if it has a usual name and is on the project's own
// remote. Failing that, a usual name or a fully fetched remote is enough.
func (r *Repo) chooseCandidate(ranked []candidate, run ciRun) (_ candidate, found bool) {
	remotes := r.remotes()
	usualNames := []string{
		"main", "master", "trunk", "develop", run.defaultBranch, r.setting("init.defaultbranch"),
	}
	hasUsualName := func(c candidate) bool { return slices.Contains(usualNames, c.name) }
	isProjectsOwn := func(c candidate) bool {
		hasNoOtherRemote := c.remote == "" && remotes == nil ||
			slices.Equal(remotes, []string{c.remote})
		return c.remote == "origin" || c.remote == "upstream" || hasNoOtherRemote
	}
	hasAllBranches := func(c candidate) bool {
		refspecs := strings.Join(r.config["remote."+c.remote+".fetch"], " ")
		return !r.Shallow && strings.Contains(refspecs, "*")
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

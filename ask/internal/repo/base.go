package repo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

const localRefs, remoteRefs = "refs/heads/", "refs/remotes/"

// A Tip is the work whose base is wanted.
type Tip struct {
	// Commits has the head first. During a merge, those being merged follow it.
	Commits []string
	Branch  string // empty if the head is on none
}

// A Base is what a Tip is compared with.
type Base struct {
	Name string
	// Fork is the last commit that the base and the tip share.
	Fork string
}

// A branchRef is a branch, local or a remote's. Any other commit that could be
// a base is one with only a name and a commit.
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

// branches lists the remotes' branches, origin's first, and then the local ones.
// Commits are taken from here, since a tag could have the same short name.
func (r *Repo) branches(ctx context.Context) (all []branchRef, err error) {
	out, err := r.git.run(ctx, "", "for-each-ref", "--format=%(refname) %(objectname) %(symref)", localRefs, remoteRefs)
	remotes := r.remotes()
	for line := range strings.Lines(out) {
		ref, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		b := branchRef{name: strings.TrimPrefix(ref, localRefs)}
		b.commit, b.target, _ = strings.Cut(rest, " ")
		if name, isRemote := strings.CutPrefix(ref, remoteRefs); isRemote {
			b.remote, b.name, _ = strings.Cut(name, "/")
			for _, remote := range remotes { // whose name may hold a slash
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

func only(branches []branchRef, keep func(branchRef) bool) []branchRef {
	return slices.DeleteFunc(slices.Clone(branches), func(b branchRef) bool { return !keep(b) })
}

func named(branches []branchRef, name string) []branchRef {
	return only(branches, func(b branchRef) bool { return b.name == name })
}

// nearest returns the candidate that leaves the fewest commits to review, and
// the first of equals. It returns the zero Base if none shares a commit with tip.
func (r *Repo) nearest(ctx context.Context, candidates []branchRef, tip Tip) (best Base, err error) {
	fewest, tried := 0, map[string]bool{}
	for _, b := range candidates {
		if tried[b.commit] {
			continue
		}
		tried[b.commit] = true
		fork, err := r.forkPoint(ctx, b.commit, tip.Commits)
		if err != nil {
			return Base{}, err
		} else if fork == "" || fork == best.Fork {
			continue
		}
		count, err := r.CountSince(ctx, fork, tip.Commits...)
		if err != nil {
			return Base{}, err
		} else if best.Fork == "" || count < fewest {
			best, fewest = Base{b.String(), fork}, count
		}
	}
	return best, nil
}

// NamedBase resolves a base that the user gave. If it is a local branch that
// has fallen behind a remote's, nearer names the remote's.
func (r *Repo) NamedBase(ctx context.Context, name string, tip Tip) (base Base, nearer string, err error) {
	commit, errCommit := r.Commit(ctx, name)
	branches, err := r.branches(ctx)
	if err = cmp.Or(errCommit, err); err != nil {
		return Base{}, "", err
	}
	given := []branchRef{{name: name, commit: commit}}
	copies := only(named(branches, name), func(b branchRef) bool { return b.remote != "" })
	if commit == "" { // a CI checkout has origin/main, and no main
		given = copies
	}
	if len(given) == 0 {
		return Base{}, "", r.UnknownRevision("base", name)
	}
	if base, err = r.nearest(ctx, given, tip); err != nil {
		return Base{}, "", err
	} else if base.Fork == "" && r.Shallow {
		return Base{}, "", unknownBase("The base and the head have no commit in common in this shallow clone. Run `" + r.fetchCommand("") + "`.")
	} else if base.Fork == "" {
		return Base{}, "", unknownBase("The base and the head have no commit in common. Give another base.")
	}
	best, err := r.nearest(ctx, slices.Concat(given, copies), tip)
	if best.Fork != base.Fork {
		nearer = best.Name
	}
	return base, nearer, err
}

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
	head := tip.Commits[0]
	for _, candidates := range r.defaultBranches(branches, tip, run.defaultBranch) {
		base, err := r.nearest(ctx, candidates, tip)
		if err != nil {
			return Base{}, err
		} else if base.Fork == "" {
			continue
		} else if base.Fork == head && (run.isPush || r.isLoneCommit(ctx, base, tip)) {
			break // the head was pushed or cloned alone, and what it brought is unknown
		}
		return base, nil
	}
	switch fetch := "Run `" + r.fetchCommand(run.defaultBranch) + "`, or give a base."; {
	case r.Shallow:
		return Base{}, unknownBase("This clone is shallow, and lacks the commit that the branch started from. " + fetch)
	case run.isPush:
		return Base{}, unknownBase("This clone lacks the commit that the push started from, or there is none. Give a base, or a commit.")
	case len(r.remotes()) > 0:
		return Base{}, unknownBase("This clone has no default branch to compare with. " + fetch)
	}
	return Base{}, unknownBase("There is no main or master branch to compare with. Give a base.")
}

// defaultBranches returns the candidates for a default base, in groups. A later
// group is for when no earlier one has a commit in common with tip.
func (r *Repo) defaultBranches(branches []branchRef, tip Tip, namedByCI string) [][]branchRef {
	usual := []string{"main", "master", "trunk", "develop", namedByCI, r.setting("init.defaultbranch")}
	names := []string{"main", "master", namedByCI, r.setting("init.defaultbranch")}
	for _, b := range named(branches, "HEAD") {
		names = append(names, strings.TrimPrefix(b.target, remoteRefs+b.remote+"/"))
	}
	var others, pushed, itself []branchRef
	for _, b := range branches {
		switch isDefault := b.name != "" && slices.Contains(names, b.name); {
		case b.remote == "" && b.name == tip.Branch:
			if isDefault || len(branches) == 1 {
				itself = append(itself, b)
			}
		case !isDefault:
		// A clone's origin/HEAD is whichever branch its source had checked out.
		case b.name == tip.Branch && b.commit == tip.Commits[0] && !slices.Contains(usual, b.name):
			pushed = append(pushed, b)
		default:
			others = append(others, b)
		}
	}
	fetchesAll := func(b branchRef) bool {
		return strings.Contains(strings.Join(r.config["remote."+b.remote+".fetch"], " "), "*")
	}
	switch {
	case r.Shallow:
		return [][]branchRef{others}
	case len(r.remotes()) > 0:
		return [][]branchRef{others, only(pushed, fetchesAll)}
	}
	return [][]branchRef{others, itself}
}

// isLoneCommit reports whether tip is all that a shallow clone has of its own
// branch, while base is only the remote's copy of that branch.
func (r *Repo) isLoneCommit(ctx context.Context, base Base, tip Tip) bool {
	if !r.Shallow || tip.Branch != "" && !strings.HasSuffix(base.Name, "/"+tip.Branch) {
		return false
	}
	parent, _ := r.Commit(ctx, tip.Commits[0]+"^")
	return parent == ""
}

// UnknownRevision is the error for a revision that names no commit. role says
// what it was given as.
func (r *Repo) UnknownRevision(role, revision string) error {
	text := fmt.Sprintf("The %s %.100q is not a branch, tag or commit of this repository. Check its name", role, revision)
	if r.Shallow {
		return unknownBase(text + "; this clone is shallow, so it may need `" + r.fetchCommand("") + "`.")
	} else if len(r.remotes()) > 0 {
		return unknownBase(text + ", or run `" + r.fetchCommand("") + "`.")
	}
	return unknownBase(text + ".")
}

// fetchCommand gets the history of HEAD and of one branch, or of all for "".
// The refspec is spelled out, since a single-branch clone's own would not do.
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
	return command + ShellWord(source) + " " + ShellWord("+"+localRefs+branch+":"+remoteRefs+remote+"/"+branch)
}

func unknownBase(message string) error { return model.Fail(model.CodeUnknownBase, message) }

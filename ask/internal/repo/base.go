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

// A candidate is a branch that shares a commit with the tip.
type candidate struct {
	branchRef
	fork     string
	toReview int // commits of the tip since fork
}

func (c candidate) base() Base { return Base{c.String(), c.fork} }

// rank returns the candidates among branches, with the one that leaves the
// fewest commits to review first. Equals keep their order.
func (r *Repo) rank(ctx context.Context, branches []branchRef, tip Tip) (ranked []candidate, err error) {
	measured := map[string]candidate{}
	for _, b := range branches {
		c, known := measured[b.commit]
		if !known {
			if c.fork, err = r.forkPoint(ctx, b.commit, tip.Commits); c.fork != "" {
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

// nearest returns the zero Base if no branch shares a commit with tip.
func (r *Repo) nearest(ctx context.Context, branches []branchRef, tip Tip) (Base, error) {
	ranked, err := r.rank(ctx, branches, tip)
	if len(ranked) == 0 {
		return Base{}, err
	}
	return ranked[0].base(), nil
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

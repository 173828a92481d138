package repo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// This file works out which commits a push gives a remote, without asking the remote.
//
// Git tells the pre-push hook which commit each pushed ref has on the remote. For a
// fast-forward, that commit is the base. For a new ref or a forced push, the base may
// also be this clone's copy of one of the remote's default branches. Copies of other
// branches are not trusted, since those get deleted and rewritten. The less that is
// known, the larger the review.

// A Push is the commits that one ref brings: those from Base.Fork to Head.
type Push struct {
	Head   string
	Branch string // empty for a tag
	// Base is zero if the whole history is new. BaseTip is the commit that it names.
	Base    Base
	BaseTip string
}

// A refUpdate is one line of the hook's input.
type refUpdate struct {
	localRef, localID, remoteRef, remoteID string
}

func (u refUpdate) isBranch() bool { return strings.HasPrefix(u.remoteRef, localRefs) }

// isZeroID is true of the id that git gives for a ref that does not exist.
func isZeroID(id string) bool { return strings.Trim(id, "0") == "" }

// parseUpdates parses the hook's input. It returns branches before tags, so that a tag
// on a pushed branch needs no review of its own.
func parseUpdates(input string) ([]refUpdate, error) {
	var branches, others []refUpdate
	isID := func(id string) bool { return isObjectID(id) && len(id) >= 40 }
	for line := range strings.Lines(input) {
		// The local ref is as the user typed it, and may hold spaces.
		words := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' })
		n := len(words)
		if n == 0 {
			continue
		}
		// An id inside the local ref means that lines were joined, as `echo $input` does.
		hasIDs := n >= 4 && isID(words[n-3]) && isID(words[n-1])
		if !hasIDs || slices.ContainsFunc(words[1:n-3], isID) {
			return nil, model.Fail(model.CodeInvalidInput,
				"Stdin is not what git gives a pre-push hook; nothing was sent. "+
					"Pass the hook's input on unchanged.")
		}
		u := refUpdate{strings.Join(words[:n-3], " "), words[n-3], words[n-2], words[n-1]}
		if u.isBranch() {
			branches = append(branches, u)
		} else {
			others = append(others, u)
		}
	}
	return append(branches, others...), nil
}

// IgnoreReplacements makes r see commits as a push sends them, whatever `git replace`
// shows in their place. Call it before reading any object.
func (r *Repo) IgnoreReplacements() { r.git.env = append(r.git.env, "GIT_NO_REPLACE_OBJECTS=1") }

// Pushes returns what each ref of a push brings, given the pre-push hook's input.
// remote is a name, a URL, or empty if it is unknown. If the push brings no commit, the
// error is NO_CHANGES.
func (r *Repo) Pushes(ctx context.Context, remote, input string) (pushes []Push, err error) {
	updates, err := parseUpdates(input)
	if err != nil {
		return nil, err
	} else if len(updates) == 0 {
		return nil, model.Fail(model.CodeNoChanges,
			"There is nothing to review: the hook's input names no ref. "+
				"Unless the remote is up to date, an earlier command in the hook has read that "+
				"input, and this push is NOT reviewed.")
	}
	defaults, err := r.remoteDefaults(ctx, remote, updates)
	if err != nil {
		return nil, err
	}
	for _, u := range updates {
		if isZeroID(u.localID) { // a deletion
			continue
		}
		push, err := r.pushOf(ctx, u, defaults, pushes)
		if err != nil {
			return nil, err
		}
		isRepeat := slices.ContainsFunc(pushes, func(p Push) bool {
			return p.Head == push.Head && p.Base.Fork == push.Base.Fork
		})
		if push.Base.Fork != push.Head && !isRepeat {
			pushes = append(pushes, push)
		}
	}
	if pushes == nil {
		return nil, model.Fail(model.CodeNoChanges,
			"There is nothing to review: the push brings no new commit.")
	}
	return pushes, nil
}

// remoteDefaults returns those of a remote's default branches whose commits this clone
// has. For a branch that the push updates, the commit in the hook's input replaces this
// clone's copy, which may be stale.
func (r *Repo) remoteDefaults(
	ctx context.Context, remote string, updates []refUpdate,
) (known []branchRef, err error) {
	for _, name := range r.remotes() {
		isItsURL := slices.Contains(r.config["remote."+name+".url"], remote)
		if isItsURL && !slices.Contains(r.remotes(), remote) {
			remote = name
		}
	}
	branches, err := r.branches(ctx)
	branches = filterBranches(branches, func(b branchRef) bool {
		return b.remote != "" && b.remote == remote
	})
	for _, b := range r.defaultBranches(branches, ciRun{}) {
		updatesIt := func(u refUpdate) bool { return u.remoteRef == localRefs+b.name }
		if i := slices.IndexFunc(updates, updatesIt); i >= 0 {
			if isZeroID(updates[i].remoteID) {
				return nil, err // the remote was emptied or replaced, so all copies are stale
			} else if b.commit, err = r.Commit(ctx, updates[i].remoteID); err != nil {
				return nil, err
			}
		}
		if b.commit != "" {
			known = append(known, b)
		}
	}
	return known, err
}

// pushOf finds the base of one update. earlier holds the refs of the same push that
// will be reviewed before this one.
func (r *Repo) pushOf(
	ctx context.Context, u refUpdate, defaults []branchRef, earlier []Push,
) (Push, error) {
	head, errHead := r.Commit(ctx, u.localID)
	old, errOld := r.Commit(ctx, u.remoteID)
	if err := cmp.Or(errHead, errOld); err != nil {
		return Push{}, err
	} else if head == "" {
		return Push{}, model.Fail(model.CodeNothingSendable, fmt.Sprintf(
			"What is pushed to %.100q is not a commit of this repository, "+
				"so it cannot be reviewed. Push it alone, with --no-verify.",
			u.remoteRef))
	}
	var bases []branchRef
	if old != "" {
		bases = append(bases, branchRef{name: Abbreviate(old), commit: old})
	}
	if !r.IsAncestor(ctx, old, head) {
		bases = append(bases, defaults...)
	}
	for _, p := range earlier {
		// A tag may use any earlier ref as its base. A branch may do so only if it is
		// new and has all of that ref's commits. Otherwise it could lack the commit
		// that fixed a fault.
		if !u.isBranch() || isZeroID(u.remoteID) && r.IsAncestor(ctx, p.Head, head) {
			bases = append(bases, branchRef{name: Abbreviate(p.Head), commit: p.Head})
		}
	}
	ranked, err := r.rankBases(ctx, bases, Tip{Commits: []string{head}})
	push := Push{Head: head, Branch: r.pushedBranch(ctx, u)}
	switch {
	case err != nil:
		return Push{}, err
	case len(ranked) > 0:
		push.Base, push.BaseTip = ranked[0].base(), ranked[0].commit
	case old == "" && !isZeroID(u.remoteID):
		// Git will refuse this push unless it is forced, so do not pay for a review of
		// every file.
		return Push{}, unknownBase(fmt.Sprintf(
			"The remote's %.100q is at a commit that this clone lacks, "+
				"so what the push brings is unknown. Fetch from the remote, and push again.",
			u.remoteRef))
	}
	return push, nil
}

// pushedBranch names the branch that an update pushes. It prefers the local name, under
// which package memory keeps the branch's findings.
func (r *Repo) pushedBranch(ctx context.Context, u refUpdate) string {
	if !u.isBranch() {
		return ""
	}
	return cmp.Or(r.Branch(ctx, u.localRef), strings.TrimPrefix(u.remoteRef, localRefs))
}

package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// A comparison is the two versions that a scope stands for, and their changes.
type comparison struct {
	scope, baseName string
	from            string // a commit, or the empty tree
	// baseTip is where the base branch is now, if that is known. Its .grokignore may be newer.
	baseTip string
	to      repo.Version
	changes []repo.Change
	// merged holds the paths that a merge in progress changed by itself.
	merged   map[string]bool
	assessor *assessor

	coverage Coverage
	warnings []string
	// unfinished describes an operation that has more commits of this scope to apply.
	unfinished string
	// leavesCommits is true if the branch has, or may have, commits that are not covered.
	leavesCommits bool
	isCheckedOut  bool // the head is HEAD
	isPush        bool
	// last is what an earlier review saw, if this one is narrowed to what came after.
	last   map[string]seenFile
	undone map[string]bool // the changes that lead from that back to the base
}

// source is the new side, with what must not be read from it.
func (c *comparison) source() excerpt.Source {
	a := c.assessor
	return excerpt.Source{Root: repo.Name(a.repo.Root), Version: c.to, Base: c.from, BaseTip: c.baseTip, Withheld: a.withheldPaths(), Excluded: a.paths.exclude}
}

// A chooser works out a comparison from a request and the state of the repository.
type chooser struct {
	repo  *repo.Repo
	req   Request
	paths selection

	operation repo.Operation
	head      string // empty before the first commit
	branch    string
	status    repo.Status
}

func chooseScope(ctx context.Context, r *repo.Repo, req Request, paths selection) (c *comparison, err error) {
	if req.Push != nil {
		return (&chooser{repo: r, req: req, paths: paths}).pushed(ctx, *req.Push)
	}
	ch := &chooser{repo: r, req: req, paths: paths, operation: r.Operation(ctx)}
	ch.branch = cmp.Or(ch.operation.Branch, r.Branch(ctx, "HEAD"))
	if ch.head, err = r.Head(ctx); err != nil {
		return nil, err
	} else if isStash(req.Base) {
		return nil, model.Fail(model.CodeUnknownBase, "A stash is not a base. To review what it holds, use --commit "+repo.ShellWord(req.Base)+".")
	}
	if c, err = ch.choose(ctx); err != nil {
		return nil, err
	}
	c.isCheckedOut = c.coverage.HeadCommit == ch.head
	if op := ch.operation; op.Name != "" {
		description := describeOperation(op, c.merged != nil)
		c.coverage.Operation, c.warnings = op.Name, slices.Insert(c.warnings, 0, description)
		if len(op.Pending) > 0 && c.coverage.HeadCommit == ch.head && (c.scope == Branch || c.scope == All) {
			c.unfinished = description
		}
	}
	return c, ch.addAssessor(ctx, c)
}

func isStash(revision string) bool {
	return strings.HasPrefix(strings.TrimPrefix(revision, "refs/")+"@{", "stash@{")
}

func (ch *chooser) choose(ctx context.Context) (c *comparison, err error) {
	if ch.req.Scope == oneCommit {
		return ch.commit(ctx)
	}
	if ch.req.Head != "" {
		head, err := ch.resolve(ctx, "head", ch.req.Head)
		if err != nil {
			return nil, err
		} else if head != ch.head { // then the working tree has no bearing
			return ch.commits(ctx, repo.Tip{Commits: []string{head}, Branch: ch.repo.Branch(ctx, ch.req.Head)})
		}
	}
	wait := ch.repo.ListAhead(ctx, repo.Version{Kind: repo.InIndex}, repo.At(ch.head))
	ch.status, err = ch.repo.Status(ctx)
	if wait(); err != nil {
		return nil, err
	}
	if ch.req.SinceLast {
		return ch.sinceLast(ctx)
	}
	switch ch.req.Scope {
	case Auto:
		return ch.auto(ctx)
	case All:
		return ch.all(ctx)
	case Branch:
		if c, err = ch.branchCommits(ctx); err == nil {
			ch.warnOfUncommitted(c)
		}
		return c, err
	}
	if c, err = ch.uncommitted(ctx, ch.req.Scope); err == nil {
		committed, _ := ch.branchCommits(ctx) // this scope needs no base
		if ch.warnOfCommits(ctx, c, committed); committed != nil {
			c.baseTip = committed.baseTip
		}
	}
	return c, err
}

func (ch *chooser) resolve(ctx context.Context, role, revision string) (string, error) {
	commit, err := ch.repo.Commit(ctx, revision)
	if commit == "" && err == nil {
		err = ch.repo.UnknownRevision(role, revision)
	}
	return commit, err
}

// commit compares one commit with its first parent.
func (ch *chooser) commit(ctx context.Context) (*comparison, error) {
	commit, err := ch.resolve(ctx, "commit", ch.req.Commit)
	if err != nil {
		return nil, err
	}
	parents, errParents := ch.repo.Parents(ctx, commit)
	empty, err := ch.repo.EmptyTree(ctx)
	if err = cmp.Or(errParents, err); err != nil {
		return nil, err
	}
	c := &comparison{scope: oneCommit, from: empty, to: repo.At(commit)}
	c.coverage = Coverage{Branch: ch.repo.Branch(ctx, ch.req.Commit), HeadCommit: commit}
	if len(parents) > 0 {
		if c.from, err = ch.resolve(ctx, "commit's parent", parents[0]); err != nil {
			return nil, err
		}
		c.coverage.BaseCommit = c.from
	}
	if c.changes, err = ch.repo.Between(ctx, c.from, commit); err != nil {
		return nil, err
	}
	switch {
	case isStash(ch.req.Commit) && len(parents) > 2: // the third holds the untracked files
		untracked, err := ch.repo.Between(ctx, empty, parents[2])
		for _, change := range untracked {
			change.Untracked = true
			c.changes = append(c.changes, change)
		}
		return c, err
	case !isStash(ch.req.Commit) && len(parents) > 1:
		c.warnings = append(c.warnings, "The commit is a merge, so the review covers all that it brings to its first parent.")
	}
	return c, nil
}

// pushed compares a pushed commit with its base, or with an empty tree if it has none.
func (ch *chooser) pushed(ctx context.Context, p repo.Push) (c *comparison, err error) {
	c = &comparison{scope: Branch, isPush: true, baseName: p.Base.Name, from: p.Base.Fork, baseTip: p.BaseTip, to: repo.At(p.Head)}
	c.coverage = Coverage{Branch: p.Branch, BaseCommit: p.Base.Fork, HeadCommit: p.Head}
	if c.from == "" {
		c.warnings = append(c.warnings, "The remote is not known to have any of this history, so the review covers every file. "+
			"If it does have some, fetch from it, and have the hook pass on its arguments.")
		if c.from, err = ch.repo.EmptyTree(ctx); err != nil {
			return nil, err
		}
	}
	if c.changes, err = ch.repo.Between(ctx, c.from, p.Head); err != nil {
		return nil, err
	}
	return c, ch.addAssessor(ctx, c)
}

// base finds the base of tip, and starts a comparison from it.
func (ch *chooser) base(ctx context.Context, scope string, tip repo.Tip) (c *comparison, err error) {
	var base repo.Base
	var nearer string
	if ch.req.Base == "" {
		base, err = ch.repo.DefaultBase(ctx, tip)
	} else {
		base, nearer, err = ch.repo.NamedBase(ctx, ch.req.Base, tip)
	}
	if err != nil {
		return nil, err
	}
	c = &comparison{scope: scope, baseName: base.Name, from: base.Fork}
	c.coverage = Coverage{Branch: tip.Branch, BaseCommit: base.Fork, HeadCommit: tip.Commits[0]}
	if c.baseTip, err = ch.repo.Commit(ctx, base.Name); err != nil {
		return nil, err
	}
	if nearer != "" {
		c.warnings = append(c.warnings, fmt.Sprintf("%s is behind %s, so the review also covers commits that %[2]s already has. Use --base %s to leave them out.", base.Name, nearer, repo.ShellWord(nearer)))
	}
	return c, nil
}

// commits compares tip with the point where it left its base.
func (ch *chooser) commits(ctx context.Context, tip repo.Tip) (*comparison, error) {
	c, err := ch.base(ctx, Branch, tip)
	if err != nil {
		return nil, err
	}
	if c.to = repo.At(tip.Commits[0]); c.from != c.to.Commit {
		c.changes, err = ch.repo.Between(ctx, c.from, c.to.Commit)
	}
	return c, err
}

// branchCommits is commits for what is checked out. A conflict is in no commit
// yet, but it is the branch's, so it is listed too.
func (ch *chooser) branchCommits(ctx context.Context) (*comparison, error) {
	if ch.head == "" {
		return nil, noChanges("there are no commits yet", nil)
	}
	c, err := ch.commits(ctx, repo.Tip{Commits: []string{ch.head}, Branch: ch.branch})
	if err != nil {
		return nil, err
	}
	for _, edit := range ch.status.Unstaged {
		if edit.Problem != repo.Unmerged {
			continue
		} else if i := slices.IndexFunc(c.changes, func(c repo.Change) bool { return c.Path == edit.Path }); i >= 0 {
			c.changes[i].Problem = repo.Unmerged
		} else {
			c.changes = append(c.changes, repo.Change{Path: edit.Path, Problem: repo.Unmerged})
		}
	}
	return c, nil
}

// all compares the disk with the point where the branch left its base.
func (ch *chooser) all(ctx context.Context) (*comparison, error) {
	if ch.head == "" && ch.req.Base == "" {
		return ch.uncommitted(ctx, All)
	} else if ch.head == "" {
		return nil, model.Fail(model.CodeUnknownBase, "The branch has no commits yet, so it has no base. Leave the base out.")
	}
	c, err := ch.base(ctx, All, repo.Tip{Commits: append([]string{ch.head}, ch.operation.MergeHeads...), Branch: ch.branch})
	if err != nil {
		return nil, err
	}
	// A merge brings in commits that the base lacks, unless the branch is its own base.
	if c.from == ch.head && (len(ch.operation.MergeHeads) == 0 || c.baseName == ch.branch) {
		working, err := ch.uncommitted(ctx, All)
		if err == nil {
			working.baseName, working.baseTip, working.warnings = c.baseName, c.baseTip, append(c.warnings, working.warnings...)
		}
		return working, err
	}
	staged, err := ch.repo.Staged(ctx, c.from)
	if err != nil {
		return nil, err
	}
	c.to, c.changes = repo.Version{Kind: repo.OnDisk}, repo.Compose(staged, ch.status.Unstaged)
	ch.warnOfOverwritten(ctx, c)
	return c, nil
}

// uncommitted compares HEAD with the index for the scope Staged, and with the
// disk for any other.
func (ch *chooser) uncommitted(ctx context.Context, scope string) (c *comparison, err error) {
	c = &comparison{scope: scope, from: ch.head, to: repo.Version{Kind: repo.OnDisk}}
	c.coverage = Coverage{Branch: ch.branch, BaseCommit: ch.head, HeadCommit: ch.head}
	if ch.head == "" {
		if c.from, err = ch.repo.EmptyTree(ctx); err != nil {
			return nil, err
		}
	}
	unstaged := ch.status.Unstaged
	if scope == Staged {
		c.to.Kind, unstaged = repo.InIndex, nil
		ch.warnOfUnstaged(c)
	}
	if c.changes = repo.Compose(ch.status.Staged, unstaged); len(ch.operation.MergeHeads) > 0 {
		err = ch.keepResolution(ctx, c, unstaged)
	}
	ch.warnOfOverwritten(ctx, c)
	return c, err
}

// pathsOf returns the old and new paths of changes.
func pathsOf(changes []repo.Change) map[string]bool {
	paths := map[string]bool{}
	for _, c := range changes {
		if paths[c.Path] = true; c.Renamed() {
			paths[c.Old.Path] = true
		}
	}
	return paths
}

// addAssessor completes a comparison with the included files, and with the
// rules of its two sides.
func (ch *chooser) addAssessor(ctx context.Context, c *comparison) (err error) {
	if c.assessor == nil {
		if c.to.Kind == repo.OnDisk && c.merged == nil {
			// A credential file is listed under its own name, wherever it has gone.
			c.changes = ch.repo.PairMoves(ctx, c.changes, secrets.IsCredential)
		}
		c.changes = ch.paths.withIncluded(c.changes)
		// Untracked files come last, so they are the first to find no room.
		slices.SortStableFunc(c.changes, func(a, b repo.Change) int {
			last := map[bool]int{true: 1}
			return cmp.Or(last[a.Untracked]-last[b.Untracked], strings.Compare(a.Path, b.Path))
		})
		c.assessor, err = newAssessor(ctx, ch.repo, c, ch.paths)
	}
	return err
}

func (c *comparison) nothingToReview() error {
	if c.unfinished != "" {
		return model.Fail(model.CodeNothingSendable, c.unfinished+" Finish it, or name one of them with --commit.")
	}
	if c.isPush {
		return model.Fail(model.CodeNoChanges, "There is nothing to review: the pushed commits, taken together, change no file.")
	}
	if c.coverage.HeadCommit == "" && c.scope != Staged {
		return noChanges("there are no commits yet, and no files", c.warnings)
	}
	return noChanges(map[string]string{
		WorkingTree: "the working tree is clean",
		Staged:      "nothing is staged",
		Branch:      "the head has no change that " + cmp.Or(c.baseName, "an empty tree") + " lacks",
		All:         "the working tree has no change that " + cmp.Or(c.baseName, "HEAD") + " lacks",
		oneCommit:   "the commit changes no file",
	}[c.scope], c.warnings)
}

func noChanges(why string, warnings []string) error {
	next := cmp.Or(strings.Join(warnings, " "), "Choose another scope or base.")
	return model.Fail(model.CodeNoChanges, "There is nothing to review: "+why+". "+next)
}

package review

import (
	"cmp"
	"context"
	"errors"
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
	// baseTip is the base branch's current commit, if known. Its .grokignore may be
	// newer than the one in from, and is obeyed too.
	baseTip string
	to      repo.Version
	changes []repo.Change
	// merged holds the paths that a merge in progress changed by itself.
	merged   map[string]bool
	assessor *assessor

	coverage Coverage
	warnings []string
	// unfinished describes a stopped git operation that has commits of this scope to apply.
	unfinished string
	// leavesCommits is true if the branch has, or may have, commits that are not covered.
	leavesCommits bool
	isCheckedOut  bool // the head under review is HEAD
	isPush        bool
	// last holds the files that the last review saw, if this review is narrowed to
	// later changes. undone marks the files among them that are now back as in the
	// base.
	last   map[string]seenFile
	undone map[string]bool
}

func (c *comparison) warn(text string) { c.warnings = append(c.warnings, text) }

func (c *comparison) warnf(format string, args ...any) { c.warn(fmt.Sprintf(format, args...)) }

// source describes the new side, and the paths in it that later rounds must not read.
func (c *comparison) source() excerpt.Source {
	a := c.assessor
	return excerpt.Source{
		Root:     repo.Name(a.repo.Root),
		Version:  c.to,
		Base:     c.from,
		BaseTip:  c.baseTip,
		Withheld: a.withheldPaths(),
		Excluded: a.paths.exclude,
	}
}

// A resolver works out a comparison from a request and the state of the repository.
type resolver struct {
	repo  *repo.Repo
	req   Request
	paths selection

	operation repo.Operation
	head      string // empty before the first commit
	branch    string
	status    repo.Status
}

// resolveScope returns the comparison that a request stands for, with its assessor.
func resolveScope(
	ctx context.Context, r *repo.Repo, req Request, paths selection,
) (c *comparison, err error) {
	if req.Push != nil {
		return (&resolver{repo: r, req: req, paths: paths}).pushed(ctx, *req.Push)
	}
	rs := &resolver{repo: r, req: req, paths: paths, operation: r.Operation(ctx)}
	rs.branch = cmp.Or(rs.operation.Branch, r.Branch(ctx, "HEAD"))
	if rs.head, err = r.Head(ctx); err != nil {
		return nil, err
	} else if isStash(req.Base) {
		return nil, model.Fail(model.CodeUnknownBase,
			"A stash is not a base. "+
				"To review what it holds, use --commit "+repo.ShellWord(req.Base)+".")
	}
	if c, err = rs.choose(ctx); err != nil {
		return nil, err
	}
	c.isCheckedOut = c.coverage.HeadCommit == rs.head
	if op := rs.operation; op.Name != "" {
		description := describeOperation(op, c.merged != nil)
		c.coverage.Operation, c.warnings = op.Name, slices.Insert(c.warnings, 0, description)
		if len(op.Pending) > 0 && c.isCheckedOut && (c.scope == Branch || c.scope == All) {
			c.unfinished = description
		}
	}
	return c, rs.addAssessor(ctx, c)
}

func isStash(revision string) bool {
	return strings.HasPrefix(strings.TrimPrefix(revision, "refs/")+"@{", "stash@{")
}

// choose builds the comparison for the request's scope.
func (rs *resolver) choose(ctx context.Context) (c *comparison, err error) {
	if rs.req.Scope == oneCommit {
		return rs.commit(ctx)
	}
	if rs.req.Head != "" {
		head, err := rs.resolve(ctx, "head", rs.req.Head)
		if err != nil {
			return nil, err
		} else if head != rs.head { // the working tree is irrelevant to another head
			branch := rs.repo.Branch(ctx, rs.req.Head)
			return rs.commits(ctx, repo.Tip{Commits: []string{head}, Branch: branch})
		}
	}
	wait := rs.repo.ListAhead(ctx, repo.Version{Kind: repo.InIndex}, repo.At(rs.head))
	rs.status, err = rs.repo.Status(ctx)
	if wait(); err != nil {
		return nil, err
	}
	if rs.req.SinceLast {
		return rs.sinceLast(ctx)
	}
	switch rs.req.Scope {
	case Auto:
		return rs.auto(ctx)
	case All:
		return rs.all(ctx)
	case Branch:
		if c, err = rs.branchCommits(ctx); err == nil {
			rs.warnOfUncommitted(c)
		}
		return c, err
	}
	if c, err = rs.uncommitted(ctx, rs.req.Scope); err == nil {
		committed, _ := rs.branchCommits(ctx) // only for a warning: this scope needs no base
		if rs.warnOfCommits(ctx, c, committed); committed != nil {
			c.baseTip = committed.baseTip
		}
	}
	return c, err
}

// resolve returns the commit that a revision names. role describes it in the error.
func (rs *resolver) resolve(ctx context.Context, role, revision string) (string, error) {
	commit, err := rs.repo.Commit(ctx, revision)
	if commit == "" && err == nil {
		err = rs.repo.UnknownRevision(role, revision)
	}
	return commit, err
}

// commit compares one commit with its first parent.
func (rs *resolver) commit(ctx context.Context) (*comparison, error) {
	commit, err := rs.resolve(ctx, "commit", rs.req.Commit)
	if err != nil {
		return nil, err
	}
	parents, errParents := rs.repo.Parents(ctx, commit)
	empty, err := rs.repo.EmptyTree(ctx)
	if err = cmp.Or(errParents, err); err != nil {
		return nil, err
	}
	c := &comparison{scope: oneCommit, from: empty, to: repo.At(commit)}
	c.coverage = Coverage{Branch: rs.repo.Branch(ctx, rs.req.Commit), HeadCommit: commit}
	if len(parents) > 0 {
		if c.from, err = rs.resolve(ctx, "commit's parent", parents[0]); err != nil {
			return nil, err
		}
		c.coverage.BaseCommit = c.from
	}
	if c.changes, err = rs.repo.Between(ctx, c.from, commit); err != nil {
		return nil, err
	}
	switch {
	case isStash(rs.req.Commit) && len(parents) > 2: // the third parent has the untracked files
		untracked, err := rs.repo.Between(ctx, empty, parents[2])
		for _, change := range untracked {
			change.Untracked = true
			c.changes = append(c.changes, change)
		}
		return c, err
	case !isStash(rs.req.Commit) && len(parents) > 1:
		c.warn(
			"The commit is a merge, so the review covers all that it brings to its first parent.")
	}
	return c, nil
}

// pushed compares a pushed commit with its base, or with an empty tree if it has none.
func (rs *resolver) pushed(ctx context.Context, p repo.Push) (c *comparison, err error) {
	c = &comparison{
		scope:    Branch,
		isPush:   true,
		baseName: p.Base.Name,
		from:     p.Base.Fork,
		baseTip:  p.BaseTip,
		to:       repo.At(p.Head),
	}
	c.coverage = Coverage{Branch: p.Branch, BaseCommit: p.Base.Fork, HeadCommit: p.Head}
	if c.from == "" {
		c.warn("The remote is not known to have any of this history, " +
			"so the review covers every file. " +
			"If it does have some, fetch from it, and have the hook pass on its arguments.")
		if c.from, err = rs.repo.EmptyTree(ctx); err != nil {
			return nil, err
		}
	}
	if c.changes, err = rs.repo.Between(ctx, c.from, p.Head); err != nil {
		return nil, err
	}
	return c, rs.addAssessor(ctx, c)
}

// base finds the base of tip, and starts a comparison from it.
func (rs *resolver) base(
	ctx context.Context, scope string, tip repo.Tip,
) (c *comparison, err error) {
	var base repo.Base
	var nearer string
	if rs.req.Base == "" {
		base, err = rs.repo.DefaultBase(ctx, tip)
	} else {
		base, nearer, err = rs.repo.NamedBase(ctx, rs.req.Base, tip)
	}
	if err != nil {
		return nil, err
	}
	c = &comparison{scope: scope, baseName: base.Name, from: base.Fork}
	c.coverage = Coverage{Branch: tip.Branch, BaseCommit: base.Fork, HeadCommit: tip.Commits[0]}
	if c.baseTip, err = rs.repo.Commit(ctx, base.Name); err != nil {
		return nil, err
	}
	if nearer != "" {
		c.warnf("%s is behind %s, so the review also covers commits that %[2]s already has. "+
			"Use --base %s to leave them out.", base.Name, nearer, repo.ShellWord(nearer))
	}
	return c, nil
}

// commits compares tip with the point where it left its base.
func (rs *resolver) commits(ctx context.Context, tip repo.Tip) (*comparison, error) {
	c, err := rs.base(ctx, Branch, tip)
	if err != nil {
		return nil, err
	}
	if c.to = repo.At(tip.Commits[0]); c.from != c.to.Commit {
		c.changes, err = rs.repo.Between(ctx, c.from, c.to.Commit)
	}
	return c, err
}

// branchCommits compares the checked-out branch with its base. Files with unresolved
// conflicts are in no commit yet, but are listed too, so that they count as missed.
func (rs *resolver) branchCommits(ctx context.Context) (*comparison, error) {
	if rs.head == "" {
		return nil, noChanges("there are no commits yet", nil)
	}
	c, err := rs.commits(ctx, repo.Tip{Commits: []string{rs.head}, Branch: rs.branch})
	if err != nil {
		return nil, err
	}
	for _, edit := range rs.status.Unstaged {
		if edit.Problem != repo.Unmerged {
			continue
		}
		isSameFile := func(other repo.Change) bool { return other.Path == edit.Path }
		if i := slices.IndexFunc(c.changes, isSameFile); i >= 0 {
			c.changes[i].Problem = repo.Unmerged
		} else {
			c.changes = append(c.changes, repo.Change{Path: edit.Path, Problem: repo.Unmerged})
		}
	}
	return c, nil
}

// all compares the disk with the point where the branch left its base.
func (rs *resolver) all(ctx context.Context) (*comparison, error) {
	if rs.head == "" && rs.req.Base == "" {
		return rs.uncommitted(ctx, All)
	} else if rs.head == "" {
		return nil, model.Fail(model.CodeUnknownBase,
			"The branch has no commits yet, so it has no base. Leave the base out.")
	}
	heads := append([]string{rs.head}, rs.operation.MergeHeads...)
	c, err := rs.base(ctx, All, repo.Tip{Commits: heads, Branch: rs.branch})
	if err != nil {
		return nil, err
	}
	// With no commits since the base, only uncommitted work is left. A merge in
	// progress counts as bringing commits, unless the branch is its own base.
	if c.from == rs.head && (len(rs.operation.MergeHeads) == 0 || c.baseName == rs.branch) {
		working, err := rs.uncommitted(ctx, All)
		if err == nil {
			working.baseName, working.baseTip = c.baseName, c.baseTip
			working.warnings = append(c.warnings, working.warnings...)
		}
		return working, err
	}
	staged, err := rs.repo.Staged(ctx, c.from)
	if err != nil {
		return nil, err
	}
	c.to, c.changes = repo.Version{Kind: repo.OnDisk}, repo.Compose(staged, rs.status.Unstaged)
	rs.warnOfOverwritten(ctx, c)
	return c, nil
}

// uncommitted compares HEAD with the index for the scope Staged, and with the
// disk for any other.
func (rs *resolver) uncommitted(ctx context.Context, scope string) (c *comparison, err error) {
	c = &comparison{scope: scope, from: rs.head, to: repo.Version{Kind: repo.OnDisk}}
	c.coverage = Coverage{Branch: rs.branch, BaseCommit: rs.head, HeadCommit: rs.head}
	if rs.head == "" {
		if c.from, err = rs.repo.EmptyTree(ctx); err != nil {
			return nil, err
		}
	}
	unstaged := rs.status.Unstaged
	if scope == Staged {
		c.to.Kind, unstaged = repo.InIndex, nil
		rs.warnOfUnstaged(c)
	}
	if c.changes = repo.Compose(rs.status.Staged, unstaged); len(rs.operation.MergeHeads) > 0 {
		err = rs.keepResolution(ctx, c, unstaged)
	}
	rs.warnOfOverwritten(ctx, c)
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

// addAssessor completes a comparison, once: it pairs moved files, adds the included
// ones, sorts the changes, and reads the rules of both sides.
func (rs *resolver) addAssessor(ctx context.Context, c *comparison) (err error) {
	if c.assessor != nil {
		return nil
	}
	if c.to.Kind == repo.OnDisk && c.merged == nil {
		// Credential files are not paired, so that each is reported under its own name.
		c.changes = rs.repo.PairMoves(ctx, c.changes, secrets.IsCredential)
	}
	c.changes = rs.paths.withIncluded(c.changes)
	// Untracked files come last, so they are the first to be left out for lack of room.
	slices.SortStableFunc(c.changes, func(a, b repo.Change) int {
		last := map[bool]int{true: 1}
		return cmp.Or(last[a.Untracked]-last[b.Untracked], strings.Compare(a.Path, b.Path))
	})
	c.assessor, err = newAssessor(ctx, rs.repo, c, rs.paths)
	return err
}

// nothingToReview returns the error for an empty comparison, worded for its scope.
func (c *comparison) nothingToReview() error {
	if c.unfinished != "" {
		return model.Fail(model.CodeNothingSendable,
			c.unfinished+" Finish it, or name one of them with --commit.")
	}
	if c.isPush {
		return model.Fail(model.CodeNoChanges,
			"There is nothing to review: the pushed commits, taken together, change no file.")
	}
	if c.coverage.HeadCommit == "" && c.scope != Staged {
		return noChanges("there are no commits yet, and no files", c.warnings)
	}
	base := cmp.Or(c.baseName, "an empty tree")
	reasons := map[string]string{
		WorkingTree: "the working tree is clean",
		Staged:      "nothing is staged",
		Branch:      "the head has no change that " + base + " lacks",
		All:         "the working tree has no change that " + cmp.Or(c.baseName, "HEAD") + " lacks",
		oneCommit:   "the commit changes no file",
	}
	return noChanges(reasons[c.scope], c.warnings)
}

func noChanges(why string, warnings []string) error {
	next := cmp.Or(strings.Join(warnings, " "), "Choose another scope or base.")
	return model.Fail(model.CodeNoChanges, "There is nothing to review: "+why+". "+next)
}

// auto resolves the scope Auto. It takes the uncommitted work if a tracked file has a
// change to review, or if a merge is in progress. Otherwise it takes the branch's
// commits, together with any untracked work.
//
// If the branch's base cannot be found, auto falls back on the uncommitted work with a
// warning, unless that work is unlikely to be what the caller meant.
func (rs *resolver) auto(ctx context.Context) (*comparison, error) {
	working, err := rs.uncommitted(ctx, WorkingTree)
	if err != nil {
		return nil, err
	}
	committed, errCommitted := rs.branchCommits(ctx)
	if errCommitted == nil {
		working.baseTip = committed.baseTip
	}
	if err := rs.addAssessor(ctx, working); err != nil || rs.head == "" {
		return working, err
	}
	work := working.assessor.survey(ctx, working.changes)
	_, unmatchedOnly := rs.paths.check(working.changes)
	preferWorking := work.hasTrackedChange && unmatchedOnly == nil || working.merged != nil

	if failure, ok := errors.AsType[*model.Error](errCommitted); ok {
		// In a checkout made for a pipeline, stray files are not the change that was meant.
		inPipeline := rs.repo.InCI() || rs.branch == "" && rs.repo.Shallow
		if rs.req.Base != "" || !preferWorking && (inPipeline || len(working.changes) == 0) {
			return nil, failure
		}
		working.warn("Only uncommitted work is covered, " +
			"and whether the branch also has commits is unknown. " + failure.Message)
		return working, nil
	} else if errCommitted != nil {
		return nil, errCommitted
	}

	hasCommits := slices.ContainsFunc(committed.changes, rs.paths.selects)
	switch {
	case preferWorking, !hasCommits && len(working.changes) > 0:
		rs.warnOfCommits(ctx, working, committed)
		return working, nil
	case work.hasTrackedChange || work.hasOtherWork:
		return rs.all(ctx)
	case work.emptyFiles != nil:
		committed.warnf("Not reviewed: %s, untracked and empty. Choose the scope all to include it.",
			quoteSome(work.emptyFiles))
	}
	return committed, nil
}

// A workSurvey says which kinds of uncommitted work there are.
type workSurvey struct {
	// hasTrackedChange is true if a tracked file has a diff to show. The other fields
	// are then not filled in.
	hasTrackedChange bool
	// hasOtherWork is true for any other work. It ignores untracked files that are
	// skipped, such as .DS_Store, or empty, such as the file that this review's output
	// goes to.
	hasOtherWork bool
	emptyFiles   []string
}

// survey classifies uncommitted changes, reading as few as it can. Untracked files must
// come last in changes.
func (a *assessor) survey(ctx context.Context, changes []repo.Change) (work workSurvey) {
	for _, c := range changes {
		if c.Untracked && work.hasOtherWork {
			break
		}
		v, _ := a.assess(ctx, c) // assemble will report any error
		switch {
		case !c.Untracked && v.shown && v.why == "":
			return workSurvey{hasTrackedChange: true}
		case v.why != "":
			if !c.Untracked || v.why.State() == excerpt.Missed {
				work.hasOtherWork = true
			}
		case v.after.Text != "":
			work.hasOtherWork = true
		case v.shown:
			work.emptyFiles = append(work.emptyFiles, c.Path)
		}
	}
	return work
}

// keepResolution narrows a merge in progress to the edits that a person made. The other
// changes come from the merged commits, and are marked in c.merged so that they are
// skipped.
func (rs *resolver) keepResolution(
	ctx context.Context, c *comparison, unstaged []repo.Change,
) error {
	staged, err := rs.stagedResolution(ctx)
	if err != nil {
		return err
	}
	conflicted, err := rs.repo.Resolved(ctx)
	if err != nil {
		return err
	}
	changes := repo.Compose(staged, unstaged)
	byHand := pathsOf(changes)
	c.merged = map[string]bool{}
	for _, change := range c.changes {
		// A conflicted file is reviewed even if it was staged just as git left it.
		if !byHand[change.Path] {
			changes, c.merged[change.Path] = append(changes, change), !conflicted[change.Path]
		}
	}
	c.changes = changes
	return nil
}

// stagedResolution lists where the index differs from git's own merge. If git
// did not record that, it lists the staged files that differ from every parent.
func (rs *resolver) stagedResolution(ctx context.Context) ([]repo.Change, error) {
	if tree := rs.operation.AutoMerge; tree != "" {
		return rs.repo.Staged(ctx, tree)
	}
	resolved := slices.Clone(rs.status.Staged)
	for _, parent := range rs.operation.MergeHeads {
		changes, err := rs.repo.Staged(ctx, parent)
		if err != nil {
			return nil, err
		}
		differs := pathsOf(changes)
		resolved = slices.DeleteFunc(resolved, func(c repo.Change) bool { return !differs[c.Path] })
	}
	return resolved, nil
}

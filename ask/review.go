package ask

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/review"
)

// Scopes lists what a review can cover.
func Scopes() []string { return review.Scopes() }

// Severities lists those of a finding, worst first.
func Severities() []string { return review.Severities() }

// A Finding is one problem that Grok reports.
type Finding = review.Finding

// A Review asks for findings on a change.
type Review struct {
	Place
	Choice
	// Base may also be a range, A..B or A...B.
	Scope, Base, Focus string
	Adversarial        bool

	// Head is what Base is compared with, in place of HEAD. Commit names one
	// commit, to be compared with its parent.
	Head, Commit string
	Paths        *Paths
	// Gate is for a review that decides whether work may pass. The scope auto is then all.
	Gate bool

	// Fresh ignores what earlier reviews found. SinceLast sends only what has
	// changed since the branch's last complete review.
	Fresh, SinceLast bool
	// Batch sends the review through the Batch API, in one round.
	Batch bool

	push *repo.Push // set by ReviewsOfPush, in place of a scope and revisions
}

// Paths narrows or widens a review. Each is relative to the Place.
type Paths struct {
	// Only and Exclude hold paths or globs.
	Only, Exclude []string
	// Include sends files even if they are ignored or withheld. It must come from
	// a person, never from a model.
	Include []string
	// Images holds paths of PNG or JPEG files, which cannot be masked.
	Images []string
}

// PrepareReview assembles a review. It calls no model.
func PrepareReview(ctx context.Context, s Settings, r Review) (*Order, error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	s = s.forBatch(r.Batch)
	o, err := newOrder(s, kindReview, r.Choice)
	if err == nil && r.Batch {
		err = o.useBatch(s)
	}
	if err == nil && r.Focus != "" {
		err = checkText("The focus", r.Focus)
	}
	if err == nil && r.Fresh && r.SinceLast {
		err = model.Fail(model.CodeInvalidInput, "A fresh review knows of no last one; nothing was sent. Leave one of the two out.")
	}
	if err == nil {
		err = o.addReview(ctx, s, r)
	}
	return unlessInterrupted(ctx, o, err)
}

// ReviewsOfPush returns a copy of r for each ref that a push gives new commits.
// updates is the input of git's pre-push hook, and remote its first argument.
func ReviewsOfPush(ctx context.Context, s Settings, r Review, remote, updates string) (reviews []Review, err error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	_, root, err := r.resolve(ctx, s)
	if err != nil {
		return nil, err
	} else if root == "" {
		return nil, repo.ErrNotRepository
	}
	repository, err := repo.Open(ctx, root, s.host())
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	repository.IgnoreReplacements()
	pushes, err := repository.Pushes(ctx, remote, updates)
	for _, push := range pushes {
		r.push = &push
		reviews = append(reviews, r)
	}
	return reviews, err
}

func (o *Order) addReview(ctx context.Context, s Settings, r Review) error {
	dir, root, err := r.resolve(ctx, s)
	if err != nil {
		return err
	} else if root == "" {
		return repo.ErrNotRepository
	}
	repository, err := repo.Open(ctx, root, s.host())
	if err != nil {
		return err
	}
	defer repository.Close()
	if r.push != nil {
		repository.IgnoreReplacements()
	}

	paths := cmp.Or(r.Paths, &Paths{})
	request := review.Request{
		Scope: r.Scope, Base: r.Base, Head: r.Head, Commit: r.Commit, Focus: r.Focus, Adversarial: r.Adversarial,
		Only: paths.Only, Exclude: paths.Exclude, Include: paths.Include, Gate: r.Gate, Push: r.push,
	}
	request.Dir, _ = repo.Relative(root, dir)
	store, branch := s.memoryOf(ctx, root), cmp.Or(repository.Branch(ctx, "HEAD"), repository.BranchInCI())
	request.SinceLast, request.Last = r.SinceLast, store.LastReview(branch)
	prepared, err := review.Prepare(ctx, repository, request)
	if err != nil {
		return err
	} else if prepared.IsCheckedOut {
		o.task.Head, branch = prepared.Coverage.HeadCommit, cmp.Or(prepared.Coverage.Branch, branch)
	} else {
		branch = prepared.Coverage.Branch
	}
	o.job.Repository, o.job.Scope, o.job.Base = excerpt.ShowPath(root), prepared.Scope, prepared.Base
	o.task.Source, o.task.Private, o.task.IsNarrow = prepared.Source, true, len(paths.Only) > 0 || prepared.Source.Kind == repo.InIndex
	o.coverage, o.warnings, o.leftOut, o.gates = &prepared.Coverage, prepared.Warnings, prepared.LeftOut, nil
	for _, part := range prepared.Parts {
		o.gates = append(o.gates, part.Gate)
	}
	if err := o.addReviewImages(ctx, s, dir, paths.Images); err != nil {
		return err
	}
	if len(prepared.Parts) > 1 {
		o.parts = o.storedParts(prepared.Parts)
	}
	if r.Path != "" && dir != root && len(paths.Only) == 0 {
		o.warnings = append(o.warnings, fmt.Sprintf("A path only picks the repository, and this review covers all of it. For that directory alone, use --only %s.", repo.ShellWord(excerpt.Escape(request.Dir))))
	}

	recalled, err := store.Recall(ctx, repository, prepared, memory.Options{Branch: branch, Fresh: r.Fresh, SinceLast: r.SinceLast})
	if err != nil {
		return err
	}
	if r.SinceLast {
		o.task.Changed = slices.Sorted(maps.Keys(prepared.Changed))
	}
	o.task.NoCall = r.SinceLast && len(o.result().Sent) == 0 && prepared.Coverage.Missed == 0
	// The key leaves out the earlier findings, which the job itself will change: a
	// repeat must still find that job.
	o.key = o.makeKey(branch, r.Fresh, recalled.Dismissals())
	if o.task.Memory, o.baseline = recalled, prepared.Baseline; len(o.result().Sent) > 0 {
		recalled.Remind(prepared.Parts)
	}
	return nil
}

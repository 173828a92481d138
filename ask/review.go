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

// Scopes lists the values of Review.Scope.
func Scopes() []string { return review.Scopes() }

// Severities lists the severities of a finding, worst first.
func Severities() []string { return review.Severities() }

// A Finding is one problem that Grok reports.
type Finding = review.Finding

// A Review asks for findings on a change in a git repository. The zero value picks the
// change from the state of the repository in the working directory.
type Review struct {
	Place
	Choice
	// Scope is one of Scopes. Base is the revision to compare with, or a range, A..B or
	// A...B. Focus tells Grok what to look at most closely.
	Scope, Base, Focus string
	// Adversarial asks Grok to challenge the design as well as the code.
	Adversarial bool

	// Head is what Base is compared with, in place of HEAD. Commit names one
	// commit, to be compared with its parent.
	Head, Commit string
	Paths        *Paths
	// Gate marks a review that decides whether work may pass. The scope "auto" then
	// means "all".
	Gate bool

	// Fresh ignores what earlier reviews found. SinceLast sends only what has
	// changed since the branch's last complete review.
	Fresh, SinceLast bool
	// Batch sends the review through the Batch API, in one round.
	Batch bool

	push *repo.Push // set by ReviewsOfPush, in place of a scope and revisions
}

// Paths narrows or widens a review. Every path is relative to the review's Place.
type Paths struct {
	// Only and Exclude hold paths or globs.
	Only, Exclude []string
	// Include sends files even if they are ignored or withheld. It must come from
	// a person, never from a model.
	Include []string
	// Images names PNG or JPEG files to attach. Secrets in them cannot be masked.
	Images []string
}

// PrepareReview reads a change from git, and returns the order for its review. It sends
// nothing. A change that is too large for one prompt is split into parts.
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
		err = model.Fail(model.CodeInvalidInput,
			"A fresh review knows of no last one; nothing was sent. Leave one of the two out.")
	}
	if err == nil {
		err = o.addReview(ctx, s, r)
	}
	return unlessInterrupted(ctx, o, err)
}

// ReviewsOfPush returns a copy of r for each ref to which a push adds commits. updates
// is the standard input of git's pre-push hook, and remote is the hook's first
// argument.
func ReviewsOfPush(
	ctx context.Context, s Settings, r Review, remote, updates string,
) (reviews []Review, err error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	_, root, err := r.resolveRepository(ctx, s)
	if err != nil {
		return nil, err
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

// addReview fills in the order: the prompts for the change, any images, and what
// earlier reviews of the branch found.
func (o *Order) addReview(ctx context.Context, s Settings, r Review) error {
	dir, root, err := r.resolveRepository(ctx, s)
	if err != nil {
		return err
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
		Scope: r.Scope, Base: r.Base, Head: r.Head, Commit: r.Commit, Push: r.push,
		Only: paths.Only, Exclude: paths.Exclude, Include: paths.Include,
		Focus: r.Focus, Adversarial: r.Adversarial, Gate: r.Gate,
	}
	request.Dir, _ = repo.Relative(root, dir)
	store := s.memoryOf(ctx, root)
	branch := cmp.Or(repository.Branch(ctx, "HEAD"), repository.BranchInCI())
	request.SinceLast, request.Last = r.SinceLast, store.LastReview(branch)
	prepared, err := review.Prepare(ctx, repository, request)
	if err != nil {
		return err
	} else if prepared.IsCheckedOut {
		o.task.Head, branch = prepared.Coverage.HeadCommit, cmp.Or(prepared.Coverage.Branch, branch)
	} else {
		branch = prepared.Coverage.Branch
	}
	o.job.Repository = excerpt.ShowPath(root)
	o.job.Scope, o.job.Base = prepared.Scope, prepared.Base
	o.task.Source, o.task.Private = prepared.Source, true
	o.task.IsNarrow = len(paths.Only) > 0 || prepared.Source.Kind == repo.InIndex
	o.coverage, o.warnings, o.leftOut = &prepared.Coverage, prepared.Warnings, prepared.LeftOut
	o.gates = nil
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
		o.warnings = append(o.warnings,
			fmt.Sprintf("A path only picks the repository, and this review covers all of it. "+
				"For that directory alone, use --only %s.",
				repo.ShellWord(excerpt.Escape(request.Dir))))
	}

	options := memory.Options{Branch: branch, Fresh: r.Fresh, SinceLast: r.SinceLast}
	recalled, err := store.Recall(ctx, repository, prepared, options)
	if err != nil {
		return err
	}
	if r.SinceLast {
		o.task.Changed = slices.Sorted(maps.Keys(prepared.Changed))
	}
	o.task.NoCall = r.SinceLast && len(o.result().Sent) == 0 && prepared.Coverage.Missed == 0
	// Make the key before the earlier findings go into the prompt. The job itself will
	// change them, and a repeat of this order must still find that job.
	o.key = o.makeKey(branch, r.Fresh, recalled.Dismissals())
	o.task.Memory, o.baseline = recalled, prepared.Baseline
	if len(o.result().Sent) > 0 {
		recalled.Remind(prepared.Parts)
	}
	return nil
}

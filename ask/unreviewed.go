package ask

import (
	"context"
	"errors"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
)

// ReviewUnreviewed starts a review of the work in a repository that has had none, and
// returns the job's id. The id is empty if there is no such work, or no repository.
//
// It is for callers that run unattended, and must not pay twice for one change. So a
// change counts as reviewed if any job was started for it, even one that is still
// running, was partial or failed.
func ReviewUnreviewed(ctx context.Context, s Settings, p Place) (id string, err error) {
	if _, root, err := p.resolve(ctx, s); err != nil || root == "" {
		return "", err
	}
	o, err := unreviewedOrder(ctx, s, p)
	if o != nil {
		id, _, err = o.StartContext(ctx, s)
	}
	switch {
	case hasCode(err, model.CodeNoChanges):
		return "", nil
	case id != "" && o.task.NoCall:
		// Wait until the job has stored its starting point, before anything more is committed.
		_, err = Await(ctx, s.StateDir, id, prepareLimit, nil)
		return "", err
	}
	return id, err
}

// unreviewedOrder returns the order that ReviewUnreviewed should start, or nil if there
// is none.
func unreviewedOrder(ctx context.Context, s Settings, p Place) (*Order, error) {
	uncommitted := Review{Place: p, Scope: review.WorkingTree}
	o, err := PrepareReview(ctx, s, Review{Place: p, SinceLast: true})
	if hasCode(err, model.CodeUnknownBase) {
		o, err = PrepareReview(ctx, s, uncommitted)
	}
	switch {
	case err != nil:
		return nil, err
	case o.task.NoCall && o.coverage.Since == "":
		return o, nil // this job only records the commit that later reviews start from
	case o.task.NoCall || o.wasStarted(s):
		return nil, nil
	case o.coverage.BaseCommit == o.coverage.HeadCommit:
		return o, nil
	}

	// The order covers both commits and uncommitted edits. If the edits have had a
	// review of their own, which memory does not record, send only the commits.
	if edits, err := PrepareReview(ctx, s, uncommitted); err != nil || !edits.wasStarted(s) {
		return o, nil
	} else if o.coverage.Since == o.coverage.HeadCommit {
		return nil, nil
	}
	o, err = PrepareReview(ctx, s, Review{Place: p, SinceLast: true, Scope: review.Branch})
	if err != nil || o.task.NoCall || o.wasStarted(s) {
		return nil, err
	}
	return o, nil
}

// wasStarted reports whether some job is a review of the same code as the order,
// in the same worktree, whatever its options and however it ended.
func (o *Order) wasStarted(s Settings) bool {
	store := s.store()
	for _, job := range store.List() {
		if job.Kind != kindReview || job.Repository != o.job.Repository {
			continue
		}
		var t task
		err := store.ReadJSON(job.ID, taskFile, &t)
		if err == nil && t.Memory != nil && t.Memory.Digest == o.task.Memory.Digest {
			return true
		}
	}
	return false
}

func hasCode(err error, code string) bool {
	failure, ok := errors.AsType[*model.Error](err)
	return ok && failure.Code == code
}

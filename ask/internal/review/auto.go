package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// auto takes the uncommitted work if a tracked file has a change to review, or
// a merge is being made. Otherwise the branch's commits matter more.
func (ch *chooser) auto(ctx context.Context) (*comparison, error) {
	working, err := ch.uncommitted(ctx, WorkingTree)
	if err != nil {
		return nil, err
	}
	committed, errCommitted := ch.branchCommits(ctx)
	if errCommitted == nil {
		working.baseTip = committed.baseTip
	}
	if err := ch.addAssessor(ctx, working); err != nil || ch.head == "" {
		return working, err
	}
	work := working.assessor.survey(ctx, working.changes)
	_, unmatchedOnly := ch.paths.check(working.changes)
	preferWorking := work.hasTrackedChange && unmatchedOnly == nil || working.merged != nil

	if failure, ok := errors.AsType[*model.Error](errCommitted); ok {
		// In a checkout made for a pipeline, stray files are not the change that was meant.
		inPipeline := ch.repo.InCI() || ch.branch == "" && ch.repo.Shallow
		if ch.req.Base != "" || !preferWorking && (inPipeline || len(working.changes) == 0) {
			return nil, failure
		}
		working.warnings = append(working.warnings, "Only uncommitted work is covered, and whether the branch also has commits is unknown. "+failure.Message)
		return working, nil
	} else if errCommitted != nil {
		return nil, errCommitted
	}

	hasCommits := slices.ContainsFunc(committed.changes, ch.paths.selects)
	switch {
	case preferWorking, !hasCommits && len(working.changes) > 0:
		ch.warnOfCommits(ctx, working, committed)
		return working, nil
	case work.hasTrackedChange || work.hasOtherWork:
		return ch.all(ctx)
	case work.emptyFiles != nil:
		committed.warnings = append(committed.warnings, fmt.Sprintf("Not reviewed: %s, untracked and empty. The scope all has that.", someOf(work.emptyFiles)))
	}
	return committed, nil
}

// A workSurvey is what kinds of uncommitted work there are.
type workSurvey struct {
	hasTrackedChange bool // to show; the rest is not filled in then
	// hasOtherWork is false for an untracked file that is skipped, such as
	// .DS_Store, or empty, as is the one that this review's output is going to.
	hasOtherWork bool
	emptyFiles   []string
}

// survey reads no more of changes than it needs. Untracked files must come last.
func (a *assessor) survey(ctx context.Context, changes []repo.Change) (work workSurvey) {
	for _, c := range changes {
		if c.Untracked && work.hasOtherWork {
			break
		}
		v, _ := a.assess(ctx, c) // an error will come again when the change is assembled
		switch {
		case !c.Untracked && v.shown && v.why == "":
			return workSurvey{hasTrackedChange: true}
		case v.why != "":
			work.hasOtherWork = work.hasOtherWork || !c.Untracked || v.why.State() == excerpt.Missed
		case v.after.Text != "":
			work.hasOtherWork = true
		case v.shown:
			work.emptyFiles = append(work.emptyFiles, c.Path)
		}
	}
	return work
}

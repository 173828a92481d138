package review

import (
	"context"
	"slices"

	"codex-grok-mcp/ask/internal/repo"
)

// keepResolution narrows a merge in progress to what a person did to it. The
// other changes come from the merged commits, and are marked as merged.
func (ch *chooser) keepResolution(ctx context.Context, c *comparison, unstaged []repo.Change) error {
	staged, err := ch.stagedResolution(ctx)
	if err != nil {
		return err
	}
	conflicted, err := ch.repo.Resolved(ctx)
	if err != nil {
		return err
	}
	changes := repo.Compose(staged, unstaged)
	byHand := pathsOf(changes)
	c.merged = map[string]bool{}
	for _, change := range c.changes {
		// To stage a conflict as git left it, or to take one side, is a resolution too.
		if !byHand[change.Path] {
			changes, c.merged[change.Path] = append(changes, change), !conflicted[change.Path]
		}
	}
	c.changes = changes
	return nil
}

// stagedResolution lists where the index differs from git's own merge. If git
// did not record that, it lists the staged files that differ from every parent.
func (ch *chooser) stagedResolution(ctx context.Context) ([]repo.Change, error) {
	if tree := ch.operation.AutoMerge; tree != "" {
		return ch.repo.Staged(ctx, tree)
	}
	resolved := slices.Clone(ch.status.Staged)
	for _, parent := range ch.operation.MergeHeads {
		changes, err := ch.repo.Staged(ctx, parent)
		if err != nil {
			return nil, err
		}
		differs := pathsOf(changes)
		resolved = slices.DeleteFunc(resolved, func(c repo.Change) bool { return !differs[c.Path] })
	}
	return resolved, nil
}

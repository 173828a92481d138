package review

import (
	"context"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

const maxWholeFiles = 150_000

// surroundings is the code around a change, in the version under review. One
// serves every part of a review, and must be closed.
type surroundings struct {
	source excerpt.Source
	repo   *repo.Repo
}

func (s *surroundings) close() {}

// addContext adds to a gate what helps to read the diffs that are in it. shown
// has those that deserve context, source first. A deleted file's After is empty.
func (s *surroundings) addContext(ctx context.Context, gate *excerpt.Gate, shown []excerpt.Comparison) error {
	room := maxWholeFiles
	for _, diff := range shown {
		if doc := diff.After.Document; doc.Text != "" && !doc.HasLongLine() {
			before := gate.Room()
			if whole, ok := doc.Whole(room); ok && gate.Add(whole, "file", min(room, before-requestRoom)) {
				room -= before - gate.Room()
			}
		}
	}
	return ctx.Err()
}

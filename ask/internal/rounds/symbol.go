package rounds

import (
	"context"
	"fmt"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/secrets"
	"codex-grok-mcp/ask/internal/symbols"
)

// A symbolFinder serves one round's requests for symbols. It reads the source
// files once for all of them, unless there are too many to hold.
type symbolFinder struct {
	snapshot *symbols.Snapshot
	around   []string // the paths that snapshot is nearest to
}

func (s *symbolFinder) serve(ctx context.Context, gate *excerpt.Gate, files *excerpt.Files, r request) excerpt.Code {
	around := files.Under(r.path)
	if len(around) == 0 {
		return excerpt.Ignored
	} else if r.path == "." {
		around = shownPaths(gate)
	}
	if s.snapshot == nil || s.snapshot.Partial && !slices.Equal(around, s.around) {
		s.snapshot, s.around = symbols.Read(ctx, files, symbols.Nearest(files.Under("."), around)), around
	}
	definitions, callers, count := s.snapshot.Lookup(ctx, r.query, r.path)
	gate.Note(fmt.Sprintf("symbol %q under %.100q: %d definitions; lines that you already have are left out", secrets.MaskLine(r.query), r.path, count))
	symbols.Send(gate, definitions, symbols.Definitions, maxDefinitionBytes)
	symbols.Send(gate, callers, symbols.Callers, maxCallerBytes)
	if s.snapshot.Partial {
		gate.Note("only the nearest files were looked at; give a path, or search")
	}
	return ""
}

// shownPaths returns the files of the first round, which are what the job is about.
func shownPaths(gate *excerpt.Gate) (paths []string) {
	for _, sent := range gate.Sent {
		if sent.Round == 1 {
			paths = append(paths, sent.Path)
		}
	}
	return paths
}

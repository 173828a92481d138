package ask

import (
	"context"
	"fmt"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// maxReasonBytes bounds the reason for a dismissal.
const maxReasonBytes = 2000

// Remembered is findings from a repository's memory.
type Remembered struct {
	Findings []memory.Listed `json:"findings"`
	Warnings []string        `json:"warnings,omitzero"`
	// Repository is the top of the worktree, where the findings' file names start.
	Repository string `json:"-"`
}

// Findings lists those that the reviews of a worktree have left, and every
// dismissal in its repository.
func Findings(ctx context.Context, s Settings, p Place) (Remembered, error) {
	store, root, err := p.memory(ctx, s)
	if err != nil {
		return Remembered{}, err
	}
	all, warnings, err := store.List(ctx)
	return Remembered{all, warnings, root}, err
}

// Dismiss keeps a finding from failing any gate. Grok is told the reason in later
// reviews. It must come from a person's decision, never from a model's.
func Dismiss(ctx context.Context, s Settings, p Place, id, reason string) (Remembered, error) {
	reason = strings.TrimSpace(reason)
	if len(reason) > maxReasonBytes {
		return Remembered{}, model.Fail(model.CodeInvalidInput, fmt.Sprintf("The reason is over the limit of %d bytes; nothing changed. Shorten it.", maxReasonBytes))
	} else if err := checkText("The reason", reason); err != nil {
		return Remembered{}, err
	}
	store, root, err := p.memory(ctx, s)
	if err != nil {
		return Remembered{}, err
	}
	finding, warnings, err := store.Dismiss(ctx, id, excerpt.Document{Text: reason}.MaskedText())
	return Remembered{[]memory.Listed{finding}, warnings, root}, err
}

// Undismiss makes a dismissed finding count again.
func Undismiss(ctx context.Context, s Settings, p Place, id string) (Remembered, error) {
	store, root, err := p.memory(ctx, s)
	if err != nil {
		return Remembered{}, err
	}
	finding, warnings, err := store.Undismiss(ctx, id)
	return Remembered{[]memory.Listed{finding}, warnings, root}, err
}

// String gives each finding two lines, and a third for the reason that it is closed.
func (r Remembered) String() string {
	var out strings.Builder
	for _, f := range r.Findings {
		branch := ""
		if f.Branch != "" {
			branch = ", on " + showPath(f.Branch)
		}
		fmt.Fprintf(&out, "%s %s [%s] %s:%d%s\n%s", f.ID, f.Status, f.Severity, showPath(f.File), f.Line, branch, indent("  ", f.Problem))
		if f.Reason != "" {
			out.WriteString(indent("  ", "Why: "+f.Reason))
		}
	}
	if len(r.Findings) == 0 {
		return "No finding is remembered for this worktree."
	}
	return out.String()
}

// PurgeFindings deletes the memory of every repository.
func PurgeFindings(stateDir string) error { return memory.Purge(stateDir) }

func (p Place) memory(ctx context.Context, s Settings) (store memory.Store, root string, err error) {
	_, root, err = p.resolve(ctx, s)
	if err != nil {
		return memory.Store{}, "", err
	} else if root == "" {
		return memory.Store{}, "", repo.ErrNotRepository
	}
	return s.memoryOf(ctx, root), root, nil
}

func (s Settings) memoryOf(ctx context.Context, root string) memory.Store {
	repository, worktree := repo.Identify(ctx, root, s.host())
	return memory.NewStore(s.StateDir, repository, worktree)
}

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

// Remembered holds findings that earlier reviews of a repository have stored.
type Remembered struct {
	Findings []memory.Listed `json:"findings"`
	Warnings []string        `json:"warnings,omitzero"`
	// Repository is the top of the worktree, where the findings' file names start.
	Repository string `json:"-"`
}

// Findings lists the findings that the reviews of a worktree have stored, and every
// dismissed finding in its repository.
func Findings(ctx context.Context, s Settings, p Place) (Remembered, error) {
	store, root, err := p.memory(ctx, s)
	if err != nil {
		return Remembered{}, err
	}
	all, warnings, err := store.List(ctx)
	return Remembered{all, warnings, root}, err
}

// Dismiss closes a finding, so that it no longer counts against a review. Later reviews
// tell Grok the reason. Call it only on a person's decision, never on a model's.
func Dismiss(ctx context.Context, s Settings, p Place, id, reason string) (Remembered, error) {
	reason = strings.TrimSpace(reason)
	if len(reason) > maxReasonBytes {
		return Remembered{}, model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"The reason is over the limit of %d bytes; nothing changed. Shorten it.",
			maxReasonBytes))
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

// String lists the findings, with the reason for each one that is closed.
func (r Remembered) String() string {
	var out strings.Builder
	for _, f := range r.Findings {
		branch := ""
		if f.Branch != "" {
			branch = ", on " + showPath(f.Branch)
		}
		fmt.Fprintf(&out, "%s %s [%s] %s:%d%s\n%s",
			f.ID, f.Status, f.Severity, showPath(f.File), f.Line, branch, indent("  ", f.Problem))
		if f.Reason != "" {
			out.WriteString(indent("  ", "Why: "+f.Reason))
		}
	}
	if len(r.Findings) == 0 {
		return "No finding is remembered for this worktree."
	}
	return out.String()
}

// PurgeFindings deletes the stored findings and dismissals of every repository.
func PurgeFindings(stateDir string) error { return memory.Purge(stateDir) }

func (p Place) memory(
	ctx context.Context, s Settings,
) (store memory.Store, root string, err error) {
	if _, root, err = p.resolveRepository(ctx, s); err != nil {
		return memory.Store{}, "", err
	}
	return s.memoryOf(ctx, root), root, nil
}

func (s Settings) memoryOf(ctx context.Context, root string) memory.Store {
	repository, worktree := repo.Identify(ctx, root, s.host())
	return memory.NewStore(s.StateDir, repository, worktree)
}

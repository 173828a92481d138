package ask

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/workspace"
)

// Scopes lists what a review can cover.
func Scopes() []string {
	return []string{workspace.Auto, workspace.WorkingTree, workspace.Staged, workspace.Branch}
}

// A Review asks for findings on a change.
type Review struct {
	Place
	Choice
	Scope, Base, Focus string
	Adversarial        bool
}

// PrepareReview assembles a review. It calls no model.
func PrepareReview(ctx context.Context, s Settings, r Review) (*Order, error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	if r.Scope == "" && r.Base != "" {
		r.Scope = workspace.Branch
	}
	r.Scope = cmp.Or(r.Scope, workspace.Auto)
	o, err := newOrder(s, kindReview, r.Choice)
	if err = cmp.Or(err, r.check()); err != nil {
		return nil, err
	}
	_, root, err := r.resolve(ctx, s)
	if err != nil {
		return nil, err
	} else if root == "" {
		return nil, workspace.ErrNotRepository
	}
	tree, err := workspace.Open(ctx, workspace.Source{Root: root}, s.Environ)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	changes, err := tree.Changes(ctx, r.Scope, r.Base)
	if err != nil {
		return nil, err
	}
	if r.Base != "" && changes.Base == "" {
		o.warnings = append(o.warnings, "The working tree has changes, so those were taken and the base was not used.")
	}
	o.job.Repository, o.job.Scope, o.job.Base = root, changes.Scope, changes.Base

	o.gate.Note(reviewBrief(r.Adversarial))
	if r.Focus != "" {
		o.gate.Quote("the author's focus", r.Focus)
	}
	o.gate.AddChanges(ctx, tree, changes)
	o.task.Source, o.task.Private = tree.Source, true
	return o, cutShort(ctx)
}

func (r Review) check() error {
	switch {
	case !slices.Contains(Scopes(), r.Scope):
		return model.Fail(model.CodeInvalidInput, "The scope must be one of "+strings.Join(Scopes(), ", ")+".")
	case strings.HasPrefix(r.Base, "-"):
		return model.Fail(model.CodeUnknownBase, "A base cannot start with a dash. Give a branch, tag or commit.")
	case r.Base != "" && (r.Scope == workspace.WorkingTree || r.Scope == workspace.Staged):
		return model.Fail(model.CodeInvalidInput, "A base goes only with the scope branch. Leave one of them out.")
	case r.Focus != "":
		return checkText("The focus", r.Focus)
	}
	return nil
}

package tools

import (
	"context"
	"errors"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp"
)

type dismissInput struct {
	ID     string `json:"id" chars:"64" doc:"The finding's id."`
	Reason string `json:"reason,omitzero" bytes:"2000" doc:"The user's reason. Required unless undo."`
	Undo   bool   `json:"undo,omitzero" doc:"Make it count again."`
	Path   string `json:"path,omitzero" chars:"4096" doc:"Directory in the repo. Default: workspace."`
}

type dismissOutput struct {
	ask.Remembered
	Untrusted bool `json:"untrusted_external_content"`
}

func (t *toolbox) dismissTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_dismiss_finding",
		Title: "Dismiss a finding",
		Description: "Dismiss a review's finding: it then fails no gate, and Grok is told why. " +
			"Only when the user says to.",
		Idempotent: true,
		Output:     []any{dismissOutput{}},
	}, func(ctx context.Context, call *mcp.Call, in dismissInput) (mcp.Result, error) {
		// An invalid setting matters only for calling Grok, which a dismissal does not do.
		settings, _ := t.AskSettings()
		place, err := placeOf(call, in.Path)
		var changed ask.Remembered
		switch {
		case err != nil:
		case in.Undo == (in.Reason != ""):
			err = errors.New(
				"[INVALID_INPUT] Give either the user's reason, or undo; nothing changed.")
		case in.Undo:
			changed, err = ask.Undismiss(ctx, settings, place, in.ID)
		default:
			changed, err = ask.Dismiss(ctx, settings, place, in.ID, in.Reason)
		}
		text := changed.String() + untrustedGrokText
		return mcp.Result{Text: text, Data: dismissOutput{changed, true}}, err
	})
}

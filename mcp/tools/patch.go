package tools

import (
	"context"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp"
)

// patchInput leaves most limits to ask.PreparePatch, since the calling model pays
// for the schema on every turn.
type patchInput struct {
	Task     string   `json:"task,omitzero" bytes:"65536"`
	Files    []string `json:"files,omitzero"`
	Findings []string `json:"findings,omitzero" doc:"Ids from a review, to fix."`
	Plan     bool     `json:"plan,omitzero" doc:"A plan, no edits."`
	Continue string   `json:"continue,omitzero" doc:"A job_id to refine or carry out."`
	Web      bool     `json:"web,omitzero"`
	XSearch  bool     `json:"x_search,omitzero"`
	jobOptions
}

func (t *toolbox) patchTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:        "grok_patch",
		Title:       "Have Grok propose a patch",
		Description: "Have Grok propose an untested diff. Writes nothing; only the user applies it.",
		OpenWorld:   true,
		Output:      []any{reportOutput{}},
	}, func(ctx context.Context, call *mcp.Call, in patchInput) (mcp.Result, error) {
		return t.runJobOnFiles(ctx, call, in.jobOptions, in.Files, func(settings ask.Settings, place ask.Place) (*ask.Order, error) {
			return ask.PreparePatch(ctx, settings, ask.Patch{Findings: in.Findings, Plan: in.Plan, Consult: ask.Consult{
				Place: place, Choice: in.choice(), Question: in.Task, Files: in.Files, Images: in.Images,
				Web: in.Web, XSearch: in.XSearch, Continue: in.Continue,
			}})
		})
	})
}

package tools

import (
	"context"

	"codex-grok-mcp/mcp"
)

type statusOutput struct {
	Experimental  bool   `json:"experimental"`
	State         string `json:"state" enum:"not_paired"`
	Mode          string `json:"mode" enum:"unpaired"`
	ServerVersion string `json:"server_version"`
}

func (t *toolbox) statusTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:        "grok_bridge_status",
		Title:       "Grok Bot bridge status",
		Description: "Say whether this machine is paired with a Grok Bot VM and can reach it. Sends nothing to any Bot.",
		ReadOnly:    true, Idempotent: true, OpenWorld: true,
		Output: []any{statusOutput{}},
	}, t.status)
}

func (t *toolbox) status(context.Context, *mcp.Call, struct{}) (mcp.Result, error) {
	return mcp.Result{
		Text: "Not paired with a Grok Bot VM (server " + t.Version + "). grok_ask works without a pairing.",
		Data: statusOutput{Experimental: true, State: "not_paired", Mode: "unpaired", ServerVersion: t.Version},
	}, nil
}

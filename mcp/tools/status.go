package tools

import (
	"context"
	"slices"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp"
)

type offlineStatus struct {
	experimental
	bridge.Status
	ServerVersion string `json:"server_version"`
	Next          string `json:"next_step,omitzero"`
}

type connectedStatus struct {
	offlineStatus
	bridge.Companion
}

func (t *toolbox) statusTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_bridge_status",
		Title: "Grok Bot bridge status",
		Description: "Say whether a Grok Bot VM is paired and reachable, or why Bot tools are " +
			"missing. Sends Bots nothing.",
		ReadOnly: true, Idempotent: true, OpenWorld: true,
		Output: []any{offlineStatus{}, connectedStatus{}},
	}, t.status)
}

func (t *toolbox) status(ctx context.Context, _ *mcp.Call, _ struct{}) (mcp.Result, error) {
	status, err := t.Bridge.Status(ctx)
	if err != nil {
		return mcp.Result{}, err
	}
	data := offlineStatus{isExperimental, status, t.Version, ""}
	// Repeat the advice in the data, since some clients show their model nothing else.
	if status.Companion == nil || slices.Contains(status.Companion.Capabilities, "sends_refused") {
		data.Next = status.String()
	}
	result := mcp.Result{Text: status.String() + " Server " + t.Version + ".", Data: data}
	if status.Companion != nil {
		result.Data = connectedStatus{data, *status.Companion}
	}
	return result, nil
}

package tools

import (
	"context"
	"errors"
	"fmt"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp"
)

type pingInput struct {
	Fingerprint  string   `json:"roster_fingerprint,omitzero" pattern:"^sha256:[0-9a-f]{64}$" doc:"From the preview."`
	BotIDs       []string `json:"bot_ids,omitzero" range:"1-50" chars:"512" doc:"Every id of the preview, in its order."`
	Confirmation string   `json:"confirmation,omitzero" enum:"PING_ALL"`
}

// pingStage opens both results of grok_ping_all_bots: the preview and the outcome.
type pingStage struct {
	experimental
	RequiresConfirmation bool   `json:"requires_confirmation"`
	Message              string `json:"message" enum:"PING"`
}

type pingPreview struct {
	pingStage
	bridge.Roster
	Next string `json:"next_step,omitzero"`
}

type pingOutput struct {
	pingStage
	bridge.Pinged
	CompletionBoundary string `json:"completion_boundary" enum:"gateway_accepted_not_bot_reply"`
}

func (t *toolbox) pingTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_ping_all_bots",
		Title: "Ping every Grok Bot",
		Description: "Send PING to every Bot (at most 50), only when the user asks for that. " +
			"Call with no arguments for a preview, then with all three; " +
			"the user must also confirm a form.",
		OpenWorld: true,
		Output:    []any{pingPreview{}, pingOutput{}},
	}, t.ping)
}

// ping takes two calls. The first, with no arguments, previews the roster. The second
// repeats the roster's fingerprint and ids, which shows that the caller saw that roster,
// and sends only after the user has confirmed a form.
func (t *toolbox) ping(ctx context.Context, call *mcp.Call, in pingInput) (mcp.Result, error) {
	if in.Fingerprint == "" && in.BotIDs == nil && in.Confirmation == "" {
		roster, err := t.Bridge.PreviewPing(ctx)
		const next = "Preview; nothing was sent. To send, call again with roster_fingerprint, " +
			"bot_ids in this order, and confirmation PING_ALL."
		return mcp.Result{
			Text: next + "\n" + describeRoster(roster),
			Data: pingPreview{pingStage{isExperimental, true, bridge.PingMessage}, roster, next},
		}, err
	}
	if in.Fingerprint == "" || in.BotIDs == nil || in.Confirmation == "" {
		return mcp.Result{}, errors.New(
			"[CONFIG_INVALID] Give all of roster_fingerprint, bot_ids and confirmation, or none for a preview. " +
				"Nothing was sent.")
	}
	confirm := func(roster bridge.Roster) (bool, error) {
		question := fmt.Sprintf("Send %s to these %d Bots? It may interrupt any that is busy.\n%s",
			bridge.PingMessage, roster.BotCount, roster)
		return call.Confirm(question, "Send to every Bot listed")
	}
	pinged, err := t.Bridge.PingAll(ctx, in.Fingerprint, in.BotIDs, confirm)
	summary := fmt.Sprintf("Accepted %d, failed %d, outcome unknown %d, not attempted %d. "+
		"Accepted is not replied; do not repeat an unknown one.",
		pinged.Accepted, pinged.Failed, pinged.OutcomeUnknown, pinged.NotAttempted)
	stage := pingStage{isExperimental, false, bridge.PingMessage}
	return botResult(summary, pingOutput{stage, pinged, acceptedBoundary}), err
}

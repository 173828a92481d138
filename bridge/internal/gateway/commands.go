package gateway

import (
	"cmp"
	"context"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// The three functions that call change are all that can act on a Bot. There is
// none for approvals, permissions or secrets: those are a person's to give.

// Send makes one attempt to give text to a Bot. It returns the id for the
// receipt: the nonce or, in direct mode, the id of the HTTP request.
func (g *Gateway) Send(ctx context.Context, botID, text, nonce string) (requestID string, err error) {
	args := map[string]any{"agentId": botID, "prompt": text}
	if g.direct {
		nonce = ""
	} else {
		args["clientNonce"] = nonce
	}
	id, err := g.change(ctx, "/api/sendPrompt", args, func(body any) bool { return object(body)["accepted"] == true })
	if err != nil {
		return "", err
	}
	return cmp.Or(nonce, id), nil
}

// Answer replies to a question with one of its options, or else with free text.
func (g *Gateway) Answer(ctx context.Context, botID string, question Entry, answer string) (accepted bool, err error) {
	value := cmp.Or(question.values[strings.ToLower(plain.Trim(answer))], answer)
	_, err = g.change(ctx, "/api/respondToWidget", map[string]any{"agentId": botID, "entryId": question.id, "value": value}, func(body any) (ok bool) {
		accepted, ok = object(body)["accepted"].(bool)
		return ok
	})
	return accepted, err
}

// Interrupt asks a Bot's run to stop.
func (g *Gateway) Interrupt(ctx context.Context, botID string) (hadRun *bool, err error) {
	_, err = g.change(ctx, "/api/interruptAgentRun", map[string]any{"id": botID}, func(body any) bool {
		hadRun = flag(object(body)["hadActiveRun"])
		return true
	})
	return hadRun, err
}

// change is call for a request that acts on a Bot. Once begun it is not
// cancelled, which would only make its outcome unknown.
func (g *Gateway) change(ctx context.Context, path string, args map[string]any, accept func(body any) bool) (string, error) {
	if ctx.Err() != nil {
		return "", interrupted(ctx)
	}
	// No byte of the request can leave before there is a connection.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(context.WithoutCancel(ctx), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	id, err := g.call(ctx, path, args, accept)
	if err != nil {
		failure := wire.AsError(err)
		failure.MayHaveDelivered = connected.Load()
		return "", failure
	}
	return id, nil
}

// Acceptance asks what the gateway remembers of a send. One that lacks the
// query, or has forgotten, gives wire.OutcomeUnknown.
func (g *Gateway) Acceptance(ctx context.Context, botID, nonce string) string {
	status := wire.OutcomeUnknown
	_, err := g.call(ctx, "/api/promptAcceptanceStatus", map[string]any{"accountSlot": "host", "clientNonce": nonce}, func(body any) bool {
		outcome, record := object(body)["outcome"], object(object(body)["record"])
		found := outcome == "found" && record["agentId"] == botID
		if found && record["status"] == "accepted" {
			status = wire.Accepted
		} else if found && record["status"] == "rejected" || outcome == "not-found" || outcome == "not_found" {
			status = wire.NotDelivered
		}
		return true
	})
	if err != nil {
		return wire.OutcomeUnknown
	}
	return status
}

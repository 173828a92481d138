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

// The three functions that call write are all that can act on a Bot. There is
// none for approvals, permissions or secrets: those are a person's to give.

// Send makes one attempt to give text to a Bot. The nonce lets the send be found
// again, in the gateway's record and in the transcript; direct mode has none.
func (g *Gateway) Send(ctx context.Context, botID, text, nonce string) (Attempt, error) {
	args := map[string]any{"agentId": botID, "prompt": text}
	if !g.direct {
		args["clientNonce"] = nonce
	}
	return g.write(ctx, "/api/sendPrompt", args, func(body any) bool { return object(body)["accepted"] == true })
}

// Answer replies to a question with one of its options, or else with free text.
func (g *Gateway) Answer(ctx context.Context, botID string, question Entry, answer string) (accepted bool, err error) {
	value := cmp.Or(question.values[strings.ToLower(plain.Trim(answer))], answer)
	_, err = g.write(ctx, "/api/respondToWidget", map[string]any{"agentId": botID, "entryId": question.id, "value": value}, func(body any) (ok bool) {
		accepted, ok = object(body)["accepted"].(bool)
		return ok
	})
	return accepted, err
}

// Interrupt asks a Bot's run to stop.
func (g *Gateway) Interrupt(ctx context.Context, botID string) (hadRun *bool, err error) {
	_, err = g.write(ctx, "/api/interruptAgentRun", map[string]any{"id": botID}, func(body any) bool {
		hadRun = flag(object(body)["hadActiveRun"])
		return true
	})
	return hadRun, err
}

// write is call for a request that acts on a Bot. Once begun it is not cancelled,
// which would only make its outcome unknown.
func (g *Gateway) write(ctx context.Context, path string, args map[string]any, accept func(body any) bool) (Attempt, error) {
	if ctx.Err() != nil {
		return Attempt{}, interrupted(ctx)
	}
	// No byte of the request can leave before there is a connection.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	attempt, err := g.call(httptrace.WithClientTrace(context.WithoutCancel(ctx), trace), path, args, accept)
	if err != nil {
		failure := wire.AsError(err)
		failure.MayHaveDelivered = connected.Load() && failure.Code != wire.CodeSendsRefused
		return attempt, failure
	}
	return attempt, nil
}

// Acceptance asks what the gateway has recorded of a send: wire.Accepted, NotDelivered
// if it was rejected, or OutcomeUnknown. missing means that the gateway vouches for
// having no record, which proves nothing while the request may still be on its way.
func (g *Gateway) Acceptance(ctx context.Context, botID, nonce string) (status string, missing bool) {
	var answer map[string]any // stays nil if the gateway lacks the query
	args := map[string]any{"accountSlot": "host", "clientNonce": nonce}
	g.call(ctx, "/api/promptAcceptanceStatus", args, func(body any) bool {
		answer = object(body)
		return true
	})
	outcome, record := answer["outcome"], object(answer["record"])
	if outcome == "found" && record["agentId"] == botID {
		status = map[string]string{"accepted": wire.Accepted, "rejected": wire.NotDelivered}[str(record["status"])]
	}
	return cmp.Or(status, wire.OutcomeUnknown), outcome == "not-found" || outcome == "not_found"
}

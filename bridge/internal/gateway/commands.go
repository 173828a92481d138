package gateway

import (
	"bytes"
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
func (g *Gateway) Send(ctx context.Context, botID, text, nonce string) (Response, error) {
	args := map[string]any{"agentId": botID, "prompt": text}
	if !g.direct {
		args["clientNonce"] = nonce
	}
	return g.write(ctx, "/api/sendPrompt", args, func(accepted any) bool { return accepted == true })
}

// Answer replies to a question with one of its options, or else with free text.
func (g *Gateway) Answer(ctx context.Context, botID string, question Entry, answer string) (accepted bool, err error) {
	value := cmp.Or(question.values[strings.ToLower(plain.Trim(answer))], answer)
	args := map[string]any{"agentId": botID, "entryId": question.id, "value": value}
	r, err := g.write(ctx, "/api/respondToWidget", args, func(accepted any) bool { return flag(accepted) != nil })
	return r.field("accepted") == true, err
}

// Interrupt asks a Bot's run to stop.
func (g *Gateway) Interrupt(ctx context.Context, botID string) (hadRun *bool, err error) {
	r, err := g.write(ctx, "/api/interruptAgentRun", map[string]any{"id": botID}, func(any) bool { return true })
	return flag(r.field("hadActiveRun")), err
}

// write is call for a request that acts on a Bot. valid judges the "accepted" field of
// the answer. Once begun a write is not cancelled, which would only make its outcome unknown.
func (g *Gateway) write(ctx context.Context, path string, args map[string]any, valid func(accepted any) bool) (Response, error) {
	if ctx.Err() != nil {
		return Response{}, interrupted(ctx)
	}
	// No byte of the request can leave before there is a connection.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	r, err := g.call(httptrace.WithClientTrace(context.WithoutCancel(ctx), trace), path, args)
	if err = r.require(valid(r.field("accepted")), err); err == nil {
		return r, nil
	}
	// These words mean that the gateway takes no writes from inside the VM. An error can
	// quote the request, so they count only if they are not ours.
	refusal := []byte("Sand box session")
	if bytes.Contains(r.body, refusal) && !bytes.Contains(plain.Marshal(args), refusal) {
		return r, wire.RefusedSend()
	}
	failure := wire.AsError(err)
	failure.MayHaveDelivered = connected.Load()
	return r, failure
}

// Acceptance asks what the gateway has recorded of a send: wire.Accepted, NotDelivered
// if it was rejected, or OutcomeUnknown. missing means that the gateway vouches for
// having no record, which proves nothing while the request may still be on its way.
func (g *Gateway) Acceptance(ctx context.Context, botID, nonce string) (status string, missing bool) {
	args := map[string]any{"accountSlot": "host", "clientNonce": nonce}
	r, _ := g.call(ctx, "/api/promptAcceptanceStatus", args) // a gateway may lack the query
	outcome, record := r.field("outcome"), object(r.field("record"))
	if outcome == "found" && record["agentId"] == botID {
		status = map[string]string{"accepted": wire.Accepted, "rejected": wire.NotDelivered}[str(record["status"])]
	}
	return cmp.Or(status, wire.OutcomeUnknown), outcome == "not-found" || outcome == "not_found"
}

package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// Health is the gateway's view of itself.
type Health struct {
	OK   bool `json:"ok"`
	Busy bool `json:"busy"`
}

// Health asks whether the gateway works. It sends no token.
func (g *Gateway) Health(ctx context.Context) (Health, error) {
	r, err := g.call(ctx, healthPath, nil)
	ok, busy := r.field("ok"), r.field("isBusy")
	return Health{ok == true, busy == true}, r.require(flag(ok) != nil && flag(busy) != nil, err)
}

// An Agent is a Bot's roster row. Nil means that the gateway did not say.
type Agent struct {
	wire.Bot
	Activity wire.Activity // without the counts of tasks, which Glance adds
}

// Roster lists the Bots in the gateway's order. It leaves out every row that is
// not clearly one Bot, so that a group room can never be read or messaged.
func (g *Gateway) Roster(ctx context.Context) ([]Agent, error) {
	r, err := g.call(ctx, "/api/listAgents", map[string]any{})
	rows, ok := list(r.json, "agents")
	if err := r.require(ok, err); err != nil {
		return nil, err
	}
	uses := map[string]int{}
	for _, row := range rows {
		uses[rowID(row)]++
	}
	agents := []Agent{}
	for _, row := range rows {
		// An id must be shown as it is, so it has to need no cleaning or masking.
		id := rowID(row)
		showable := wire.ValidID(id) && id == g.mask(plain.CleanName(id))
		if object(row)["isGroup"] == false && uses[id] == 1 && showable {
			agents = append(agents, g.parseAgent(id, object(row)))
		}
	}
	if len(agents) > wire.MaxBots {
		return nil, &wire.Error{Code: wire.CodeInvalidResponse, RequestID: r.ID, Detail: "The gateway lists more than the limit of 500 Bots. Remove some in the Grok Bot app."}
	}
	return agents, nil
}

func rowID(row any) string { return plain.Trim(str(object(row)["id"])) }

func (g *Gateway) parseAgent(id string, row map[string]any) Agent {
	name := []rune(cmp.Or(g.mask(plain.CleanName(str(row["name"]))), id))
	if len(name) > wire.MaxIDChars {
		name = append(name[:wire.MaxIDChars-1], '…')
	}
	agent := Agent{Bot: wire.Bot{ID: id, Name: string(name), IsRunning: flag(row["isRunning"])}}
	agent.Activity.IsRunning = agent.IsRunning
	agent.Activity.IsComposing = flag(row["isComposingMessage"])
	if awaiting, present := row["awaitingUserResponse"]; present {
		agent.Activity.AwaitingUser = new(awaiting != nil && awaiting != false)
	}
	return agent
}

// The three functions that call write are all that can act on a Bot. There is
// none for approvals, permissions or secrets: those are a person's to give.

// Send makes one attempt to give text to a Bot. The nonce lets the send be found
// again, in the gateway's record and in the transcript; direct mode has none.
func (g *Gateway) Send(ctx context.Context, botID, text, nonce string) (Response, error) {
	args := map[string]any{"agentId": botID, "prompt": text}
	if !g.direct {
		args["clientNonce"] = nonce
	}
	return g.write(ctx, "/api/sendPrompt", args, func(v any) bool { return v == true })
}

// Answer replies to a question with one of its options, or else with free text.
// It reports whether the gateway took the answer.
func (g *Gateway) Answer(ctx context.Context, botID string, q Entry, answer string) (bool, error) {
	value := cmp.Or(q.values[strings.ToLower(plain.Trim(answer))], answer)
	args := map[string]any{"agentId": botID, "entryId": q.id, "value": value}
	r, err := g.write(ctx, "/api/respondToWidget", args, func(v any) bool { return flag(v) != nil })
	return r.field("accepted") == true, err
}

// Interrupt asks a Bot's run to stop.
func (g *Gateway) Interrupt(ctx context.Context, botID string) (hadRun *bool, err error) {
	args := map[string]any{"id": botID}
	r, err := g.write(ctx, "/api/interruptAgentRun", args, func(any) bool { return true })
	return flag(r.field("hadActiveRun")), err
}

// write is call for a request that acts on a Bot. valid judges the "accepted" field of
// the answer. Once begun a write is not cancelled, which would only make its outcome unknown.
func (g *Gateway) write(ctx context.Context, path string, args map[string]any,
	valid func(accepted any) bool) (Response, error) {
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
func (g *Gateway) Acceptance(ctx context.Context, botID, nonce string) (_ string, missing bool) {
	args := map[string]any{"accountSlot": "host", "clientNonce": nonce}
	r, _ := g.call(ctx, "/api/promptAcceptanceStatus", args) // a gateway may lack the query
	outcome, record := r.field("outcome"), object(r.field("record"))
	found := outcome == "found" && record["agentId"] == botID
	if found && record["status"] == "accepted" {
		return wire.Accepted, false
	} else if found && record["status"] == "rejected" {
		return wire.NotDelivered, false
	}
	return wire.OutcomeUnknown, outcome == "not-found" || outcome == "not_found"
}

// An Event is one line of the gateway's event stream. It is never parsed or
// believed, only taken as a hint to look again, so a garbled one does no harm.
type Event []byte

// MayConcern is false only for an event that is plainly about another Bot.
func (e Event) MayConcern(botID string) bool {
	return !bytes.Contains(e, []byte(`"agentId"`)) || bytes.Contains(e, []byte(botID))
}

// Listen calls hint for each event until the stream or ctx ends. It begins with
// an empty one, for whatever happened before the stream was open.
func (g *Gateway) Listen(ctx context.Context, hint func(Event)) {
	resp, err := g.begin(ctx, wire.NewUUID(), "/events?channels=transcript,agents", nil)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return
	}
	hint(nil)
	stream := bufio.NewReaderSize(resp.Body, 16<<10)
	for err == nil || err == bufio.ErrBufferFull {
		var line []byte // or as much of it as fits
		if line, err = stream.ReadSlice('\n'); bytes.HasPrefix(line, []byte("data:")) {
			hint(line)
		}
	}
}

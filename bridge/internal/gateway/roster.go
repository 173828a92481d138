package gateway

import (
	"cmp"
	"context"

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
	IsComposing, AwaitingUser *bool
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
		if object(row)["isGroup"] == false && uses[id] == 1 && wire.ValidID(id) && id == g.mask(plain.CleanName(id)) {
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
	agent := Agent{
		Bot:         wire.Bot{ID: id, Name: string(name), IsRunning: flag(row["isRunning"])},
		IsComposing: flag(row["isComposingMessage"]),
	}
	if awaiting, present := row["awaitingUserResponse"]; present {
		agent.AwaitingUser = new(awaiting != nil && awaiting != false)
	}
	return agent
}

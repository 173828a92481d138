package bridge

import (
	"context"
	"fmt"
	"slices"

	"codex-grok-mcp/bridge/internal/wire"
)

// PingMessage is the only text that PingAll sends.
const PingMessage = "PING"

// maxPinged is the most Bots that one PingAll may message.
const maxPinged = 50

// A PingReceipt is what became of one Bot's ping.
type PingReceipt struct {
	BotID     string `json:"bot_id"`
	BotName   string `json:"bot_name"`
	Status    string `json:"status" enum:"accepted,failed,outcome_unknown,not_attempted"`
	RequestID string `json:"request_id,omitzero"`
	ErrorCode string `json:"error_code,omitzero"`
}

// Pinged is the result of PingAll: a receipt for every Bot, and the count of each
// status.
type Pinged struct {
	Fingerprint    string        `json:"roster_fingerprint"`
	Receipts       []PingReceipt `json:"receipts"`
	Accepted       int           `json:"accepted_count"`
	Failed         int           `json:"failed_count"`
	OutcomeUnknown int           `json:"outcome_unknown_count"`
	NotAttempted   int           `json:"not_attempted_count"`
}

// PreviewPing returns the Bots that PingAll would message.
func (c *Client) PreviewPing(ctx context.Context) (Roster, error) {
	return withRoute(ctx, c, func(r route) (Roster, error) { return botsToPing(ctx, r) })
}

func botsToPing(ctx context.Context, r route) (Roster, error) {
	roster, err := listGatewayBots(ctx, r)
	switch {
	case err != nil:
		return Roster{}, err
	case roster.BotCount == 0:
		return Roster{}, wire.Fail(wire.CodeBotNotFound, "There are no Bots to ping.")
	case roster.BotCount > maxPinged:
		return Roster{}, wire.Fail(wire.CodeConfigInvalid,
			fmt.Sprintf("There are %d Bots, over the limit of %d for one ping. "+
				"Message them one by one.", roster.BotCount, maxPinged))
	}
	return roster, nil
}

// PingAll pings each gateway Bot once, in order, and carries on after failures.
// fingerprint and ids come from [Client.PreviewPing], and the roster must match them
// both before and after confirm agrees. An error from confirm is returned as it is.
func (c *Client) PingAll(
	ctx context.Context, fingerprint string, ids []string, confirm func(Roster) (bool, error),
) (Pinged, error) {
	return withRoute(ctx, c, func(r route) (Pinged, error) {
		return pingAll(ctx, r, fingerprint, ids, confirm)
	})
}

func pingAll(
	ctx context.Context, r route,
	fingerprint string, ids []string, confirm func(Roster) (bool, error),
) (Pinged, error) {
	previewed := func() (Roster, error) {
		roster, err := botsToPing(ctx, r)
		hasID := func(bot Bot, id string) bool { return bot.ID == id }
		same := slices.EqualFunc(roster.Bots, ids, hasID)
		if err == nil && (!same || roster.Fingerprint != fingerprint) {
			err = wire.Fail(wire.CodeRosterChanged,
				"The fingerprint or the ordered ids do not match the roster, "+
					"and nothing was sent. Preview again.")
		}
		return roster, err
	}
	roster, err := previewed()
	if err != nil {
		return Pinged{}, err
	}
	if agreed, err := confirm(roster); err != nil {
		return Pinged{}, err
	} else if !agreed {
		return Pinged{}, wire.Fail(wire.CodeCancelled,
			"The ping was not confirmed, and nothing was sent. "+
				"A client that never asks (full access, codex exec) cannot confirm it.")
	}
	if roster, err = previewed(); err != nil {
		return Pinged{}, err
	}

	result := Pinged{Fingerprint: roster.Fingerprint}
	for _, bot := range roster.Bots {
		result.Receipts = append(result.Receipts, result.ping(ctx, r, bot))
	}
	return result, nil
}

// ping pings one Bot, and adds the outcome to p's counts.
func (p *Pinged) ping(ctx context.Context, r route, bot Bot) PingReceipt {
	if ctx.Err() != nil {
		p.NotAttempted++
		return PingReceipt{bot.ID, bot.Name, "not_attempted", "", wire.CodeCancelled}
	}
	args := wire.SendArgs{Target: wire.Target{BotID: bot.ID}, Message: PingMessage}
	sent, err := send(ctx, r, bot, args)
	if err == nil {
		p.Accepted++
		return PingReceipt{bot.ID, bot.Name, "accepted", sent.RequestID, ""}
	}
	failure := wire.AsError(err)
	if failure.MayHaveDelivered {
		p.OutcomeUnknown++
		return PingReceipt{bot.ID, bot.Name, "outcome_unknown", failure.RequestID, failure.Code}
	}
	p.Failed++
	return PingReceipt{bot.ID, bot.Name, "failed", failure.RequestID, failure.Code}
}

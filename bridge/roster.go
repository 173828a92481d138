package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// A Roster is every Bot, sorted by id.
type Roster struct {
	BotCount int   `json:"bot_count"`
	Bots     []Bot `json:"bots"`
	// Fingerprint is a hash of the ids and names only, so it does not change when a Bot
	// starts work.
	Fingerprint string `json:"roster_fingerprint"`
	// Warning, if set, says why the gateway's Bots could not be listed.
	Warning string `json:"warning,omitzero"`
}

// String lists the Bots, one to a line. Names are quoted, since a Bot can choose its
// own.
func (r Roster) String() string {
	var text strings.Builder
	for _, bot := range r.Bots {
		state := "state unknown"
		if bot.Via != "" {
			state = "via " + bot.Via
		} else if bot.IsRunning != nil && *bot.IsRunning {
			state = "busy"
		} else if bot.IsRunning != nil {
			state = "not running"
		}
		fmt.Fprintf(&text, "%q  id: %s  (%s)\n", bot.Name, bot.ID, state)
	}
	if r.Warning != "" {
		fmt.Fprintln(&text, r.Warning)
	}
	return cmp.Or(text.String(), "There are no Bots, "+
		"or the companion's --bot flags hide them all; those take ids, not names.\n")
}

// CountBots returns "1 Bot", "2 Bots" and so on.
func CountBots(n int) string {
	if n == 1 {
		return "1 Bot"
	}
	return fmt.Sprintf("%d Bots", n)
}

// List returns the routine Bots and the gateway's Bots, but no group rooms. If there
// are routine Bots, it succeeds even when the companion is offline.
func (c *Client) List(ctx context.Context) (Roster, error) {
	roster, err := c.gatewayRoster(ctx)
	names := routine.Names(c.ConfigDir)
	if names == nil || !c.Ready() || ctx.Err() != nil {
		return roster, err
	}
	bots := slices.DeleteFunc(roster.Bots, c.hiddenByRoutine)
	for _, name := range names {
		bots = append(bots, Bot{ID: name, Name: name, Via: viaRoutine})
	}
	if roster = newRoster(bots); err != nil && !isOffline(err) {
		roster.Warning = "The gateway's Bots, if there are any, could not be listed: " +
			wire.Describe(err)
	}
	return roster, nil
}

// hiddenByRoutine reports whether a gateway Bot's id is also a routine Bot's name.
// Calls with that id go to the routine Bot.
func (c *Client) hiddenByRoutine(bot Bot) bool { return routine.Exists(c.ConfigDir, bot.ID) }

// gatewayRoster is listGatewayBots on the best route.
func (c *Client) gatewayRoster(ctx context.Context) (Roster, error) {
	return withRoute(ctx, c, func(r route) (Roster, error) { return listGatewayBots(ctx, r) })
}

// listGatewayBots requests the gateway's roster.
func listGatewayBots(ctx context.Context, r route) (Roster, error) {
	var result wire.Roster
	if err := r.call(ctx, wire.OpList, &wire.NoArgs{}, &result); err != nil {
		return Roster{}, err
	}
	return newRoster(usableBots(result)), nil
}

// usableBots cleans the names in a roster, and leaves out Bots whose id is repeated or
// malformed. A classic companion may pass such rows on from the gateway.
func usableBots(result wire.Roster) []Bot {
	uses := map[string]int{}
	for _, bot := range result.Bots {
		uses[plain.Trim(bot.ID)]++
	}
	bots := []Bot{}
	for _, bot := range result.Bots {
		bot.ID, bot.Via = plain.Trim(bot.ID), ""
		bot.Name = cmp.Or(plain.CleanName(bot.Name), bot.ID)
		if uses[bot.ID] == 1 && wire.ValidID(bot.ID) && bot.ID == plain.CleanName(bot.ID) {
			bots = append(bots, bot)
		}
	}
	return bots
}

func newRoster(bots []Bot) Roster {
	slices.SortFunc(bots, func(a, b Bot) int { return wire.CompareIDs(a.ID, b.ID) })
	identities := []map[string]string{}
	for _, bot := range bots {
		identities = append(identities, map[string]string{"id": bot.ID, "name": bot.Name})
	}
	return Roster{BotCount: len(bots), Bots: bots, Fingerprint: wire.Fingerprint(identities)}
}

func parseTarget(botID string) (wire.Target, error) {
	if botID = plain.Trim(botID); !wire.ValidID(botID) {
		return wire.Target{}, wire.NoSuchBot()
	}
	return wire.Target{BotID: botID}, nil
}

// lookUp finds a Bot by its exact id. On a session it makes no request, since the
// companion checks the id and names the Bot in each result.
func lookUp(ctx context.Context, r route, id string) (Bot, error) {
	id = plain.Trim(id)
	if _, ok := r.(sessionRoute); ok {
		return Bot{ID: id}, nil
	}
	roster, err := listGatewayBots(ctx, r)
	if err != nil {
		return Bot{}, err
	}
	i := slices.IndexFunc(roster.Bots, func(bot Bot) bool { return bot.ID == id })
	if i < 0 {
		return Bot{}, wire.NoSuchBot()
	}
	return roster.Bots[i], nil
}

// displayName returns the name given in a result, or else the Bot's known name or its id.
func displayName(bot Bot, given string) string {
	return cmp.Or(plain.CleanName(given), bot.Name, bot.ID)
}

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
	// Fingerprint covers ids and names, so a Bot starting work does not change it.
	Fingerprint string `json:"roster_fingerprint"`
	// Warning says why only the routine Bots are listed.
	Warning string `json:"warning,omitzero"`
}

// String gives each Bot a line. Names are quoted: a Bot can choose its own.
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
	return cmp.Or(text.String(), "There are no Bots, or the companion's --bot flags hide them all; those take ids, not names.\n")
}

// CountBots spells out a number of Bots.
func CountBots(n int) string {
	if n == 1 {
		return "1 Bot"
	}
	return fmt.Sprintf("%d Bots", n)
}

// List returns the routine Bots and the gateway's. Group rooms are never in it.
// If there are routines, the companion need not be there.
func (c *Client) List(ctx context.Context) (Roster, error) {
	roster, err := over(ctx, c, func(r route) (Roster, error) { return list(ctx, r) })
	names := routine.Names(c.ConfigDir)
	if names == nil || !c.Ready() || ctx.Err() != nil {
		return roster, err
	}
	// A routine's name hides a gateway's Bot that has it for an id.
	bots := slices.DeleteFunc(roster.Bots, func(bot Bot) bool { return routine.Exists(c.ConfigDir, bot.ID) })
	for _, name := range names {
		bots = append(bots, Bot{ID: name, Name: name, Via: viaRoutine})
	}
	if roster = newRoster(bots); err != nil && !isOffline(err) {
		roster.Warning = "The gateway's Bots, if there are any, could not be listed: " + wire.Describe(err)
	}
	return roster, nil
}

func list(ctx context.Context, r route) (Roster, error) {
	var result wire.Roster
	if err := r.call(ctx, wire.OpList, &wire.NoArgs{}, &result); err != nil {
		return Roster{}, err
	}
	return newRoster(usableBots(result)), nil
}

// usableBots leaves out odd rows, which upstream's companion passes on as they are.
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

func target(botID string) (wire.Target, error) {
	if botID = plain.Trim(botID); !wire.ValidID(botID) {
		return wire.Target{}, wire.NoSuchBot()
	}
	return wire.Target{BotID: botID}, nil
}

// lookUp finds a Bot by its exact id. On a session it asks nothing, since the
// companion checks the id and names the Bot in its result.
func lookUp(ctx context.Context, r route, id string) (Bot, error) {
	id = plain.Trim(id)
	if _, ok := r.(sessionRoute); ok {
		return Bot{ID: id}, nil
	}
	roster, err := list(ctx, r)
	if err != nil {
		return Bot{}, err
	}
	i := slices.IndexFunc(roster.Bots, func(bot Bot) bool { return bot.ID == id })
	if i < 0 {
		return Bot{}, wire.NoSuchBot()
	}
	return roster.Bots[i], nil
}

// nameOf prefers the name that came with a result.
func nameOf(bot Bot, given string) string { return cmp.Or(plain.CleanName(given), bot.Name, bot.ID) }
